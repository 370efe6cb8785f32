"""Will this recommendation be clicked? Each item's click-through rate over several windows.

    python examples/open_bandit.py [FILE]

FILE is one log of ZOZO's Open Bandit Dataset as Parquet or CSV, from the folder obd/ of
https://github.com/st-tech/zr-obp (Saito, Aihara, Matsutani and Narita, arXiv:2008.07146). Those
samples have too few clicks for the score to mean much. Without FILE, this runs on a generated log
with the same columns.
"""

import sys
from datetime import timedelta

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from featurewell import Aggregation, Entity, ExpressionView, FeatureView, TableSource, join

COLUMNS = ["timestamp", "item_id", "position", "click"]
WINDOWS = {"1h": timedelta(hours=1), "1d": timedelta(days=1), "7d": timedelta(days=7)}


def define_features(log: pd.DataFrame) -> ExpressionView:
    # A click is logged with its impression's time, but takes a while to happen.
    impressions = TableSource(log, timestamp_field="timestamp", delay=timedelta(minutes=5))
    items = FeatureView(
        name="items",
        entities=[Entity(name="item", join_keys=["item_id"])],
        source=impressions,
        aggregations=[
            Aggregation(function="count", time_window=window, name=f"{what}_{span}", where=where)
            for span, window in WINDOWS.items()
            for what, where in (("shown", None), ("clicks", "click = 1"))
        ],
    )
    site = FeatureView(
        name="site",
        source=impressions,
        aggregations=[Aggregation("click", "avg", name="usual_ctr")],
    )
    # As if each item had 200 more impressions at the usual rate, so that one click proves little.
    smoothed = "(clicks_{0} + 200 * usual_ctr) / (shown_{0} + 200)"
    return ExpressionView(
        name="ctr",
        sources=[items, site],
        features={f"ctr_{span}": smoothed.format(span) for span in WINDOWS}
        | {f"lift_{span}": f"coalesce(ln(ctr_{span} / usual_ctr), 0)" for span in WINDOWS},
    )


def generated_log() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    days = np.sort(rng.uniform(0, 7, 200_000))
    item, position = rng.integers(0, 40, len(days)), rng.integers(1, 4, len(days))
    appeal = rng.normal(0, 0.6, 40)[item] + 0.5 * np.sin(days + item)
    return pd.DataFrame(
        {
            "timestamp": pd.Timestamp("2019-11-24", tz="UTC") + pd.to_timedelta(days, "D"),
            "item_id": item,
            "position": position,
            "click": (rng.random(len(days)) < 0.01 * np.exp(appeal) / position**0.5).astype(int),
        }
    )


def read_log(path: str) -> pd.DataFrame:
    log = pd.read_parquet(path) if path.endswith(".parquet") else pd.read_csv(path, usecols=COLUMNS)
    return log[COLUMNS].assign(timestamp=pd.to_datetime(log["timestamp"], format="ISO8601"))


def main(path: str | None = None) -> float:
    if path is None:
        print(__doc__)
    log = read_log(path) if path else generated_log()
    rows = join(log, [define_features(log)]).to_df()
    print(rows.tail().round(dict.fromkeys(rows.columns[4:], 4)).to_string(index=False))

    features = rows[["position", *(f"lift_{span}" for span in WINDOWS)]]
    test = rows["timestamp"] >= rows["timestamp"].quantile(0.7)
    model = LogisticRegression().fit(features[~test], rows["click"][~test])
    score = float(roc_auc_score(rows["click"][test], model.predict_proba(features[test])[:, 1]))
    clicks = rows["click"][test].sum()
    print(f"\nAUC on the last {test.sum():,} impressions ({clicks} clicks): {score:.3f}")
    return score


if __name__ == "__main__":
    main(*sys.argv[1:])

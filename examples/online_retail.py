"""Will this customer order again within 30 days? Recency, frequency, spend and the cart decide.

    python examples/online_retail.py [FILE]

FILE is the "Online Retail" table as Parquet or CSV, from the UCI Machine Learning Repository:
https://archive.ics.uci.edu/ml/datasets/online+retail (Chen, Sain and Guo 2012,
doi:10.1057/dbm.2012.17). Without it, this runs on generated orders with the same columns.
"""

import sys
from datetime import timedelta

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

from featurewell import (
    Aggregation,
    Entity,
    ExpressionView,
    FeatureService,
    FeatureView,
    Field,
    RequestSource,
    TableSource,
    join,
)
from featurewell.types import Array, Float64, String

HORIZON = timedelta(days=30)
QUARTER = timedelta(days=90)


def define_features(lines: pd.DataFrame) -> FeatureService:
    # Cancellations and stock corrections are in the same table.
    sales = TableSource(
        lines, timestamp_field="InvoiceDate", where="Quantity > 0 AND UnitPrice > 0"
    )
    customers = FeatureView(
        name="customers",
        entities=[Entity(name="customer", join_keys=["CustomerID"])],
        source=sales,
        aggregations=[
            Aggregation(name="seconds_idle", function="time_since_last"),
            Aggregation("InvoiceNo", "count_distinct", QUARTER, name="orders_90d"),
            Aggregation("InvoiceNo", "count_distinct", name="orders_ever"),
            Aggregation("Quantity * UnitPrice", "sum", QUARTER, name="spend_90d"),
            Aggregation("StockCode", "last_k", name="recent_items", k=20),
        ],
        derived={"days_idle": "seconds_idle / 86400", "mean_order": "spend_90d / orders_90d"},
    )
    prices = FeatureView(
        name="prices",
        entities=[Entity(name="item", join_keys=["StockCode"])],
        source=sales,
        schema=[Field(name="UnitPrice", dtype=Float64)],
        # The last price charged before this order, not the order's own.
        match="before",
    )
    request = RequestSource(
        name="request",
        schema=[
            Field(name="cart", dtype=Array(String)),
            Field(name="counts", dtype=Array(Float64)),
        ],
    )
    basket = ExpressionView(
        name="basket",
        sources=[
            customers,
            request,
            prices.with_name("now").with_join_key_map({"StockCode": "cart"}),
            prices.with_name("past").with_join_key_map({"StockCode": "customers:recent_items"}),
        ],
        features={
            "cart_total": "list_dot(counts, now.UnitPrice)",
            "cart_to_usual": "cart_total / mean_order",
            "recent_price": "list_avg(past.UnitPrice)",
        },
    )
    return FeatureService(
        name="returning",
        features=[customers[["days_idle", "orders_90d", "orders_ever", "spend_90d"]], basket],
        defaults={"customers:spend_90d": 0},
    )


def orders_with_outcomes(lines: pd.DataFrame) -> pd.DataFrame:
    orders = (
        lines[lines["Quantity"] > 0]
        .groupby(["CustomerID", "InvoiceNo"], as_index=False)
        .agg(time=("InvoiceDate", "min"), cart=("StockCode", list), counts=("Quantity", list))
        .sort_values("time", ignore_index=True)
    )
    wait = orders.groupby("CustomerID")["time"].shift(-1) - orders["time"]
    # The last month's outcomes are not known yet.
    is_known: pd.Series[bool] = orders["time"] < orders["time"].max() - HORIZON
    return orders.assign(returned=wait <= HORIZON)[is_known]


def generated_lines() -> pd.DataFrame:
    rng = np.random.default_rng(0)
    appetite = rng.lognormal(size=2_000)
    customer = rng.choice(len(appetite), 12_000, p=appetite / appetite.sum())
    minutes = rng.integers(0, 365 * 24 * 60, len(customer))
    order = np.repeat(np.arange(len(customer)), rng.integers(1, 12, len(customer)))
    item = (1_000 * rng.random(len(order)) ** 2).astype(int)
    return pd.DataFrame(
        {
            "InvoiceNo": order.astype(str),
            "StockCode": item.astype(str),
            "Quantity": rng.integers(-1, 12, len(order)).astype(float),
            "InvoiceDate": pd.Timestamp("2011-01-01") + pd.to_timedelta(minutes[order], "min"),
            "UnitPrice": rng.lognormal(1, 0.7, 1_000).round(2)[item],
            "CustomerID": customer[order].astype(float),
        }
    )


def read_lines(path: str) -> pd.DataFrame:
    if path.endswith(".parquet"):
        return pd.read_parquet(path)
    return pd.read_csv(
        path, dtype={"InvoiceNo": str, "StockCode": str}, parse_dates=["InvoiceDate"]
    )


def main(path: str | None = None) -> float:
    if path is None:
        print(__doc__)
    lines = read_lines(path) if path else generated_lines()
    orders = orders_with_outcomes(lines)
    rows = join(orders, define_features(lines)).to_df()
    features = rows.drop(columns=orders.columns)
    print(features.tail().round(1).to_string(index=False))

    # An order may train the model only if its outcome was known when the test period began.
    test_from = rows["time"].iloc[len(rows) * 3 // 4]
    train, test = rows["time"] < test_from - HORIZON, rows["time"] >= test_from
    model = HistGradientBoostingClassifier(max_depth=3, max_iter=60, random_state=0)
    model.fit(features[train], rows["returned"][train])
    score = float(roc_auc_score(rows["returned"][test], model.predict_proba(features[test])[:, 1]))
    print(f"\nAUC on the last {test.sum():,} of {len(rows):,} orders: {score:.3f}")
    return score


if __name__ == "__main__":
    main(*sys.argv[1:])

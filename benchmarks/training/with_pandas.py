"""pandas' merge_asof on keys and times alone, with Arrow reading and gathering the features."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..data import TIME
from .shapes import TTL, Shape

_FEW_LABELS = 100_000


def _row_numbers(shape: Shape, folder: Path) -> pa.Table:
    def by_time(frame: pd.DataFrame) -> pd.DataFrame:
        return frame if shape.ordered else frame.sort_values(TIME)

    result = pq.read_table(folder / "labels.parquet")
    labels = by_time(result.to_pandas())
    for view in shape.views:
        keys = list(view.key.columns)
        history = pd.read_parquet(folder / view.name, columns=[*keys, TIME])
        history["row"] = history.index
        if shape.labels < _FEW_LABELS < view.rows:
            history = history[history[keys[0]].isin(labels[keys[0]])]
        joined = pd.merge_asof(
            labels[[*keys, TIME]], by_time(history), on=TIME, by=keys, tolerance=TTL
        )
        rows = np.empty(len(labels))
        rows[labels.index] = joined["row"]
        indices = pa.array(rows, from_pandas=True).cast(pa.int64())
        del history, joined
        features = pq.read_table(folder / view.name, columns=view.features).take(indices)
        for name in view.features:
            result = result.append_column(name, features[name])
    return result


VARIANTS = {"row-numbers": _row_numbers}

"""DuckDB's range frames, over labels and events put together."""

import itertools
from datetime import timedelta
from pathlib import Path

import duckdb
import pyarrow as pa

from ..data import TIME
from .shapes import DAY, EDGES, KEY, VECTOR_WIDTH, K, Shape

_CONNECTION = duckdb.connect()
_CONNECTION.execute("SET enable_progress_bar = false")

_HALF_LIVES = f"(micros / 1e6 - 1767225600) / {DAY.total_seconds()}"
_COUNTS = ", ".join(
    f"count(CASE WHEN amount >= {low} AND amount < {high} THEN 1 END) OVER w"
    for low, high in itertools.pairwise([-1e300, *EDGES, 1e300])
)
_MEANS = ", ".join(f"avg(vector[{i + 1}]) OVER w" for i in range(VECTOR_WIDTH))

FORMULAS = {
    **{name: f"{name}(amount) OVER w" for name in ("count", "sum", "avg", "min", "max")},
    "variance": "var_samp(amount) OVER w",
    "stddev": "stddev_samp(amount) OVER w",
    "first": "first_value(item IGNORE NULLS) OVER w",
    "last": "last_value(item IGNORE NULLS) OVER w",
    "first_k": f"coalesce(arg_min(item, event_time, {K}) OVER w, [])",
    "last_k": f"coalesce(arg_max(item, event_time, {K}) OVER w, [])",
    "top_k": f"coalesce(max(amount, {K}) OVER w, [])",
    "count_distinct": "count(DISTINCT item) OVER w",
    # Exact is faster here than DuckDB's sketches are.
    "approx_count_distinct": "count(DISTINCT item) OVER w",
    "percentile": "quantile_cont(amount, 0.9) OVER w",
    "approx_percentile": "quantile_cont(amount, 0.9) OVER w",
    "histogram": f"[{_COUNTS}]",
    "decayed_sum": f"sum(amount * 2 ^ ({_HALF_LIVES})) OVER w / 2 ^ ({_HALF_LIVES})",
    "time_since_last": "(micros - max(event_time) OVER w) / 1e6",
    "vector_avg": f"CASE WHEN count(event_time) OVER w > 0 THEN [{_MEANS}] ELSE [] END",
}


def _query(shape: Shape, folder: Path) -> pa.Table:
    features = [
        FORMULAS[function].replace("OVER w", f"OVER w{shape.windows.index(window)}") + f" AS {name}"
        for name, (function, window) in shape.features.items()
    ]
    # Frames of integers take no calendar arithmetic.
    windows = [
        f"w{i} AS (PARTITION BY {KEY} ORDER BY micros "
        f"RANGE BETWEEN {window // timedelta(microseconds=1)} PRECEDING AND 1 PRECEDING)"
        for i, window in enumerate(shape.windows)
    ]
    return _CONNECTION.sql(f"""
        SELECT * EXCLUDE (label) FROM (
            SELECT label, {KEY}, {TIME}, {", ".join(features)}
            FROM (
                SELECT file_row_number AS label, {KEY}, {TIME}, epoch_us({TIME}) AS micros
                FROM read_parquet('{folder}/labels.parquet', file_row_number = true)
                UNION ALL BY NAME
                SELECT * EXCLUDE ({TIME}), epoch_us({TIME}) AS micros, micros AS event_time
                FROM '{folder}/events/*.parquet'
            )
            WINDOW {", ".join(windows)}
        )
        WHERE label IS NOT NULL
        ORDER BY label
    """).to_arrow_table()


VARIANTS = {"range-frames": _query}

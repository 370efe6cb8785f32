"""DuckDB's ASOF JOIN, in the ways that an expert would try."""

from pathlib import Path

import duckdb
import pyarrow as pa

from ..data import TIME
from .shapes import TTL, Shape, View

_FEW_LABELS = 100_000
_CONNECTION = duckdb.connect()
_CONNECTION.execute("SET enable_progress_bar = false")


def _features(view: View) -> str:
    fresh = f"{view.name}_h.{TIME} >= l.{TIME} - INTERVAL {int(TTL.total_seconds())} SECONDS"
    return ", ".join(f"CASE WHEN {fresh} THEN {name} END AS {name}" for name in view.features)


def _join(view: View, shape: Shape, folder: Path) -> str:
    history = f"SELECT * FROM '{folder / view.name}/*.parquet'"
    if shape.labels < _FEW_LABELS < view.rows:
        history += f" SEMI JOIN '{folder}/labels.parquet' USING ({', '.join(view.key.columns)})"
    equal = " AND ".join(f"l.{key} = {view.name}_h.{key}" for key in view.key.columns)
    return (
        f"ASOF LEFT JOIN ({history}) {view.name}_h ON {equal} AND l.{TIME} >= {view.name}_h.{TIME}"
    )


def _query(columns: list[str], views: tuple[View, ...], shape: Shape, folder: Path) -> pa.Table:
    return _CONNECTION.sql(f"""
        SELECT {", ".join(columns + [_features(view) for view in views])}
        FROM (FROM read_parquet('{folder}/labels.parquet', file_row_number = true)) l
        {" ".join(_join(view, shape, folder) for view in views)}
        ORDER BY l.file_row_number
    """).to_arrow_table()


def _one_query(shape: Shape, folder: Path) -> pa.Table:
    return _query(["l.* EXCLUDE (file_row_number)"], shape.views, shape, folder)


def _query_per_view(shape: Shape, folder: Path) -> pa.Table:
    """Keeps one view's features out of the next view's sort."""
    result = _CONNECTION.sql(f"FROM '{folder}/labels.parquet'").to_arrow_table()
    for view in shape.views:
        features = _query([], (view,), shape, folder)
        for name in view.features:
            result = result.append_column(name, features[name])
    return result


VARIANTS = {"one-query": _one_query, "query-per-view": _query_per_view}

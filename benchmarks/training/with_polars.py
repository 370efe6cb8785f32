"""Polars' join_asof, in the ways that an expert would try."""

from functools import partial
from pathlib import Path
from typing import Literal

import polars as pl
import pyarrow as pa

from ..data import TIME
from .shapes import TTL, Shape, View

Engine = Literal["in-memory", "streaming"]
_FEW_LABELS = 100_000


def _by_time(frame: pl.LazyFrame, shape: Shape) -> pl.LazyFrame:
    return frame.set_sorted(TIME) if shape.ordered else frame.sort(TIME)


def _join(labels: pl.LazyFrame, history: pl.LazyFrame, view: View, shape: Shape) -> pl.LazyFrame:
    keys = list(view.key.columns)
    if shape.labels < _FEW_LABELS < view.rows:
        order: Literal["left", "none"] = "left" if shape.ordered else "none"
        history = history.join(labels.select(keys), on=keys, how="semi", maintain_order=order)
    return labels.join_asof(
        _by_time(history, shape), on=TIME, by=keys, tolerance=TTL, check_sortedness=False
    )


def _in_label_order(frame: pl.LazyFrame, shape: Shape) -> pl.LazyFrame:
    return (frame if shape.ordered else frame.sort("position")).drop("position")


def _whole_rows(shape: Shape, folder: Path, engine: Engine) -> pa.Table:
    """One lazy query that carries the features through the sorts and joins."""
    frame = _by_time(pl.scan_parquet(folder / "labels.parquet").with_row_index("position"), shape)
    for view in shape.views:
        frame = _join(frame, pl.scan_parquet(folder / view.name), view, shape)
    result = _in_label_order(frame, shape).collect(engine=engine)
    return result.to_arrow(compat_level=pl.CompatLevel.newest())


def _row_numbers(shape: Shape, folder: Path, engine: Engine) -> pa.Table:
    """Sort and join only keys and times, then gather the features, a view at a time."""
    result = pl.read_parquet(folder / "labels.parquet")
    labels = _by_time(result.lazy().with_row_index("position"), shape).collect().lazy()
    for view in shape.views:
        history = pl.scan_parquet(folder / view.name)
        narrow = history.select(*view.key.columns, TIME).with_row_index("row")
        joined = _join(labels, narrow, view, shape).select("position", "row")
        rows = _in_label_order(joined, shape).collect(engine=engine)["row"]
        result = result.hstack(
            history.select(view.features).collect().select(pl.all().gather(rows))
        )
    return result.to_arrow(compat_level=pl.CompatLevel.newest())


VARIANTS = {
    "whole-rows": partial(_whole_rows, engine="in-memory"),
    "whole-rows-streaming": partial(_whole_rows, engine="streaming"),
    "row-numbers": partial(_row_numbers, engine="in-memory"),
    "row-numbers-streaming": partial(_row_numbers, engine="streaming"),
}

"""Polars' rolling functions over labels and events put together, as an expert would try them."""

import itertools
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa

from ..data import TIME
from .shapes import DAY, EDGES, KEY, Shape

# Longer than all the times and a window together, so that no window reaches another key.
_KEY_STRIDE_US = 40 * 86_400_000_000

_AMOUNT, _ITEM = pl.col("amount"), pl.col("item")
_HALF_LIVES = (pl.col(TIME).dt.epoch("us") - 1_767_225_600_000_000) / (DAY.total_seconds() * 1e6)

# `roll(values, "sum")` is their rolling_sum_by, over the window and within each key.
Roll = Callable[..., pl.Expr]


def _count(roll: Roll, condition: pl.Expr) -> pl.Expr:
    return roll(condition.fill_null(False).cast(pl.Int32), "sum").fill_null(0)


def _sum(roll: Roll, values: pl.Expr) -> pl.Expr:
    return roll(values, "sum", min_samples=1)


ROLLING_BY: dict[str, Callable[[Roll], pl.Expr]] = {
    "count": lambda roll: _count(roll, _AMOUNT.is_not_null()),
    "sum": lambda roll: _sum(roll, _AMOUNT),
    "avg": lambda roll: roll(_AMOUNT, "mean"),
    "min": lambda roll: roll(_AMOUNT, "min"),
    "max": lambda roll: roll(_AMOUNT, "max"),
    "variance": lambda roll: roll(_AMOUNT, "var"),
    "stddev": lambda roll: roll(_AMOUNT, "std"),
    "percentile": lambda roll: roll(_AMOUNT, "quantile", quantile=0.9, interpolation="linear"),
    "histogram": lambda roll: pl.concat_list(
        _count(roll, _AMOUNT.is_between(low, high, "left"))
        for low, high in itertools.pairwise([-1e300, *EDGES, 1e300])
    ),
    "decayed_sum": lambda roll: _sum(roll, _AMOUNT * 2**_HALF_LIVES) / 2**_HALF_LIVES,
    "time_since_last": lambda roll: (
        (
            pl.col(TIME).dt.epoch("us")
            - roll(pl.when(_AMOUNT.is_not_null()).then(pl.col(TIME).dt.epoch("us")), "max")
        )
        / 1e6
    ),
}
ROLLING_BY["approx_percentile"] = ROLLING_BY["percentile"]

# These have no rolling_*_by, and take each window as a group.
GROUPED: dict[str, pl.Expr] = {
    "first": _ITEM.first(ignore_nulls=True),
    "last": _ITEM.last(ignore_nulls=True),
}


def _together(shape: Shape, folder: Path) -> pl.LazyFrame:
    labels = pl.scan_parquet(folder / "labels.parquet").with_row_index("label")
    events = pl.scan_parquet(folder / "events/*.parquet").select(KEY, TIME, *shape.columns)
    if not shape.log.ordered:
        return pl.concat([labels, events], how="diagonal")
    schema = labels.collect_schema() | events.collect_schema()
    labels, events = (
        side.match_to_schema(schema, missing_columns="insert") for side in (labels, events)
    )
    return labels.merge_sorted(events, TIME)


def _by_key_and_time(shape: Shape, folder: Path) -> pl.LazyFrame:
    """Each key gets a stretch of time of its own, so one sort and one pass serve all keys."""

    place = (pl.col(KEY) * _KEY_STRIDE_US + pl.col(TIME).dt.epoch("us")).alias("place")
    return _together(shape, folder).with_columns(place).sort("place")


def _of_labels(rows: pl.LazyFrame, shape: Shape) -> pa.Table:
    labels = rows.filter(pl.col("label").is_not_null()).sort("label")
    return labels.select(KEY, TIME, *shape.features).collect().to_arrow()


def _rolling_by(shape: Shape, folder: Path, one_timeline: bool) -> pa.Table:
    def roll(window: timedelta, values: pl.Expr, name: str, **options: object) -> pl.Expr:
        rolling_by: Callable[..., pl.Expr] = getattr(values, f"rolling_{name}_by")
        if one_timeline:
            return rolling_by(
                "place", f"{window // timedelta(microseconds=1)}i", closed="left", **options
            )
        return rolling_by(TIME, window, closed="left", **options).over(KEY)

    rows = _by_key_and_time(shape, folder) if one_timeline else _together(shape, folder)
    if not one_timeline and not shape.log.ordered:
        rows = rows.sort(KEY, TIME)
    features = {
        name: ROLLING_BY[function](partial(roll, window))
        for name, (function, window) in shape.features.items()
    }
    return _of_labels(rows.with_columns(**features), shape)


def _grouped(shape: Shape, folder: Path) -> pa.Table:
    features = {
        name: GROUPED[function].rolling(
            "place", period=f"{window // timedelta(microseconds=1)}i", closed="left"
        )
        for name, (function, window) in shape.features.items()
    }
    return _of_labels(_by_key_and_time(shape, folder).with_columns(**features), shape)


VARIANTS = {
    "over-key": partial(_rolling_by, one_timeline=False),
    "one-timeline": partial(_rolling_by, one_timeline=True),
    "grouped": _grouped,
}

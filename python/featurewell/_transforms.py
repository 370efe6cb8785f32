"""Calls views' Python functions for the engine, converting from and to Arrow."""

import functools
import json
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from . import _frames
from ._definition import JsonObject
from .base_feature_view import BaseFeatureView
from .errors import FeaturewellError, TransformError
from .transformation import Transformation

_LARGEST_EXACT_FLOAT = 2**53


class Transforms:
    """The engine's callback. It knows the functions of `views`, and unpickles any other."""

    def __init__(self, views: Iterable[BaseFeatureView] = ()) -> None:
        self._known = {view.name: view._transformation for view in views}

    def __call__(self, view_json: str, rows: pa.Table) -> pa.Table:
        view = json.loads(view_json)
        function = self._known.get(view["name"]) or _stored(json.dumps(view["transform"]))
        try:
            if view["kind"] == "batch":
                return _frames.to_table(function(_as_frame(rows)), "Its result")
            return _on_demand(function, rows, view["features"])
        except Exception as error:
            kind = "" if isinstance(error, FeaturewellError) else f"{type(error).__name__}: "
            raise TransformError(
                f"The function of the view {view['name']!r} failed: {kind}{error}"
            ) from error


@functools.lru_cache(maxsize=256)
def _stored(transform_json: str) -> Transformation:
    return Transformation._from_json(json.loads(transform_json))


def _as_frame(rows: pa.Table) -> Any:
    """Integers with nulls are floats with NaN, as in Feast, unless that would round one."""
    import pyarrow.compute as pc  # Slow to load, and most programs have no Python function.

    frame = rows.to_pandas(maps_as_pydicts="lossy")
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count:
            extremes = pc.min_max(column).as_py().values()
            if any(abs(value or 0) > _LARGEST_EXACT_FLOAT for value in extremes):
                frame[name] = _frames.to_pandas(rows.select([name]))[name]
    return frame


def _on_demand(function: Transformation, rows: pa.Table, features: list[JsonObject]) -> pa.Table:
    if function.mode == "pandas":
        result = _in_given_order(function(_as_frame(rows)), rows.num_rows)
    elif function.singleton:
        results = [function(row) for row in rows.to_pylist(maps_as_pydicts="lossy")]
        names = dict.fromkeys(name for row in results for name in _columns_of(row))
        result = {name: [row.get(name) for row in results] for name in names}
    else:
        result = function(rows.to_pydict(maps_as_pydicts="lossy"))
    given = _columns_of(result)
    wanted = {feature["name"]: feature["dtype"] for feature in features}
    if missing := [name for name in wanted if name not in given]:
        raise TransformError(
            f"it gave no column {missing[0]!r}, which the schema declares. It gave {given}."
        )
    return pa.table({name: _as_array(result[name], dtype) for name, dtype in wanted.items()})


def _in_given_order(result: Any, count: int) -> Any:
    """Sorting or grouping moves the rows of a frame or a series, but they keep their numbers."""
    if isinstance(result, Mapping):
        return {name: _in_given_order(column, count) for name, column in result.items()}
    if not hasattr(result, "sort_index") or result.index.is_monotonic_increasing:
        return result
    in_order = result.sort_index()
    has_numbers = result.index.name is None and list(in_order.index) == list(range(count))
    return in_order if has_numbers else result


def _columns_of(result: Any) -> list[str]:
    if not isinstance(result, Mapping) and not _frames.is_pandas(result):
        raise TransformError(
            f"it returned a {type(result).__name__}. Return a DataFrame or a dict."
        )
    return list(result.keys())


def _as_array(values: Any, dtype: object) -> pa.Array:
    """The engine converts to the declared type; these two hold values of mixed types as JSON."""

    def as_text(value: object) -> object:
        return value if value is None or isinstance(value, str) else json.dumps(value)

    if dtype == "Json":
        return pa.array(map(as_text, values), pa.large_string())
    if dtype in ("Map", "ScalarMap"):
        maps = [
            [(str(key), as_text(item)) for key, item in value.items()]
            if isinstance(value, Mapping)
            else None
            for value in values
        ]
        return pa.array(maps, pa.map_(pa.string(), pa.string()))
    return pa.array(values)

"""What the engine falls back on for requests and answers that are not of the usual plain types."""

import uuid
from collections.abc import Iterable, Mapping
from typing import Any

import pyarrow as pa

from . import _frames
from .errors import ArgumentError, DataError


def as_columns(rows: Any) -> dict[str, Any]:
    if isinstance(rows, Mapping):
        return dict(rows)
    if isinstance(rows, list | tuple):
        if not all(isinstance(row, Mapping) for row in rows):
            raise ArgumentError("entity_rows must be a list of dicts, a dict of lists or a table.")
        names = dict.fromkeys(name for row in rows for name in row)
        for number, row in enumerate(rows):
            if missing := [name for name in names if name not in row]:
                raise ArgumentError(
                    f"Row {number} of entity_rows lacks {missing[0]!r}, which another row has. "
                    "Give every row the same keys."
                )
        return {name: [row[name] for row in rows] for name in names}
    table = _frames.to_table(rows, "entity_rows")
    return dict(zip(table.column_names, table.columns, strict=True))


def as_array(values: Any, name: str) -> pa.Array:
    if isinstance(values, str | bytes | Mapping) or not isinstance(values, Iterable):
        raise ArgumentError(f"The values of {name!r} are not a list. Write [{values!r}].")
    if isinstance(values, list | tuple):
        values = [str(value) if isinstance(value, uuid.UUID) else value for value in values]
    try:
        array = values if isinstance(values, pa.Array | pa.ChunkedArray) else _convert(values)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        raise DataError(
            f"The values of {name!r} cannot be converted: {error}. Give them all one type."
        ) from None
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _convert(values: Any) -> pa.Array:
    try:
        return pa.array(values)
    except OverflowError:
        return pa.array(values, pa.uint64())


def as_list(column: pa.ChunkedArray) -> list[Any]:
    values: list[Any] = column.to_pylist(maps_as_pydicts="lossy")
    return values

"""Conversions between Arrow and the data frames that users hold."""

import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from .errors import ArgumentError, DataError

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


def is_pandas(frame: object) -> bool:
    # Whoever has a frame has imported its library; importing it here would cost a second.
    return "pandas" in sys.modules and isinstance(frame, sys.modules["pandas"].DataFrame)


def without_index(frame: "pd.DataFrame") -> "pd.DataFrame":
    """A named index becomes columns; row numbers are dropped."""
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    return (frame.reset_index(level=named) if named else frame).reset_index(drop=True)


def to_table(frame: Any, what: str) -> pa.Table:
    if isinstance(frame, pa.Table):
        return frame
    try:
        if is_pandas(frame):
            return pa.Table.from_pandas(without_index(frame), preserve_index=False)
        if (polars := sys.modules.get("polars")) and isinstance(
            frame, polars.DataFrame | polars.LazyFrame
        ):
            return frame.lazy().collect().to_arrow()
        if isinstance(frame, Mapping) or hasattr(frame, "__arrow_c_stream__"):
            return pa.table(frame)
    except (pa.ArrowException, ValueError, OverflowError) as error:
        reason = "; ".join(map(str, error.args))
        raise DataError(
            f"{what} cannot be converted to Arrow: {reason}. "
            "Give each column its own name and values of one type."
        ) from None
    raise ArgumentError(
        f"{what} must be a pandas, Polars or Arrow table, not {type(frame).__name__}."
    )


def to_pandas(table: pa.Table) -> "pd.DataFrame":
    """Integers and booleans with nulls get pandas' nullable types, so that none is rounded."""
    import pandas as pd

    def nullable(dtype: pa.DataType) -> Any:
        if pa.types.is_integer(dtype):
            return pd.api.types.pandas_dtype(str(dtype).replace("int", "Int").replace("u", "U"))
        return pd.BooleanDtype() if pa.types.is_boolean(dtype) else None

    columns = {
        name: column.to_pandas(
            types_mapper=nullable if column.null_count else None,
            integer_object_nulls=True,
            maps_as_pydicts="lossy",
        )
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    return pd.DataFrame(columns, copy=False)


def to_polars(table: pa.Table) -> "pl.DataFrame":
    import polars as pl

    return pl.DataFrame(table)

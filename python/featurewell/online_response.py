"""The answer to an online request."""

from datetime import UTC, datetime
from enum import IntEnum
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, overload

import pyarrow as pa

from . import _frames

if TYPE_CHECKING:
    import numpy as np
    import numpy.typing as npt
    import pandas as pd

    from ._engine import core


class FieldStatus(IntEnum):
    """Why a value is what it is. A default does not change it. The numbers are Feast's."""

    INVALID = 0
    PRESENT = 1
    NULL_VALUE = 2
    NOT_FOUND = 3
    OUTSIDE_MAX_AGE = 4


class OnlineResponse:
    """A row for each of the request's: its join keys, and then the features as they were asked for.

    With `include_event_timestamps`, each column is followed by `<name>__ts`: the event time of its
    row in whole seconds since the epoch, or 0 where it has none.
    """

    __slots__ = ("_core",)

    def __init__(self, response: "core.Response") -> None:
        self._core = response

    def to_dict(self, include_event_timestamps: bool = False) -> dict[str, list[Any]]:
        return self._core.to_dict(bool(include_event_timestamps))

    def to_df(self, include_event_timestamps: bool = False) -> "pd.DataFrame":
        return _frames.to_pandas(self.to_arrow(include_event_timestamps))

    @overload
    def to_arrow(
        self, include_event_timestamps: bool = False, *, broadcast: Literal[True] = True
    ) -> pa.Table: ...
    @overload
    def to_arrow(
        self, include_event_timestamps: bool = False, *, broadcast: Literal[False]
    ) -> tuple[pa.Table, pa.Table]: ...
    def to_arrow(self, include_event_timestamps: bool = False, *, broadcast: bool = True) -> Any:
        """With `broadcast=False`, two tables: one row of the columns that depend only on what the
        request gave once, and then the other columns."""
        table = pa.Table.from_batches([self._core.to_batch()])
        if broadcast and not include_event_timestamps:
            return table
        places = range(table.num_columns)
        shared = [] if broadcast else [place for place in places if self._core.is_shared(place)]
        rest = [place for place in places if place not in shared]
        parts = [self._select(table, some, include_event_timestamps) for some in (shared, rest)]
        return parts[1] if broadcast else (parts[0].slice(0, 1), parts[1])

    def to_numpy(self, dtype: "npt.DTypeLike | None" = None) -> "np.ndarray[Any, Any]":
        """The features, without the keys, as a matrix with a column for each.

        By default it is of float64, with NaN for null, if that holds every feature exactly.
        Otherwise it is of Python objects.
        """
        import numpy as np

        batch = self._core.to_batch()
        columns = [column for i, column in enumerate(batch.columns) if not self._core.is_key(i)]
        exact = [_as_floats(column) for column in columns]
        if dtype is None:
            dtype = object if any(floats is None for floats in exact) else np.float64
        matrix = np.empty((batch.num_rows, len(columns)), dtype)
        for place, (column, floats) in enumerate(zip(columns, exact, strict=True)):
            if floats is not None and matrix.dtype.kind == "f":
                matrix[:, place] = floats.to_numpy(zero_copy_only=False)
            else:
                values = column.to_pylist(maps_as_pydicts="lossy")
                matrix[:, place] = np.fromiter(values, object, len(values))
        return matrix

    def statuses(self) -> dict[str, list[FieldStatus]]:
        known = list(FieldStatus)
        return {
            name: [known[number] for number in self._core.statuses(place)]
            for place, name in enumerate(self._core.names())
        }

    @property
    def degraded(self) -> dict[str, str]:
        """For each column that a fallback of the service stood in for, which: the name of a store,
        "cache", "defaults" or "overload". It is empty if all came from their own stores."""
        return self._core.fallbacks()

    @property
    def proto(self) -> SimpleNamespace:
        """The shape of Feast's message, with plain values: `metadata.feature_names.val`, and
        `results`, each with `values`, `statuses` and `event_timestamps`."""
        values, statuses = self.to_dict(), self.statuses()
        results = [
            SimpleNamespace(
                values=values[name],
                statuses=statuses[name],
                event_timestamps=[
                    datetime.fromtimestamp(time, UTC) for time in self._core.event_seconds(place)
                ],
            )
            for place, name in enumerate(values)
        ]
        names = SimpleNamespace(val=list(values))
        return SimpleNamespace(metadata=SimpleNamespace(feature_names=names), results=results)

    def _select(self, table: pa.Table, places: list[int], with_times: bool) -> pa.Table:
        chosen = table.select(places)
        for position, place in enumerate(places if with_times else []):
            times = pa.array(self._core.event_seconds(place), pa.int64())
            chosen = chosen.add_column(2 * position + 1, f"{table.field(place).name}__ts", times)
        return chosen


def _as_floats(column: pa.Array) -> pa.Array | None:
    """None unless they are numbers, and none would be rounded."""
    kinds = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
    if not any(is_kind(column.type) for is_kind in kinds):
        return None
    try:
        return column.cast(pa.float64())
    except pa.ArrowInvalid:
        return None

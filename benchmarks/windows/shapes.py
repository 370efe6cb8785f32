"""The inputs of the window benchmark."""

from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..data import TIME, Key, cached_folder, key_columns, times

KEY = "user_id"
HOUR, DAY, WEEK = timedelta(hours=1), timedelta(days=1), timedelta(days=7)
K = 10
EDGES = [10.0, 25.0, 50.0]
VECTOR_WIDTH = 8

# Each function's column and settings.
FUNCTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    **{
        name: ("amount", {}) for name in ("count", "sum", "avg", "min", "max", "variance", "stddev")
    },
    **{name: ("item", {}) for name in ("first", "last", "count_distinct", "approx_count_distinct")},
    **{name: ("item", {"k": K}) for name in ("first_k", "last_k", "most_frequent_k")},
    "top_k": ("amount", {"k": K}),
    "percentile": ("amount", {"q": 0.9}),
    "approx_percentile": ("amount", {"q": 0.9}),
    "histogram": ("amount", {"edges": EDGES}),
    "decayed_sum": ("amount", {"half_life": DAY}),
    "time_since_last": ("amount", {}),
    "vector_avg": ("vector", {}),
}


@dataclass(frozen=True)
class Log:
    """Labels and events over 30 days."""

    labels: int
    events: int
    key: Key
    ordered: bool = False
    columns: tuple[str, ...] = ("amount",)

    def prepare(self) -> Path:
        return cached_folder(self, self._write)

    def _write(self, folder: Path) -> None:
        rng = np.random.default_rng(11)
        labels = key_columns(self.key, self.labels, rng) | {
            TIME: times(self.labels, self.ordered, rng)
        }
        pq.write_table(pa.table(labels), folder / "labels.parquet")
        (folder / "events").mkdir()
        rows = min(self.events, 10_000_000)
        for file in range(self.events // rows):
            events = key_columns(self.key, rows, rng) | {TIME: times(rows, self.ordered, rng)}
            events |= {name: _column(name, rows, rng) for name in self.columns}
            pq.write_table(pa.table(events), folder / "events" / f"{file:02d}.parquet")


def _column(name: str, rows: int, rng: np.random.Generator) -> pa.Array:
    if name == "item":
        return pa.array((10_000 * rng.random(rows) ** 3).astype(np.int64))
    if name == "vector":
        values = rng.standard_normal(rows * VECTOR_WIDTH, np.float32)
        return pa.ListArray.from_arrays(np.arange(rows + 1) * VECTOR_WIDTH, values)
    return pa.array(rng.lognormal(3, 1, rows).round(2))


@dataclass(frozen=True)
class Shape:
    name: str
    log: Log
    functions: tuple[str, ...] = ("count", "sum", "max")
    windows: tuple[timedelta, ...] = (HOUR, DAY, WEEK)
    memory_limit: str | None = None
    calls_per_process: int = 1

    @property
    def features(self) -> dict[str, tuple[str, timedelta]]:
        return {f"{f}_{w // HOUR}h": (f, w) for w in self.windows for f in self.functions}

    @property
    def columns(self) -> list[str]:
        return sorted({FUNCTIONS[function][0] for function in self.functions})


_USERS = Key("int", (KEY,), 1_000_000)
MAIN = Log(2_000_000, 10_000_000, _USERS)
SHAPES = (Shape("shuffled", MAIN), Shape("time-ordered", replace(MAIN, ordered=True)))

FOR_FUNCTIONS = Log(
    500_000, 2_500_000, replace(_USERS, distinct=250_000), columns=("amount", "item", "vector")
)
HOT_KEY = replace(FOR_FUNCTIONS, key=replace(FOR_FUNCTIONS.key, hottest_share=0.5))
HUGE = Shape("200M-events", replace(MAIN, events=200_000_000), memory_limit="1GB")

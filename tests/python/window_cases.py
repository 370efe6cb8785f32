"""Seeded random events and aggregations, for the property tests."""

import math
from dataclasses import replace
from datetime import timedelta

import pyarrow as pa
import pytest

from featurewell import Aggregation
from histories import Case
from support import save, view
from window_reference import Event

NUMBERS, SCALARS = ["whole", "real", "wild"], ["whole", "real", "wild", "word"]
COLUMNS_OF = {
    "count": [*SCALARS, "", "vector"],
    "time_since_last": ["", "word"],
    "vector_avg": ["vector"],
    **dict.fromkeys(["sum", "avg", "mean", "variance", "stddev", "decayed_sum"], NUMBERS),
    **dict.fromkeys(["percentile", "approx_percentile", "histogram"], NUMBERS),
    **dict.fromkeys(["min", "max", "top_k", "most_frequent_k"], SCALARS),
    **dict.fromkeys(["count_distinct", "approx_count_distinct"], SCALARS),
    **dict.fromkeys(["first", "last", "first_k", "last_k"], (*SCALARS, "vector")),
}
TYPES = {
    "whole": pa.int16(),
    "real": pa.float64(),
    "wild": pa.float32(),
    "word": pa.string(),
    "vector": pa.list_(pa.float32()),
    "flag": pa.bool_(),
    "kept": pa.bool_(),
}


class WindowCase(Case):
    def __init__(self, seed, label_count, event_count=None):
        super().__init__(seed, label_count)
        rng = self.rng
        self.rules = replace(self.rules, static=False, snapshot=False, match="asof")
        self.history = [self.draw_row() for _ in range(event_count or len(self.history))]
        if rng.random() < 0.3:
            self.history.sort(key=lambda row: row.time or 0)
        self.ids = rng.choice([[None], [None], [None, 1, 2, 3], [None, "b", "a", "ab"]])
        self.has_filter = rng.random() < 0.3
        self.events = [
            Event(r.key, r.time, r.created, r.available, rng.choice(self.ids), self.draw_columns())
            for r in self.history
        ]
        self.aggregations = [self.draw_aggregation(function) for function in COLUMNS_OF]

    def draw_columns(self):
        rng = self.rng
        odd = rng.choice([math.nan, math.inf, -math.inf, 2.0**60])
        columns = {
            "whole": rng.randrange(-4, 9),
            "real": 4e9 + rng.randrange(50) / 8,
            "wild": odd if rng.random() < 0.04 else rng.randrange(1, 20) / 4,
            "word": rng.choice(["", "a", "b", "é", "a longer word than most of them"]),
            "vector": [rng.randrange(8) / 2 for _ in range(3)],
            "flag": rng.random() < 0.6,
            "kept": rng.random() < 0.8,
        }
        return {name: None if rng.random() < 0.1 else value for name, value in columns.items()}

    def draw_aggregation(self, function):
        rng = self.rng

        def steps(*counts):
            return timedelta(
                microseconds=rng.choice(counts) * self.step // 1_000 + rng.choice([0, 0, 1])
            )

        options = rng.choice(
            [
                {"time_window": steps(1, 3, 8)},
                {"time_window": steps(1, 3), "precision": steps(1, 2, 5)},
                {"time_window": steps(1, 3), "slide_interval": steps(1, 2, 3)},
                {"session_gap": steps(1, 2, 3)},
                {},
            ]
        )
        if function.endswith("_k"):
            options["k"] = rng.choice([1, 3, 50])
        elif function.endswith("percentile"):
            options["q"] = rng.choice([0, 0.5, 0.9, 1, [0.25], [0.99, 0.1, 0.5]])
        elif function == "histogram":
            options["edges"] = rng.choice([[2], [0, 2, 2.5, 4e9 + 3], list(range(-20, 20))])
        elif function == "decayed_sum":
            options["half_life"] = steps(1, 4)
        gives_list = function == "vector_avg" or "k" in options or "edges" in options
        if not gives_list and not isinstance(options.get("q"), list) and rng.random() < 0.3:
            options["by"] = rng.choice(["word", "whole", "flag"])
        if rng.random() < 0.3:
            options["where"] = "flag"
        return Aggregation(rng.choice(COLUMNS_OF[function]), function, name=function, **options)

    def events_view(self, folder):
        table = self.history_table().append_column("id", pa.array([e.id for e in self.events]))
        for name, dtype in TYPES.items():
            table = table.append_column(
                name, pa.array([e.columns[name] for e in self.events], dtype)
            )
        table = pa.Table.from_batches(table.to_batches(self.rng.choice([7, 1000])))
        in_file = self.rng.random() < 0.5
        return view(
            save(table, folder / "events.parquet", row_group_size=40) if in_file else table,
            self.keys,
            aggregations=self.aggregations,
            ttl=timedelta(microseconds=1),
            created_timestamp_column="created" if self.has_created else "",
            available_at_column="seen" if self.has_available else "",
            event_id_column="id" if len(self.ids) > 1 else "",
            where="kept" if self.has_filter else "",
            delay=timedelta(microseconds=self.rules.delay // 1_000),
        )


def is_close(actual, expected, tolerance):
    if isinstance(expected, list | tuple):
        pairs = zip(actual, expected, strict=False)
        return len(actual) == len(expected) and all(is_close(*pair, tolerance) for pair in pairs)
    if actual == expected or (actual != actual and expected != expected):
        return True
    return isinstance(actual, float) and actual == pytest.approx(expected, **tolerance)

"""Seeded random histories, labels, rules and files, for the property tests."""

import csv
import json
import random
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pyarrow.feather

from featurewell import Field, types
from reference import Row, Rules
from support import save, view

NANOS = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}
KEY_KINDS = {
    "dense": (lambda i: i - 3, [pa.int8(), pa.int32(), pa.int64(), pa.float64()]),
    "sparse": (lambda i: (i - 3) * 7_919_000_003, [pa.int64(), pa.decimal128(20, 0)]),
    "unsigned": (lambda i: i, [pa.uint8(), pa.uint64(), pa.int64()]),
    "text": (
        lambda i: f"{'é' * (i % 13)}k{i}",
        [pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int32(), pa.string())],
    ),
}


class Case:
    """Times fall on few points, each moved by at most one tick, so that edges and ties abound."""

    def __init__(self, seed, label_count):
        rng = self.rng = random.Random(seed)
        self.step = rng.choice([1, 60, 86_400]) * NANOS["s"]
        self.origin = rng.choice([0, -5 * self.step, 1_767_225_600 * NANOS["s"]])
        self.kinds = rng.choices(list(KEY_KINDS), k=rng.choice([0, 1, 1, 1, 2, 3]))
        self.keys = [f"k{i}" for i in range(len(self.kinds))]
        self.key_count = rng.choice([1, 3, 40]) if len(self.kinds) == 1 else 3
        self.units = {name: rng.choice(list(NANOS)) for name in ("ts", "created", "seen", "label")}
        self.has_created, self.has_available = rng.random() < 0.5, rng.random() < 0.3
        self.rules = self.draw_rules()
        self.history = [self.draw_row() for _ in range(rng.choice([1, 20, 200]))]
        if rng.random() < 0.5:
            self.history.sort(key=lambda row: row.time or 0)
        self.labels = [(self.draw_key(), self.draw_time("label")) for _ in range(label_count)]

    def draw_rules(self):
        rng = self.rng
        static = rng.random() < 0.1
        match = "asof" if static else rng.choice(["asof", "asof", "before", "exact"])
        can_wait = not static and match != "exact"
        return Rules(
            ttl=rng.choice([0, self.step, 3 * self.step, 3 * self.step + 1_000]),
            match=match,
            delay=rng.choice([0, 0, 1_000, self.step]) if can_wait else 0,
            snapshot=not static and rng.random() < 0.25,
            static=static,
            strict_pit=rng.random() < 0.9,
            filter_by_created=rng.random() < 0.2,
        )

    def draw_key(self):
        draw = (KEY_KINDS[kind][0](self.rng.randrange(self.key_count)) for kind in self.kinds)
        return tuple(None if self.rng.random() < 0.04 else part for part in draw)

    def draw_time(self, column, null_share=0.04):
        nudge = self.rng.choice([0, 0, -1, 1]) * NANOS[self.units[column]]
        time = self.origin + self.rng.randrange(12) * self.step + nudge
        return None if self.rng.random() < null_share else time

    def draw_row(self):
        return Row(
            self.draw_key(),
            None if self.rules.static else self.draw_time("ts"),
            self.draw_time("created", 0.2) if self.has_created else None,
            self.draw_time("seen", 0.2) if self.has_available else None,
        )

    def key_columns(self, keys):
        columns = {}
        for i, kind in enumerate(self.kinds):
            plain = pa.array(
                [key[i] for key in keys], pa.string() if kind == "text" else pa.int64()
            )
            columns[self.keys[i]] = plain.cast(self.rng.choice(KEY_KINDS[kind][1]))
        return columns

    def time_column(self, column, times):
        unit = self.units[column]
        ticks = [None if time is None else time // NANOS[unit] for time in times]
        return pa.array(ticks, pa.timestamp(unit, self.rng.choice([None, "UTC", "Asia/Kathmandu"])))

    def history_table(self):
        columns = self.key_columns([row.key for row in self.history])
        for column, member in (("ts", "time"), ("created", "created"), ("seen", "available")):
            columns[column] = self.time_column(column, [getattr(r, member) for r in self.history])
        rows = range(len(self.history))
        return pa.table(columns | {"row": rows, "note": [note_of(row) for row in rows]})

    def labels_table(self):
        keys, times = zip(*self.labels, strict=True)
        return pa.table(
            self.key_columns(keys) | {"event_timestamp": self.time_column("label", times)}
        )

    def view(self, history):
        rules = self.rules
        return view(
            history,
            self.keys,
            schema=[Field(name="row", dtype=types.Int64), Field(name="note", dtype=types.String)],
            ttl=timedelta(microseconds=rules.ttl // 1_000),
            match=rules.match,
            timestamp_field="" if rules.static else "ts",
            static=rules.static,
            created_timestamp_column="created" if self.has_created else "",
            available_at_column="seen" if self.has_available else "",
            delay=timedelta(microseconds=rules.delay // 1_000),
            snapshot=rules.snapshot,
        )


def note_of(row):
    return None if row is None or row % 5 == 0 else f'a "b",\n{row}' * (row % 4) + "."


def as_records(history):
    def cells(column):
        if not pa.types.is_timestamp(column.type):
            return [c if c is None or isinstance(c, str) else int(c) for c in column.to_pylist()]
        ticks = column.cast(pa.int64()).to_pylist()
        return [t if t is None else str(np.datetime64(t, column.type.unit)) for t in ticks]

    columns = map(cells, history.columns)
    return [dict(zip(history.column_names, row, strict=True)) for row in zip(*columns, strict=True)]


def store_somehow(history, folder, rng):
    kind = rng.choice(["memory", "parquet", "parquet", "arrow", "csv", "jsonl"])
    if kind == "memory":
        return pa.Table.from_batches(history.to_batches(rng.choice([7, 1000])))
    size = rng.choice([30, 1000])
    for first in range(0, len(history), size):
        part, path = history.slice(first, size), folder / f"{first:04d}.{kind}"
        if kind == "parquet":
            save(
                part,
                path,
                row_group_size=rng.choice([9, 1000]),
                max_rows_per_page=4,
                write_batch_size=4,
            )
        elif kind == "arrow":
            pyarrow.feather.write_feather(part, path, chunksize=11)
        elif kind == "jsonl":
            save("\n".join(map(json.dumps, as_records(part))), path)
        else:
            with path.open("w", newline="", encoding="utf-8") as file:
                writer = csv.DictWriter(file, part.column_names)
                writer.writeheader()
                writer.writerows(as_records(part))
    return folder

"""Short ways to say what most tests need: a history, labels, and the one feature that results."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq

from featurewell import (
    Entity,
    ExpressionView,
    FeatureView,
    Field,
    FileSource,
    RequestSource,
    TableSource,
    join,
    types,
)

HOUR = timedelta(hours=1)
DAY = timedelta(days=1)
VIEW_OPTIONS = ("name", "schema", "ttl", "match", "on", "aggregations", "derived")


def at(hour, day=1):
    return datetime(2026, 1, day, tzinfo=UTC) + hour * HOUR


def table(names, *rows):
    """`table("k ts v", (1, at(0), "a"))`"""
    return pa.table(dict(zip(names.split(), map(list, zip(*rows, strict=True)), strict=True)))


def labels(*rows):
    return table("k event_timestamp", *rows)


def view(history, keys=("k",), **options):
    """A view of a table or a path, whose time column is `ts` unless the options say otherwise."""
    for_view = {"name": "view"} | {k: options.pop(k) for k in VIEW_OPTIONS if k in options}
    options.setdefault("timestamp_field", "ts")
    is_path = isinstance(history, str) or hasattr(history, "__fspath__")
    source = FileSource(path=history, **options) if is_path else TableSource(history, **options)
    return FeatureView(entities=[Entity(name=key) for key in keys], source=source, **for_view)


def values(label_rows, one_view, column="v", **options):
    result = join(label_rows, [one_view], **options).to_arrow()
    result.validate(full=True)
    return result[column].to_pylist()


def save(data, path, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(data, pa.Table):
        pq.write_table(data, path, **options)
    else:
        path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def computed(expression, **columns):
    """An expression's value in each row of the columns, which are lists or Arrow arrays."""
    rows = pa.table(columns or {"row": [0]})
    request = RequestSource(
        name="request", schema=[Field(name=name, dtype=types.Invalid) for name in rows.column_names]
    )
    one_view = ExpressionView(name="view", sources=[request], features={"result": expression})
    return values(rows, one_view, "result")

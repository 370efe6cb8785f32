"""Writes a shape's Parquet files from a fixed seed, with pyarrow's default settings."""

import shutil
import uuid
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from .shapes import TIME, Key, Shape

_START_US = 1_767_225_600_000_000
_SPAN_US = 30 * 86_400_000_000
_EMBEDDING_WIDTH = 128
_NULL_SHARE = 0.05


def _key_columns(key: Key, rows: int, rng: np.random.Generator) -> dict[str, pa.Array]:
    # Cubing a uniform draw puts a fifth of the rows on the busiest 1% of the keys.
    ranks = (key.distinct * rng.random(rows) ** 3).astype(np.int64)
    ranks[rng.random(rows) < key.hottest_share] = 0
    naming = np.random.default_rng(key.distinct)
    ids = naming.permutation(key.distinct)[ranks]
    if key.kind == "int":
        columns = [pa.array(ids)]
    elif key.kind == "pair":
        columns = [pa.array(part.astype(np.int32)) for part in np.divmod(ids, 100)]
    elif key.kind == "uuid":
        names = [str(uuid.UUID(bytes=naming.bytes(16))) for _ in range(key.distinct)]
        columns = [pa.array(names).take(ids)]
    else:
        columns = [pa.array([f"sku-{i:07d}" for i in range(key.distinct)]).take(ids)]
    return dict(zip(key.columns, columns, strict=True))


def _times(rows: int, ordered: bool, rng: np.random.Generator) -> pa.Array:
    # No two rows share a time, which spares the peers any tie-breaking.
    step = _SPAN_US // rows
    times = _START_US + np.arange(rows) * step + rng.integers(0, step, rows)
    return pa.array(times if ordered else rng.permutation(times), pa.timestamp("us", "UTC"))


def _feature(kind: str, rows: int, rng: np.random.Generator) -> pa.Array:
    def embedding() -> pa.Array:
        values = rng.standard_normal(rows * _EMBEDDING_WIDTH, np.float32)
        return pa.ListArray.from_arrays(np.arange(rows + 1) * _EMBEDDING_WIDTH, values)

    mask = rng.random(rows) < _NULL_SHARE if kind.endswith("_nulls") else None
    makers: dict[str, Callable[[], pa.Array]] = {
        "f64": lambda: pa.array(rng.standard_normal(rows), mask=mask),
        "f32": lambda: pa.array(rng.random(rows, np.float32), mask=mask),
        "i32": lambda: pa.array(rng.integers(0, 1_000, rows, np.int32)),
        "i64": lambda: pa.array(rng.integers(0, 10**9, rows)),
        "flag": lambda: pa.array(rng.random(rows) < 0.3),
        "text": lambda: pa.array([f"seg-{i}" for i in range(50)]).take(rng.integers(0, 50, rows)),
        "embedding": embedding,
    }
    return makers[kind.removesuffix("_nulls")]()


def _write(shape: Shape, folder: Path) -> None:
    rng = np.random.default_rng(7)
    labels: dict[str, pa.Array] = {}
    for key in dict.fromkeys(view.key for view in shape.views):
        labels |= _key_columns(key, shape.labels, rng)
    labels[TIME] = _times(shape.labels, shape.ordered, rng)
    labels["clicked"] = _feature("flag", shape.labels, rng)
    pq.write_table(pa.table(labels), folder / "labels.parquet")

    for view in shape.views:
        rng = np.random.default_rng(zlib.crc32(view.name.encode()))
        columns = _key_columns(view.key, view.rows, rng)
        columns[TIME] = _times(view.rows, shape.ordered, rng)
        for name, kind in zip(view.features, view.kinds, strict=True):
            columns[name] = _feature(kind, view.rows, rng)
        table = pa.table(columns)
        (folder / view.name).mkdir()
        size = view.rows // shape.files_per_view
        for i in range(shape.files_per_view):
            pq.write_table(table.slice(i * size, size), folder / view.name / f"{i:04d}.parquet")


def prepare(shape: Shape, root: Path) -> Path:
    """Return the folder of the shape's Parquet files, writing them the first time."""
    folder = root / f"{shape.name}-{zlib.crc32(repr(shape).encode()):08x}"
    if not folder.exists():
        unfinished = root / "unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        _write(shape, unfinished)
        unfinished.rename(folder)
    return folder

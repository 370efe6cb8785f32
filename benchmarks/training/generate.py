"""Writes a shape's Parquet files from a fixed seed, with pyarrow's default settings."""

import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from ..data import TIME, cached_folder, key_columns, times
from .shapes import Shape

_EMBEDDING_WIDTH = 128
_NULL_SHARE = 0.05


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
        labels |= key_columns(key, shape.labels, rng)
    labels[TIME] = times(shape.labels, shape.ordered, rng)
    labels["clicked"] = _feature("flag", shape.labels, rng)
    pq.write_table(pa.table(labels), folder / "labels.parquet")

    for view in shape.views:
        rng = np.random.default_rng(zlib.crc32(view.name.encode()))
        columns = key_columns(view.key, view.rows, rng)
        columns[TIME] = times(view.rows, shape.ordered, rng)
        for name, kind in zip(view.features, view.kinds, strict=True):
            columns[name] = _feature(kind, view.rows, rng)
        table = pa.table(columns)
        (folder / view.name).mkdir()
        size = view.rows // shape.files_per_view
        for i in range(shape.files_per_view):
            pq.write_table(table.slice(i * size, size), folder / view.name / f"{i:04d}.parquet")


def prepare(shape: Shape) -> Path:
    return cached_folder(shape, lambda folder: _write(shape, folder))

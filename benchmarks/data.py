"""Keys and times for generated inputs, and the folders that keep those."""

import shutil
import uuid
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from .trial import DATA

TIME = "event_timestamp"
_START_US = 1_767_225_600_000_000
_SPAN_US = 30 * 86_400_000_000


@dataclass(frozen=True)
class Key:
    """An entity: how its ids look, how many there are, and how unevenly rows fall on them."""

    kind: str
    columns: tuple[str, ...]
    distinct: int
    hottest_share: float = 0.0


def key_columns(key: Key, rows: int, rng: np.random.Generator) -> dict[str, pa.Array]:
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


def times(rows: int, ordered: bool, rng: np.random.Generator) -> pa.Array:
    # No two rows share a time, which spares the peers any tie-breaking.
    step = _SPAN_US // rows
    times = _START_US + np.arange(rows) * step + rng.integers(0, step, rows)
    return pa.array(times if ordered else rng.permutation(times), pa.timestamp("us", "UTC"))


def cached_folder(description: object, write: Callable[[Path], None]) -> Path:
    """Return the folder of the files that `description` stands for, writing them the first time."""
    folder = DATA / f"{zlib.crc32(repr(description).encode()):08x}"
    if not folder.exists():
        unfinished = DATA / "unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        write(unfinished)
        unfinished.rename(folder)
    return folder

"""The repository that `featurewell init` makes."""

import random
import re
from datetime import UTC, datetime, timedelta
from importlib.resources import files
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from ..errors import ArgumentError

_DRIVERS = range(1001, 1011)
_HOURS = 14 * 24
_LABELS = 1_000


def create_repository(folder: Path, name: str, *, minimal: bool) -> None:
    """Write the settings and, unless `minimal`, example definitions with made-up data."""
    contents = ["feature_store.yaml"]
    if not minimal:
        contents += ["features.py", "data/driver_stats.parquet", "data/labels.parquet"]
    for existing in (folder / file for file in contents if (folder / file).exists()):
        raise ArgumentError(f"{existing} already exists. Choose another folder.")
    project = re.sub(r"\W+", "_", name, flags=re.ASCII).strip("_") or "features"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "feature_store.yaml").write_text(f"project: {project}\nregistry: data/registry.db\n")
    if not minimal:
        (folder / "features.py").write_bytes((files(__name__) / "features.py").read_bytes())
        _write_data(folder / "data")


def _write_data(folder: Path) -> None:
    rng = random.Random(0)
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=_HOURS)
    stats = [
        {
            "driver_id": driver,
            "event_timestamp": start + timedelta(hours=hour),
            "acceptance_rate": round(rng.random(), 2),
            "rating": round(rng.uniform(3, 5), 1),
            "trips_today": rng.randrange(30),
        }
        for hour in range(_HOURS)
        for driver in _DRIVERS
    ]
    labels = [
        {
            "driver_id": rng.choice(_DRIVERS),
            "event_timestamp": start + timedelta(seconds=rng.randrange(_HOURS * 3600)),
            "accepted": rng.random() < 0.7,
        }
        for _ in range(_LABELS)
    ]
    folder.mkdir(exist_ok=True)
    pq.write_table(pa.Table.from_pylist(stats), folder / "driver_stats.parquet")
    pq.write_table(pa.Table.from_pylist(labels), folder / "labels.parquet")

"""featurewell with its default settings."""

from pathlib import Path

import pyarrow as pa

from featurewell import Aggregation, Entity, FeatureView, FileSource, join

from ..data import TIME
from .shapes import FUNCTIONS, KEY, Shape


def _join(shape: Shape, folder: Path) -> pa.Table:
    view = FeatureView(
        name="activity",
        entities=[Entity(name=KEY)],
        source=FileSource(path=folder / "events", timestamp_field=TIME),
        aggregations=[
            Aggregation(
                FUNCTIONS[function][0], function, window, name=name, **FUNCTIONS[function][1]
            )
            for name, (function, window) in shape.features.items()
        ],
    )
    return join(folder / "labels.parquet", [view], memory_limit=shape.memory_limit).to_arrow()


VARIANTS = {"defaults": _join}

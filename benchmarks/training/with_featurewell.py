"""featurewell with its default settings."""

from pathlib import Path

import pyarrow as pa

from featurewell import Entity, FeatureView, FileSource, join

from ..data import TIME
from .shapes import TTL, Shape


def _join(shape: Shape, folder: Path) -> pa.Table:
    views = [
        FeatureView(
            name=view.name,
            entities=[Entity(name=column) for column in view.key.columns],
            source=FileSource(path=folder / view.name, timestamp_field=TIME),
            ttl=TTL,
        )
        for view in shape.views
    ]
    return join(folder / "labels.parquet", views).to_arrow()


VARIANTS = {"defaults": _join}

"""What a backfill wrote."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Backfill:
    """A finished backfill.

    Attributes:
        path: The folder of its `dt=` partitions.
        partitions_resumed: Those that an interrupted run had already written.
        rows: In all of the partitions.
    """

    path: Path
    partitions_written: int
    partitions_resumed: int
    rows: int

    def __str__(self) -> str:
        resumed = f" ({self.partitions_resumed:,} were already there)" * (
            self.partitions_resumed > 0
        )
        partitions = self.partitions_written + self.partitions_resumed
        return f"{self.path} has {self.rows:,} rows in {partitions:,} partitions{resumed}."

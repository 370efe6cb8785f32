"""File formats, as Feast spells them. A source also takes the format's name as a string."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ParquetFormat:
    """Parquet."""

    def __str__(self) -> str:
        return "parquet"

"""Feature history, saved datasets and feature logs in files."""

import os
from dataclasses import dataclass, field
from typing import Unpack

from ..._definition import JsonObject
from ...data_format import ParquetFormat
from ...data_source import DataSource, SourceOptions


class FileSource(DataSource):
    """Parquet, Arrow, CSV or JSON Lines files. It also takes the options of `DataSource`.

    Args:
        path: A file, a folder or a glob. Hive partitions (`dt=2026-01-15/`) become columns.
            A relative path starts from the repository or, for `join`, from the working directory.
        file_format: "parquet", "arrow", "csv" or "jsonl", for files whose names do not say.
    """

    def __init__(
        self,
        *,
        path: str | os.PathLike[str],
        file_format: ParquetFormat | str | None = None,
        **options: Unpack[SourceOptions],
    ) -> None:
        super().__init__(**options)
        self.path = os.path.expanduser(path)  # noqa: PTH111  (Path would turn "s3://" into "s3:/")
        self.name = self.name or self.path
        self.file_format = file_format

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {"path": self.path, "file_format": str(self.file_format or "")}


@dataclass
class SavedDatasetFileStorage:
    """The file of a saved dataset. A relative path starts from the repository."""

    path: str | os.PathLike[str]
    file_format: ParquetFormat = field(default_factory=ParquetFormat)


@dataclass(frozen=True, kw_only=True)
class FileLoggingDestination:
    """The folder of a feature log. A relative path starts from the repository.

    Args:
        partition_by: Feast's. A log always has a folder `log_date=<day>` for each day in UTC.
    """

    path: str | os.PathLike[str]
    partition_by: list[str] | None = None

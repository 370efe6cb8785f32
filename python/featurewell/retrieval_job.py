import json
import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import pyarrow as pa

from . import _frames
from ._engine import core, encode
from ._progress import progress_bar
from .errors import ArgumentError, FeaturewellWarning
from .infra.offline_stores.file_source import SavedDatasetFileStorage
from .report import Report

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl


class RetrievalJob:
    """A training set: every label row once, in order, with its columns and then the features.

    Its columns and types have been checked, but nothing is computed until a method asks for the
    result, and each such call computes it again.

    Attributes:
        report: What the last finished run read and matched; None before the first.
    """

    def __init__(
        self, job: core.Job, pandas_labels: "pd.DataFrame | None", base_folder: Path
    ) -> None:
        self._job = job
        self._pandas_labels = pandas_labels
        self._base_folder = base_folder
        self.report: Report | None = None

    @property
    def schema(self) -> pa.Schema:
        return self._job.no_rows().schema

    def explain(self) -> str:
        """What the job will read, and by which rules it will match."""
        return self._job.explain()

    def to_arrow(self) -> pa.Table:
        with self._running() as run:
            tables = list(iter(run.next, None))
        return pa.concat_tables(tables or [self._job.no_rows()])

    def to_df(self) -> "pd.DataFrame":
        """As pandas. Integer and boolean features with nulls get nullable types such as Int64."""
        import pandas as pd

        table = self.to_arrow()
        if self._pandas_labels is None:
            return _frames.to_pandas(table)
        # The caller's own columns keep their exact dtypes this way, and need no conversion.
        features = table.select(range(self._pandas_labels.shape[1], table.num_columns))
        return pd.concat([self._pandas_labels, _frames.to_pandas(features)], axis=1)

    def to_polars(self) -> "pl.DataFrame":
        return _frames.to_polars(self.to_arrow())

    def to_batches(self, max_rows: int = 65_536) -> pa.RecordBatchReader:
        """As a stream of record batches, computed as it is read and within the memory limit."""
        if max_rows < 1:
            raise ArgumentError(f"max_rows is {max_rows}. Use a positive number.")

        def batches() -> Iterator[pa.RecordBatch]:
            with self._running(show_progress=False) as run:
                while (table := run.next()) is not None:
                    yield from table.to_batches(max_rows)
                    del table

        return pa.RecordBatchReader.from_batches(self.schema, batches())

    def write(
        self,
        path: str | os.PathLike[str],
        *,
        partition: Mapping[str, object] | None = None,
        overwrite: bool | None = None,
        file_format: Literal["parquet", "arrow"] | None = None,
    ) -> int:
        """Write the result within the memory limit, whole or not at all, and return its row count.

        Args:
            path: A `.parquet` or `.arrow` file or, with `partition`, a folder.
            partition: Such as ``{"dt": "20260115"}``: replaces that Hive partition in one step.
            overwrite: Whether to replace what is there. By default a partition is, a file is not.
            file_format: The format, where the name does not say. The default is Parquet.

        Raises:
            SavedDatasetLocationAlreadyExists: The output exists and may not be replaced.
        """
        if partition is not None and (not partition or None in partition.values()):
            raise ArgumentError(f"partition is {partition!r}. Give each column's name and value.")
        destination = {
            "path": str(Path(path).expanduser().absolute()),
            "partition": [[name, str(value)] for name, value in (partition or {}).items()],
            "format": file_format or "",
            "overwrite": bool(partition if overwrite is None else overwrite),
        }
        with self._running() as run:
            return run.write(encode(destination))

    def persist(self, storage: SavedDatasetFileStorage, allow_overwrite: bool = False) -> None:
        """Feast's spelling of `write`."""
        self.write(self._base_folder / storage.path, overwrite=allow_overwrite)

    @contextmanager
    def _running(self, show_progress: bool = True) -> Iterator[core.Run]:
        with progress_bar(show_progress) as on_progress:
            run = self._job.start(on_progress)
            yield run
        self.report = Report._from_json(json.loads(run.finish()))
        for view in self.report.views:
            if view.warning:
                warnings.warn(view.warning, FeaturewellWarning, stacklevel=4)

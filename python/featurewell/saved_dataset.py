from pathlib import Path
from typing import TYPE_CHECKING

from ._definition import Definition, JsonObject
from .infra.offline_stores.file_source import SavedDatasetFileStorage

if TYPE_CHECKING:
    import pandas as pd
    import polars as pl
    import pyarrow as pa


class SavedDataset(Definition):
    """A training set that was written to a file and recorded by `create_saved_dataset`."""

    _KIND = "saved_datasets"

    def __init__(self, json: JsonObject, repo_path: Path) -> None:
        super().__init__(json["name"], json.get("description", ""), json.get("tags"))
        self.storage = SavedDatasetFileStorage(json["path"])
        self.features: list[str] = json.get("features", [])
        self.join_keys: list[str] = json.get("join_keys", [])
        self.full_feature_names: bool = json.get("full_feature_names", False)
        self.feature_service_name: str | None = json.get("feature_service")
        self.rows: int = json.get("rows", 0)
        self._json = json
        self._file = repo_path / json["path"]

    def to_arrow(self) -> "pa.Table":
        from ._engine import core

        return core.read_file(str(self._file))

    def to_df(self) -> "pd.DataFrame":
        from ._frames import to_pandas

        return to_pandas(self.to_arrow())

    def to_polars(self) -> "pl.DataFrame":
        from ._frames import to_polars

        return to_polars(self.to_arrow())

    def _to_json(self) -> JsonObject:
        return self._json

import json
import os
import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from ._definition import JsonObject, list_of, microseconds
from ._engine import call, core, encode
from ._hosting import Hosting
from ._reading import Reading
from ._streaming import Streaming
from ._transforms import Transforms
from ._writing import Writing
from .backfill import Backfill
from .base_feature_view import BaseFeatureView
from .data_source import DataSource
from .entity import Entity
from .errors import ArgumentError, FeaturewellWarning
from .feature_service import FeatureService
from .feature_view_projection import FeatureViewProjection
from .infra.offline_stores.file_source import SavedDatasetFileStorage
from .pipeline import Pipeline
from .project import Project
from .repo_config import RepoConfig
from .retrieval_job import RetrievalJob
from .revision import Revision
from .saved_dataset import SavedDataset
from .training import (
    Features,
    Moment,
    TrainingOptions,
    epoch_microseconds,
    make_job,
    resources_json,
)

Declared = Project | Entity | DataSource | BaseFeatureView | FeatureService | Pipeline
DECLARED_TYPES = (Project, Entity, DataSource, BaseFeatureView, FeatureService, Pipeline)


class FeatureStore(Reading, Writing, Hosting, Streaming):
    """One project's features. Safe to share between threads, and to use after a fork.

    Args:
        repo_path: The folder of `feature_store.yaml`, and where relative paths start.
        config: The settings, instead of that file.
        fs_yaml_file: Another file to read them from.
    """

    def __init__(
        self,
        repo_path: str | os.PathLike[str] | None = None,
        config: RepoConfig | None = None,
        fs_yaml_file: str | os.PathLike[str] | None = None,
    ) -> None:
        if config is not None and fs_yaml_file is not None:
            raise ArgumentError("Give either config or fs_yaml_file.")
        folder = Path(repo_path or (config and config.repo_path) or ".").absolute()
        file = str(fs_yaml_file or folder / "feature_store.yaml")
        settings = encode(config._settings) if config else core.read_settings(file)
        super().__init__(
            core.Store(settings, "RepoConfig" if config else file, str(folder)), folder
        )
        self.config = config or RepoConfig(repo_path=folder, **json.loads(settings))

    def apply(
        self,
        objects: Declared | Iterable[Declared],
        objects_to_delete: Iterable[Declared] | None = None,
        partial: bool = True,
        skip_feature_view_validation: bool = False,
    ) -> Revision:
        """Create or update definitions: all of them as one revision, or none.

        A view brings its entities and source along, and is checked against that source.

        Args:
            objects_to_delete: Deleted in the same revision. As in Feast, only with `partial=False`.
            skip_feature_view_validation: Read a source only where something must be inferred.
        """
        deletions = _deletions(objects_to_delete, partial)
        return self._apply(objects, deletions, check_sources=not skip_feature_view_validation)

    def plan(
        self,
        objects: Declared | Iterable[Declared],
        objects_to_delete: Iterable[Declared] | None = None,
        partial: bool = True,
    ) -> Revision:
        """What `apply` would change. Print it for a readable diff."""
        return self._apply(objects, _deletions(objects_to_delete, partial), dry_run=True)

    def delete_feature_view(self, name: str) -> None:
        self._apply([], [(BaseFeatureView._KIND, name)])

    def delete_feature_service(self, name: str) -> None:
        self._apply([], [(FeatureService._KIND, name)])

    def delete_pipeline(self, name: str) -> None:
        self._apply([], [(Pipeline._KIND, name)])

    def teardown(self) -> Revision:
        """Delete the project's definitions, copied tables, archive and online data.

        Its revisions and runs stay, and so do your files.
        """
        return Revision._from_json(json.loads(self._core.teardown()))

    def get_historical_features(
        self,
        entity_df: Any = None,
        features: Features | None = None,
        full_feature_names: bool = False,
        start_date: Moment | None = None,
        end_date: Moment | None = None,
        filter_by_created_timestamp: bool = False,
        **options: Unpack[TrainingOptions],
    ) -> RetrievalJob:
        """Give each label row the features as they stood at its time.

        Args:
            entity_df: The labels: a pandas, Polars or Arrow table, or a path, with keys and a time.
            features: A feature service, or references such as ``"weather:temp"``, views and
                projections.
            full_feature_names: Name the columns `view__feature`.
            start_date: With `end_date`, instead of labels: one row for each key that has a row
                between the two, with its features as of `end_date`, which defaults to now.
            filter_by_created_timestamp: Hide each row until its created time.
            options: See `TrainingOptions`.
        """
        return make_job(
            self._core.get_historical_features,
            entity_df,
            features,
            views=[],
            full_feature_names=full_feature_names,
            filter_by_created_timestamp=filter_by_created_timestamp,
            dates=(start_date, end_date),
            options=options,
            base_folder=self.repo_path,
        )

    def backfill(
        self,
        view: str | BaseFeatureView | FeatureViewProjection,
        start: Moment,
        end: Moment,
        every: timedelta = timedelta(days=1),
        *,
        output: str | os.PathLike[str] | None = None,
        memory_limit: str | int | None = None,
        threads: int | None = None,
    ) -> Backfill:
        """Write an applied view's values as Parquet, in a partition `dt=<moment>` for each moment.

        A partition has a row for each key seen by its moment, with what a label at that time gets.
        Each is replaced in one step. After an interruption, the same call goes on where it stopped.

        Args:
            start: The first moment. A date is its midnight in UTC, so `dt=2026-01-15` knows nothing
                of that day.
            end: The last moment is not after this.
            output: The folder. By default `backfills/<view>`; relative to the repository.
        """
        if isinstance(view, str):
            view = FeatureViewProjection(view)
        elif isinstance(view, BaseFeatureView):
            view = view.projection
        elif not isinstance(view, FeatureViewProjection):
            raise ArgumentError(f"{view!r} is not a view. Give one view, or its name.")
        folder = self.repo_path / Path(output or Path("backfills", view.name_to_use())).expanduser()
        request = resources_json(memory_limit, threads) | {
            "view": view._to_json(),
            "start_us": epoch_microseconds(start),
            "end_us": epoch_microseconds(end),
            "every_us": microseconds(every, "every"),
            "folder": str(folder),
        }
        return Backfill(folder, **json.loads(call(self._core.backfill, request, {}, Transforms())))

    def create_saved_dataset(
        self,
        from_: RetrievalJob,
        name: str,
        storage: SavedDatasetFileStorage,
        tags: Mapping[str, str] | None = None,
        feature_service: FeatureService | None = None,
        allow_overwrite: bool = False,
    ) -> SavedDataset:
        """Write a job's result to `storage`, and record it under `name`."""
        dataset = {
            "name": name,
            "path": os.fspath(storage.path),
            "tags": dict(tags or {}),
            "feature_service": feature_service.name if feature_service else "",
        }
        with from_._running() as run:
            self._core.save_dataset(encode(dataset), run, bool(allow_overwrite))
        return self.get_saved_dataset(name)

    def _apply(
        self,
        objects: Declared | Iterable[Declared],
        deletions: list[tuple[str, str]],
        *,
        prune: bool = False,
        check_sources: bool = True,
        dry_run: bool = False,
    ) -> Revision:
        listed = [objects] if isinstance(objects, DECLARED_TYPES) else objects
        definitions: defaultdict[str, list[JsonObject]] = defaultdict(list)
        tables: dict[str, pa.Table] = {}
        for item in list_of(listed, DECLARED_TYPES, "What is applied"):
            if isinstance(item, DataSource) and not item.name:
                continue  # It takes its name from the view that brings it along.
            if isinstance(item, BaseFeatureView | DataSource):
                tables |= item._tables()
            if isinstance(item, BaseFeatureView):
                for brought in item._brings():
                    definitions[brought._KIND].append(brought._to_json())
            definitions[item._KIND].append(item._to_stored_json())
        request = {
            "definitions": definitions,
            "deletions": deletions,
            "prune": prune,
            "check_sources": check_sources,
            "dry_run": dry_run,
        }
        revision = call(self._core.apply, request, tables, Transforms())
        return Revision._from_json(json.loads(revision))


def _deletions(objects: Iterable[Declared] | None, partial: bool) -> list[tuple[str, str]]:
    listed = list_of(objects, DECLARED_TYPES, "objects_to_delete")
    if listed and partial:
        message = "objects_to_delete is ignored unless partial=False."
        warnings.warn(message, FeaturewellWarning, stacklevel=3)
        return []
    return [(item._KIND, item.name) for item in listed]

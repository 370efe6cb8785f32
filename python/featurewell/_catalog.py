"""The half of `FeatureStore` that reads the registry.

The cache arguments are Feast's. They change nothing here, because every read is fresh.
"""

import json
from collections.abc import Mapping
from pathlib import Path

from ._definition import Definition, JsonObject
from ._engine import core
from .data_source import DataSource
from .entity import Entity
from .feature_service import FeatureService
from .feature_view import FeatureView
from .project import Project
from .revision import Revision
from .saved_dataset import SavedDataset

Tags = Mapping[str, str] | None


class Catalog:
    def __init__(self, store: core.Store, repo_path: Path) -> None:
        self._core = store
        self.repo_path = repo_path

    @property
    def project(self) -> str:
        return self._core.project

    def refresh_registry(self) -> None:
        """Has nothing to do: no read of the registry is cached."""

    def revisions(self) -> list[Revision]:
        """Every change to the project's definitions, with who made it and when, oldest first."""
        return [Revision._from_json(item) for item in json.loads(self._core.revisions())]

    def get_entity(self, name: str, allow_registry_cache: bool = False) -> Entity:
        return Entity._from_json(self._get(Entity, name))

    def get_data_source(self, name: str) -> DataSource:
        return DataSource._from_json(self._get(DataSource, name))

    def get_feature_view(self, name: str, allow_registry_cache: bool = False) -> FeatureView:
        return FeatureView._from_json(self._get(FeatureView, name))

    def get_feature_service(self, name: str, allow_cache: bool = False) -> FeatureService:
        return FeatureService._from_json(self._get(FeatureService, name))

    def get_saved_dataset(self, name: str) -> SavedDataset:
        return SavedDataset(self._get(SavedDataset, name), self.repo_path)

    def list_projects(self, allow_cache: bool = False, tags: Tags = None) -> list[Project]:
        """Every project that shares this registry."""
        return [Project._from_json(item) for item in self._list(Project, tags)]

    def list_entities(self, allow_cache: bool = False, tags: Tags = None) -> list[Entity]:
        return [Entity._from_json(item) for item in self._list(Entity, tags)]

    def list_data_sources(self, allow_cache: bool = False, tags: Tags = None) -> list[DataSource]:
        return [DataSource._from_json(item) for item in self._list(DataSource, tags)]

    def list_feature_views(self, allow_cache: bool = False, tags: Tags = None) -> list[FeatureView]:
        return [FeatureView._from_json(item) for item in self._list(FeatureView, tags)]

    list_all_feature_views = list_feature_views

    def list_feature_services(self, tags: Tags = None) -> list[FeatureService]:
        return [FeatureService._from_json(item) for item in self._list(FeatureService, tags)]

    def list_saved_datasets(
        self, allow_cache: bool = False, tags: Tags = None
    ) -> list[SavedDataset]:
        return [SavedDataset(item, self.repo_path) for item in self._list(SavedDataset, tags)]

    def _get(self, kind: type[Definition], name: str) -> JsonObject:
        definition: JsonObject = json.loads(self._core.get(kind._KIND, name))
        return definition

    def _list(self, kind: type[Definition], tags: Tags = None) -> list[JsonObject]:
        found = self._core.projects() if kind is Project else self._core.list(kind._KIND)
        return [item for item in json.loads(found) if has_tags(item, tags)]


def has_tags(definition: JsonObject, tags: Tags) -> bool:
    own: dict[str, str] = definition.get("tags", {})
    return (tags or {}).items() <= own.items()

"""The part of `FeatureStore` that reads the registry.

The cache arguments are Feast's. They change nothing here, because every read is fresh.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypeVar

from ._definition import Definition, JsonObject
from ._engine import core
from .base_feature_view import BaseFeatureView
from .data_source import DataSource
from .entity import Entity
from .errors import FeatureViewNotFoundException
from .expression_view import ExpressionView
from .feature_service import FeatureService
from .feature_view import FeatureView
from .on_demand_feature_view import OnDemandFeatureView
from .pipeline import Pipeline
from .project import Project
from .revision import Revision
from .saved_dataset import SavedDataset
from .stream_feature_view import StreamFeatureView

Tags = Mapping[str, str] | None
View = TypeVar("View", bound=BaseFeatureView)


class Catalog:
    def __init__(self, store: core.Store, repo_path: Path) -> None:
        self._core = store
        self.repo_path = repo_path

    @property
    def project(self) -> str:
        return self._core.project

    def refresh_registry(self) -> None:
        """Has nothing to do: definitions are never cached for longer than a second."""

    def revisions(self) -> list[Revision]:
        """Every change to the project's definitions, with who made it and when, oldest first."""
        return [Revision._from_json(item) for item in json.loads(self._core.revisions())]

    def get_entity(self, name: str, allow_registry_cache: bool = False) -> Entity:
        return Entity._from_json(self._get(Entity, name))

    def get_data_source(self, name: str) -> DataSource:
        return DataSource._from_json(self._get(DataSource, name))

    def get_feature_view(self, name: str, allow_registry_cache: bool = False) -> FeatureView:
        return self._as_view(FeatureView, self._get_view(FeatureView, name))

    def get_stream_feature_view(
        self, name: str, allow_registry_cache: bool = False
    ) -> StreamFeatureView:
        return self._as_view(StreamFeatureView, self._get_view(StreamFeatureView, name))

    def get_on_demand_feature_view(
        self, name: str, allow_registry_cache: bool = False
    ) -> OnDemandFeatureView:
        return self._as_view(OnDemandFeatureView, self._get_view(OnDemandFeatureView, name))

    def get_expression_view(self, name: str) -> ExpressionView:
        return self._as_view(ExpressionView, self._get_view(ExpressionView, name))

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
        """The views with a source of their own, except, as in Feast, stream views."""
        return [v for v in self._views(FeatureView, tags) if not isinstance(v, StreamFeatureView)]

    def list_stream_feature_views(
        self, allow_cache: bool = False, tags: Tags = None
    ) -> list[StreamFeatureView]:
        return self._views(StreamFeatureView, tags)

    def list_on_demand_feature_views(
        self, allow_cache: bool = False, tags: Tags = None
    ) -> list[OnDemandFeatureView]:
        return self._views(OnDemandFeatureView, tags)

    def list_expression_views(self, tags: Tags = None) -> list[ExpressionView]:
        return self._views(ExpressionView, tags)

    def list_all_feature_views(
        self, allow_cache: bool = False, tags: Tags = None
    ) -> list[BaseFeatureView]:
        return self._views(BaseFeatureView, tags)

    def list_feature_services(self, tags: Tags = None) -> list[FeatureService]:
        return [FeatureService._from_json(item) for item in self._list(FeatureService, tags)]

    def list_pipelines(self, tags: Tags = None) -> list[Pipeline]:
        """Those that were declared. `jobs` also shows those that each view has by itself."""
        return [Pipeline._from_json(item) for item in self._list(Pipeline, tags)]

    def list_saved_datasets(
        self, allow_cache: bool = False, tags: Tags = None
    ) -> list[SavedDataset]:
        return [SavedDataset(item, self.repo_path) for item in self._list(SavedDataset, tags)]

    def _get(self, kind: type[Definition], name: str) -> JsonObject:
        definition: JsonObject = json.loads(self._core.get(kind._KIND, name))
        return definition

    def _get_view(self, kind: type[BaseFeatureView], name: str) -> JsonObject:
        view = self._get(kind, name)
        if not issubclass(actual := BaseFeatureView._class_of(view), kind):
            raise FeatureViewNotFoundException(
                f"{name!r} is no {kind.__name__}: it is a view of the class {actual.__name__}. "
                "Find it with list_all_feature_views()."
            )
        return view

    def _list_views(self, kind: type[BaseFeatureView], tags: Tags = None) -> list[JsonObject]:
        return [v for v in self._list(kind, tags) if issubclass(BaseFeatureView._class_of(v), kind)]

    def _views(self, kind: type[View], tags: Tags) -> list[View]:
        return [self._as_view(kind, view) for view in self._list_views(kind, tags)]

    def _list(self, kind: type[Definition], tags: Tags = None) -> list[JsonObject]:
        found = self._core.projects() if kind is Project else self._core.list(kind._KIND)
        return [item for item in json.loads(found) if has_tags(item, tags)]

    def _as_view(self, kind: type[View], stored: JsonObject) -> View:
        view = BaseFeatureView._from_json(stored)
        if isinstance(view, FeatureView) and stored.get("streamed"):
            view.source = self.get_data_source(stored["push_source"])
        assert isinstance(view, kind)
        return view


def has_tags(definition: JsonObject, tags: Tags) -> bool:
    own: dict[str, str] = definition.get("tags", {})
    return (tags or {}).items() <= own.items()

from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Literal

from . import types
from ._definition import Definition, JsonObject, list_of, microseconds, pick
from .data_source import DataSource
from .entity import Entity
from .errors import DefinitionError
from .feature_view_projection import FeatureViewProjection
from .field import Field


class FeatureView(Definition):
    """Features of some entities over time. A label gets its key's newest row that it can see.

    Args:
        entities: Their join keys identify a row. With none, rows match on time alone.
        schema: The features, and optionally the types of join keys. With no features, every column
            of the source that is not a key or a time is one.
        ttl: How old a row may be, inclusive. Zero or None is no limit.
        match: "asof" sees rows up to the label's time, "before" excludes that time, and "exact"
            takes only that time.
        on: More columns that must be equal in the label and the row, such as a request id.
    """

    _KIND = "feature_views"
    __iter__ = None

    def __init__(
        self,
        *,
        name: str,
        source: DataSource,
        schema: Sequence[Field] | None = None,
        entities: Sequence[Entity] | None = None,
        ttl: timedelta | None = timedelta(0),
        match: Literal["asof", "before", "exact"] = "asof",
        on: Sequence[str] | None = None,
        online: bool = True,
        offline: bool = False,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)
        if not isinstance(source, DataSource):
            raise DefinitionError(
                f"The source of the view {name!r} is a {type(source).__name__}. "
                "Wrap a path in FileSource(path=...), or a table in TableSource(...)."
            )
        self.source = source
        self._entities = list_of(entities, Entity, f"entities of the view {name!r}")
        self.entities = [entity.name for entity in self._entities]
        fields = list_of(schema, Field, f"schema of the view {name!r}")
        self.entity_columns = [_key_field(entity, fields) for entity in self._entities]
        self.features = [field for field in fields if field.name not in self.join_keys]
        self._inferred = {key.name for key in self.entity_columns if key.dtype == types.Invalid}
        self.ttl = ttl
        self.match = match
        self.on = list_of(on, str, f"on of the view {name!r}")
        self.online = online
        self.offline = offline

    @property
    def join_keys(self) -> list[str]:
        return [key.name for key in self.entity_columns]

    @property
    def schema(self) -> list[Field]:
        return self.entity_columns + self.features

    @property
    def batch_source(self) -> DataSource:
        return self.source

    @property
    def projection(self) -> FeatureViewProjection:
        """All of the view, under its own name."""
        return FeatureViewProjection(self.name, _view=self)

    def __getitem__(self, features: Sequence[str]) -> FeatureViewProjection:
        """Only these features, in this order."""
        return self.projection[features]

    def with_name(self, name: str) -> FeatureViewProjection:
        """The view under another name, which full feature names then start with."""
        return self.projection.with_name(name)

    def with_join_key_map(self, join_key_map: Mapping[str, str]) -> FeatureViewProjection:
        """The view, with each key of the map looked up by the label column that it maps to."""
        return self.projection.with_join_key_map(join_key_map)

    def _to_json(self) -> JsonObject:
        def fields_json(fields: list[Field]) -> list[JsonObject]:
            return [f._to_json() | {"inferred": f.name in self._inferred} for f in fields]

        return super()._to_json() | {
            "entities": self.entities,
            "keys": fields_json(self.entity_columns),
            "features": fields_json(self.features),
            "source": self.source._to_json() | {"name": self.source.name or f"{self.name}_source"},
            "ttl_us": microseconds(self.ttl, f"ttl of the view {self.name!r}"),
            "match": self.match,
            "on": self.on,
            "online": self.online,
            "offline": self.offline,
        }

    @staticmethod
    def _from_json(json: JsonObject) -> "FeatureView":
        keys, features = json.get("keys", []), json.get("features", [])
        view = FeatureView(
            source=DataSource._from_json(json["source"]),
            schema=[Field._from_json(feature) for feature in features],
            ttl=timedelta(microseconds=json.get("ttl_us", 0)),
            **pick(json, "match", "on", "online", "offline"),
        )
        view.entities = json.get("entities", [])
        view.entity_columns = [Field._from_json(key) for key in keys]
        view._inferred = {field["name"] for field in keys + features if field.get("inferred")}
        return view


def _key_field(entity: Entity, schema: list[Field]) -> Field:
    declared = entity._dtype
    field = next((field for field in schema if field.name == entity.join_key), None)
    if field and declared and field.dtype.to_value_type() != entity.value_type:
        raise DefinitionError(
            f"The key {field.name!r} is {field.dtype} in the view's schema but {declared} in the "
            f"entity {entity.name!r}. Make them agree."
        )
    return field or Field(name=entity.join_key, dtype=declared or types.Invalid)

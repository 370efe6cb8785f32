"""What every kind of view shares."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar

from . import types
from ._definition import Definition, JsonObject, list_of
from .entity import Entity
from .errors import DefinitionError
from .feature_view_projection import FeatureViewProjection
from .field import Field
from .transformation import Transformation

if TYPE_CHECKING:
    import pyarrow as pa


class BaseFeatureView(Definition):
    """Named features. Views of all kinds share one set of names.

    Attributes:
        features: Those that the schema declares or, in a view read from the registry, all of them.
    """

    _KIND = "feature_views"
    _VIEW_KIND: ClassVar[str]
    _CLASSES: ClassVar[dict[str, type["BaseFeatureView"]]] = {}
    __iter__ = None

    def __init_subclass__(cls) -> None:
        if "_VIEW_KIND" in vars(cls):
            cls._CLASSES[cls._VIEW_KIND] = cls

    def _declare(self, entities: Sequence[Entity] | None, schema: Sequence[Field] | None) -> None:
        self._entities = list_of(entities, Entity, f"entities of the view {self.name!r}")
        self.entities = [entity.name for entity in self._entities]
        fields = list_of(schema, Field, f"schema of the view {self.name!r}")
        self.entity_columns = [_key_field(entity, fields) for entity in self._entities]
        self.features = [field for field in fields if field.name not in self.join_keys]
        self._inferred = {key.name for key in self.entity_columns if key.dtype == types.Invalid}
        self._transformation: Transformation | None = None
        self._derived: dict[str, str] = {}

    def _derive(self, expressions: Mapping[str, str] | None, option: str) -> None:
        self._derived = dict(expressions) if isinstance(expressions, Mapping) else {}
        are_texts = all(isinstance(text, str) for pair in self._derived.items() for text in pair)
        if not are_texts or (expressions and not self._derived):
            raise DefinitionError(
                f"{option} of the view {self.name!r} must map names to SQL expressions, as in "
                "{'ctr': 'clicks / views'}."
            )

    @property
    def join_keys(self) -> list[str]:
        return [key.name for key in self.entity_columns]

    @property
    def schema(self) -> list[Field]:
        return self.entity_columns + self.features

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
        """The view, with each key of the map looked up by what it maps to: a label column, which
        may hold lists of keys, or another view's feature, as ``"items:category"``."""
        return self.projection.with_join_key_map(join_key_map)

    def _inputs(self) -> list[FeatureViewProjection]:
        return []

    def _tables(self) -> dict[str, "pa.Table"]:
        return {}

    def _brings(self) -> Iterator[Definition]:
        """What is applied along with the view, besides what its JSON holds."""
        yield from self._entities

    def _to_json(self) -> JsonObject:
        def fields_json(fields: list[Field]) -> list[JsonObject]:
            return [f._to_json() | {"inferred": f.name in self._inferred} for f in fields]

        return super()._to_json() | {
            "kind": self._VIEW_KIND,
            "entities": self.entities,
            "keys": fields_json(self.entity_columns),
            "features": fields_json(self.features),
            "derived": [{"name": name, "expression": text} for name, text in self._derived.items()],
            "transform": self._transformation._to_json() if self._transformation else {},
        }

    def _to_stored_json(self) -> JsonObject:
        json = self._to_json()
        if self._transformation:
            json["transform"] |= self._transformation._pickled(self.name)
        return json

    @classmethod
    def _arguments_from(cls, json: JsonObject) -> JsonObject:
        """The arguments that make the view again, apart from what `_from_json` then sets."""
        raise NotImplementedError

    @staticmethod
    def _class_of(json: JsonObject) -> type["BaseFeatureView"]:
        return BaseFeatureView._CLASSES[json.get("kind", "plain")]

    @staticmethod
    def _from_json(json: JsonObject) -> "BaseFeatureView":
        kind = BaseFeatureView._class_of(json)
        view = kind(**kind._arguments_from(json))
        keys, features = json.get("keys", []), json.get("features", [])
        view.entities = json.get("entities", [])
        view.entity_columns = [Field._from_json(key) for key in keys]
        view.features = [Field._from_json(feature) for feature in features]
        view._inferred = {field["name"] for field in keys + features if field.get("inferred")}
        view._derived = {item["name"]: item["expression"] for item in json.get("derived", [])}
        if "transform" in json:
            view._transformation = Transformation._from_json(json["transform"])
        return view


def as_projections(items: Sequence[object]) -> list[FeatureViewProjection]:
    """The views and projections among `items`."""
    kinds = (BaseFeatureView, FeatureViewProjection)
    views = [item for item in items if isinstance(item, kinds)]
    return [item.projection if isinstance(item, BaseFeatureView) else item for item in views]


def _key_field(entity: Entity, schema: list[Field]) -> Field:
    declared = entity._dtype
    field = next((field for field in schema if field.name == entity.join_key), None)
    if field and declared and field.dtype.to_value_type() != entity.value_type:
        raise DefinitionError(
            f"The key {field.name!r} is {field.dtype} in the view's schema but {declared} in the "
            f"entity {entity.name!r}. Make them agree."
        )
    return field or Field(name=entity.join_key, dtype=declared or types.Invalid)

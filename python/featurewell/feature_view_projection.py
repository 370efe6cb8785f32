from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from ._definition import JsonObject, list_of
from .errors import DefinitionError

if TYPE_CHECKING:
    from .base_feature_view import BaseFeatureView


@dataclass(frozen=True)
class FeatureViewProjection:
    """One use of a view: ``users[["age"]].with_name("buyer").with_join_key_map({"id": "b"})``."""

    name: str
    name_alias: str | None = None
    feature_names: tuple[str, ...] = ()
    join_key_map: Mapping[str, str] = field(default_factory=dict)
    _view: "BaseFeatureView | None" = field(default=None, compare=False, repr=False)

    # Without this, Python would try to iterate by calling __getitem__ with numbers.
    __iter__ = None

    def __getitem__(self, features: Sequence[str]) -> "FeatureViewProjection":
        """Only these features, in this order."""
        names = list_of(features, str, f"The selection from {self.name!r}")
        if not names:
            raise DefinitionError(f"The selection from {self.name!r} is empty. Name a feature.")
        return replace(self, feature_names=tuple(names))

    def with_name(self, name: str) -> "FeatureViewProjection":
        """The same under another name, which full feature names then start with."""
        return replace(self, name_alias=name)

    def with_join_key_map(self, join_key_map: Mapping[str, str]) -> "FeatureViewProjection":
        """The same, with each key of the map looked up by the column or feature it maps to."""
        return replace(self, join_key_map=dict(join_key_map))

    def name_to_use(self) -> str:
        return self.name_alias or self.name

    def _to_json(self) -> JsonObject:
        return {
            "view": self.name,
            "alias": self.name_alias or "",
            "features": list(self.feature_names),
            "join_key_map": dict(self.join_key_map),
        }

    @staticmethod
    def _from_json(json: JsonObject) -> "FeatureViewProjection":
        features = tuple(json.get("features", ()))
        return FeatureViewProjection(
            json["view"], json.get("alias"), features, json.get("join_key_map", {})
        )

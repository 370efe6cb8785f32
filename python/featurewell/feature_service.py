import json
from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from ._definition import Definition, JsonObject, list_of, pick
from .base_feature_view import BaseFeatureView, as_projections
from .errors import DefinitionError
from .feature_view_projection import FeatureViewProjection


class FeatureService(Definition):
    """The features that one model uses, in order: whole views, or projections of them.

    Args:
        defaults: What to give in place of null, as ``{"activity:ctr": 0.02}``. They come last, so
            an expression that uses the feature still sees the null.
    """

    _KIND = "feature_services"

    def __init__(
        self,
        *,
        name: str,
        features: Sequence[BaseFeatureView | FeatureViewProjection],
        defaults: Mapping[str, Any] | None = None,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)
        kinds = (BaseFeatureView, FeatureViewProjection)
        self.feature_view_projections = as_projections(
            list_of(features, kinds, f"features of the service {name!r}")
        )
        self.defaults = dict(defaults or {})
        self._identified: tuple[list[FeatureViewProjection], dict[str, Any], str] = ([], {}, "")

    def _identity(self) -> str:
        """Stands for its features and defaults. It is asked for on every online read."""
        projections, defaults, identity = self._identified
        if not identity or (projections, defaults) != (
            self.feature_view_projections,
            self.defaults,
        ):
            identity = json.dumps(self._to_json())
            self._identified = (list(self.feature_view_projections), dict(self.defaults), identity)
        return identity

    def _defaults_json(self) -> dict[str, str]:
        return {key: _encode(value, key) for key, value in self.defaults.items()}

    def _to_json(self) -> JsonObject:
        projections = [projection._to_json() for projection in self.feature_view_projections]
        return super()._to_json() | {"projections": projections, "defaults": self._defaults_json()}

    @staticmethod
    def _from_json(stored: JsonObject) -> "FeatureService":
        projections = [FeatureViewProjection._from_json(item) for item in stored["projections"]]
        defaults = {key: json.loads(text) for key, text in stored.get("defaults", {}).items()}
        return FeatureService(features=projections, defaults=defaults, **pick(stored))


def _encode(value: object, reference: str) -> str:
    def plain(item: Any) -> Any:
        if isinstance(item, date):
            return item.isoformat()
        if hasattr(item, "tolist"):  # NumPy's numbers and arrays.
            return item.tolist()
        raise DefinitionError(
            f"The default for {reference!r} is {value!r}. Give a number, text, time, list or dict."
        )

    return json.dumps(value, default=plain)

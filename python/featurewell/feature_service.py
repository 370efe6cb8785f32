from collections.abc import Mapping, Sequence

from ._definition import Definition, JsonObject, list_of, pick
from .feature_view import FeatureView
from .feature_view_projection import FeatureViewProjection


class FeatureService(Definition):
    """The features that one model uses, in order: whole views, or projections of them."""

    _KIND = "feature_services"

    def __init__(
        self,
        *,
        name: str,
        features: Sequence[FeatureView | FeatureViewProjection],
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)
        kinds = (FeatureView, FeatureViewProjection)
        self.feature_view_projections = [
            item.projection if isinstance(item, FeatureView) else item
            for item in list_of(features, kinds, f"features of the service {name!r}")
        ]

    def _to_json(self) -> JsonObject:
        projections = [projection._to_json() for projection in self.feature_view_projections]
        return super()._to_json() | {"projections": projections}

    @staticmethod
    def _from_json(json: JsonObject) -> "FeatureService":
        projections = [FeatureViewProjection._from_json(item) for item in json["projections"]]
        return FeatureService(features=projections, **pick(json))

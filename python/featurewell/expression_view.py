"""Views that are computed from other views and from the request."""

from collections.abc import Mapping, Sequence

from ._definition import JsonObject, list_of, pick
from .base_feature_view import BaseFeatureView, as_projections
from .data_source import DataSource, RequestSource
from .feature_view_projection import FeatureViewProjection
from .field import Field

Input = BaseFeatureView | FeatureViewProjection | RequestSource


class ComputedView(BaseFeatureView):
    """A view with no source of its own, computed for each label row."""

    def _take(self, sources: Sequence[Input] | None) -> None:
        kinds = (BaseFeatureView, FeatureViewProjection, RequestSource)
        self.sources = list_of(sources, kinds, f"sources of the view {self.name!r}")

    def _inputs(self) -> list[FeatureViewProjection]:
        return as_projections(self.sources)

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {
            "inputs": [projection._to_json() for projection in self._inputs()],
            "requests": [s._to_json() for s in self.sources if isinstance(s, RequestSource)],
        }

    @classmethod
    def _arguments_from(cls, json: JsonObject) -> JsonObject:
        inputs = map(FeatureViewProjection._from_json, json.get("inputs", []))
        requests = map(DataSource._from_json, json.get("requests", []))
        return pick(json) | {"sources": [*inputs, *requests]}


class ExpressionView(ComputedView):
    """Features that SQL expressions make of other views' features and of request columns.

    Example:
        ``ExpressionView(name="deal", sources=[items, request], features={"total": "price * n"})``

    Args:
        sources: Views, projections of them and request sources. An expression names their columns
            bare or as ``view.column``, and may also use their keys and this view's other features.
        features: From each feature's name to its expression.
        schema: Types to convert some of the features to. The rest keep their expression's.
    """

    _VIEW_KIND = "expression"

    def __init__(
        self,
        *,
        name: str,
        sources: Sequence[Input],
        features: Mapping[str, str],
        schema: Sequence[Field] | None = None,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)
        self._take(sources)
        self._declare(None, schema)
        self._derive(features, "features")

    @property
    def expressions(self) -> dict[str, str]:
        return self._derived

    @classmethod
    def _arguments_from(cls, json: JsonObject) -> JsonObject:
        return super()._arguments_from(json) | {"features": {}}

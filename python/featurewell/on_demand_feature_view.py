"""Feast's view of a Python function. An `ExpressionView` is many times faster."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ._definition import JsonObject
from .entity import Entity
from .errors import DefinitionError
from .expression_view import ComputedView, Input
from .field import Field
from .transformation import Function, Transformation


class OnDemandFeatureView(ComputedView):
    """Features that a Python function makes of other views' features and of request columns.

    The function gets the rows a chunk at a time, so each result must depend on its own row alone.

    Args:
        sources: Views, projections of them and request sources. The function sees their keys, and
            each column as `column` and as `view__column`.
        schema: The features that it returns. Other columns are dropped.
        mode: "pandas" maps a DataFrame to a DataFrame, and "python" a dict of lists to another.
        singleton: With "python", it maps one row's dict to another.
        udf_string: The function's text, for the registry; by default its source code.
        entities: With `write_to_online_store`, recorded as in Feast.
    """

    _VIEW_KIND = "on_demand"

    def __init__(
        self,
        *,
        name: str,
        schema: Sequence[Field],
        sources: Sequence[Input] | None = None,
        udf: Function,
        udf_string: str | None = "",
        mode: str = "pandas",
        singleton: bool = False,
        entities: Sequence[Entity] | None = None,
        write_to_online_store: bool = False,
        aggregations: object = None,
        input_schema: object = None,
        explode: bool = False,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)
        if aggregations or input_schema or explode:
            raise DefinitionError(
                f"The on-demand view {name!r} gives one row for each label, so it takes no "
                "aggregations, input_schema or explode. Put aggregations on a FeatureView, and "
                "change the number of rows in a BatchFeatureView."
            )
        self._take(sources)
        self._declare(entities, schema)
        self.mode = mode
        self.singleton = singleton
        self.write_to_online_store = write_to_online_store
        self._transformation = Transformation.of(
            udf, mode, udf_string, view=name, singleton=singleton
        )

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {"online": self.write_to_online_store}

    @classmethod
    def _arguments_from(cls, json: JsonObject) -> JsonObject:
        stored = Transformation._from_json(json["transform"])
        return super()._arguments_from(json) | {
            "schema": [],
            "udf": stored,
            "udf_string": stored.text,
            "mode": stored.mode,
            "singleton": stored.singleton,
            "write_to_online_store": json.get("online", True),
        }


def on_demand_feature_view(
    *, name: str | None = None, **options: Any
) -> Callable[[Function], OnDemandFeatureView]:
    """Make an `OnDemandFeatureView` of the decorated function, named after it."""
    return lambda udf: OnDemandFeatureView(name=name or udf.__name__, udf=udf, **options)

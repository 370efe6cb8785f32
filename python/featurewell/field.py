from collections.abc import Mapping

from . import types
from ._definition import Definition, JsonObject, pick

_VECTOR_OPTIONS = ("vector_index", "vector_length", "vector_search_metric")


class Field(Definition):
    """A column of a view: a feature, or the type of a join key."""

    def __init__(
        self,
        *,
        name: str,
        dtype: types.FeastType,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        vector_index: bool = False,
        vector_length: int = 0,
        vector_search_metric: str | None = None,
    ) -> None:
        super().__init__(name, description, tags)
        self.dtype = types._checked(dtype)
        self.vector_index = vector_index
        self.vector_length = vector_length
        self.vector_search_metric = vector_search_metric

    def _to_json(self) -> JsonObject:
        options = {key: getattr(self, key) for key in _VECTOR_OPTIONS if getattr(self, key)}
        return super()._to_json() | {"dtype": self.dtype._to_json()} | options

    @staticmethod
    def _from_json(json: JsonObject) -> "Field":
        dtype = types._from_json(json.get("dtype", "Invalid"))
        return Field(dtype=dtype, **pick(json, *_VECTOR_OPTIONS))

from collections.abc import Mapping, Sequence

from . import types
from ._definition import Definition, JsonObject, list_of, pick
from .errors import DefinitionError
from .value_type import ValueType


class Entity(Definition):
    """A kind of thing that features describe, such as a user.

    Args:
        join_keys: The one column that identifies it; by default, its name. For a key of several
            columns, give the view several entities.
        value_type: The key's type. Left out, it is whatever each source stores.
    """

    _KIND = "entities"

    def __init__(
        self,
        *,
        name: str,
        join_keys: Sequence[str] | None = None,
        value_type: ValueType | None = None,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name, description, tags, owner)
        keys = list_of(join_keys, str, f"join_keys of the entity {name!r}")
        if len(keys) > 1:
            raise DefinitionError(
                f"The entity {name!r} has several join keys: {keys}. "
                "Make an entity for each, and give the view all of them."
            )
        self.join_key = keys[0] if keys else name
        self.value_type = value_type or ValueType.UNKNOWN

    @property
    def _dtype(self) -> types.FeastType | None:
        is_declared = self.value_type != ValueType.UNKNOWN
        return types.from_value_type(self.value_type) if is_declared else None

    def _to_json(self) -> JsonObject:
        dtype = self._dtype._to_json() if self._dtype else ""
        return super()._to_json() | {"join_key": self.join_key, "dtype": dtype}

    @staticmethod
    def _from_json(json: JsonObject) -> "Entity":
        value_type = types._from_json(json.get("dtype", "Invalid")).to_value_type()
        return Entity(join_keys=[json["join_key"]], value_type=value_type, **pick(json))

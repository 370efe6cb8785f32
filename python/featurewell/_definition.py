"""What all definitions share: a name, and the JSON in which the engine takes and gives them."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any, ClassVar, TypeVar

from .errors import DefinitionError

JsonObject = dict[str, Any]
T = TypeVar("T")

_LONGEST_US = 2**63 - 1


class Definition:
    """Something named. Two are equal when they say the same."""

    _KIND: ClassVar[str]

    def __init__(
        self, name: str, description: str, tags: Mapping[str, str] | None, owner: str = ""
    ) -> None:
        self.name = name
        self.description = description or ""
        self.tags = dict(tags or {})
        self.owner = owner or ""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and self._to_json() == other._to_json()

    def __hash__(self) -> int:
        return hash((type(self), self.name))

    def __repr__(self) -> str:
        given = (f"{key}={value!r}" for key, value in vars(self).items() if value and key[0] != "_")
        return f"{type(self).__name__}({', '.join(given)})"

    def _to_json(self) -> JsonObject:
        return {
            "name": self.name,
            "description": self.description,
            "tags": self.tags,
            "owner": self.owner,
        }

    def _to_stored_json(self) -> JsonObject:
        """With what only the registry needs."""
        return self._to_json()


def pick(json: JsonObject, *keys: str) -> JsonObject:
    """The arguments that every definition takes, and `keys`, as far as `json` has them."""
    return {
        key: json[key] for key in ("name", "description", "tags", "owner", *keys) if key in json
    }


def list_of(items: Iterable[T] | None, kind: type | tuple[type, ...], what: str) -> list[T]:
    """`items` as a list, refusing a lone string, which would be taken letter by letter."""
    kinds = " or ".join(k.__name__ for k in (kind if isinstance(kind, tuple) else (kind,)))
    if items is not None and (isinstance(items, str) or not isinstance(items, Iterable)):
        raise DefinitionError(f"{what} must be a list of {kinds}. Put {items!r} in brackets.")
    listed = list(items or ())
    for item in listed:
        if not isinstance(item, kind):
            raise DefinitionError(f"{what} must be a list of {kinds}, but it has {item!r}.")
    return listed


def settings_json(settings: Mapping[str, object] | None) -> dict[str, str]:
    """A client's settings, all as text."""
    return {
        key: str(value).lower() if isinstance(value, bool) else str(value)
        for key, value in (settings or {}).items()
        if value is not None
    }


def microseconds(duration: timedelta | None, what: str) -> int:
    if duration is None:
        return 0
    if not isinstance(duration, timedelta):
        raise DefinitionError(
            f"{what} is {duration!r}. Give a timedelta, such as timedelta(days=7)."
        )
    return max(-_LONGEST_US, min(duration // timedelta(microseconds=1), _LONGEST_US))

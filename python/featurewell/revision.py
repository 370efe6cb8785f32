"""Changes to a project's definitions."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal

from ._definition import JsonObject

EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_SIGNS = {"create": "+", "update": "~", "delete": "-"}


@dataclass(frozen=True)
class Change:
    """One definition created, updated or deleted. An update's details say what differs."""

    action: Literal["create", "update", "delete"]
    kind: str
    name: str
    details: list[str]

    def __str__(self) -> str:
        heading = f"{_SIGNS[self.action]} {self.action} {self.kind} {self.name}"
        return "\n    ".join([heading, *self.details])


@dataclass(frozen=True)
class Revision:
    """What one `apply` changed. A plan, or an `apply` that changed nothing, has the number zero."""

    number: int
    author: str
    time: datetime | None
    changes: list[Change]

    def __str__(self) -> str:
        return "\n".join(map(str, self.changes)) or "No changes."

    @staticmethod
    def _from_json(json: JsonObject) -> "Revision":
        time = EPOCH + timedelta(microseconds=json["time_us"]) if json["number"] else None
        changes = [Change(**change) for change in json["changes"]]
        return Revision(json["number"], json["author"], time, changes)

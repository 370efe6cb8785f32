"""What publishing and other online changes leave behind."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from ._definition import JsonObject
from .revision import EPOCH

if TYPE_CHECKING:
    import pyarrow as pa


def moment(microseconds: int) -> datetime:
    return EPOCH + timedelta(microseconds=microseconds)


@dataclass(frozen=True)
class Version:
    """One published version of a view.

    Attributes:
        rows: How many rows it stores or, for a view of windows alone, how many events it counts.
        as_of: It has the source's rows that were visible by then.
    """

    view: str
    number: int
    rows: int
    bytes: int
    as_of: datetime
    published: datetime
    active: bool

    @staticmethod
    def _from_json(json: JsonObject) -> "Version":
        as_of, published = moment(json.pop("as_of_us")), moment(json.pop("published_us"))
        return Version(as_of=as_of, published=published, **json)


class Versions(dict[str, Version]):
    """The versions that a service's views switched to together, by view."""

    def __init__(self, versions: Iterable[Version]) -> None:
        super().__init__((version.view, version) for version in versions)

    @property
    def number(self) -> int:
        """The highest of their numbers. Each view counts its own versions."""
        return max((version.number for version in self.values()), default=0)

    @property
    def rows(self) -> int:
        return sum(version.rows for version in self.values())


@dataclass(frozen=True)
class Run:
    """One operation that changed, or tried to change, what is served.

    Attributes:
        state: "running", "succeeded", "failed" or, if its process has gone, "killed".
    """

    number: int
    operation: str
    subject: str
    state: str
    started: datetime
    seconds: float
    author: str
    process: str
    plan: list[str]
    counts: dict[str, int]
    warnings: list[str]
    error: str

    @staticmethod
    def _from_json(json: JsonObject) -> "Run":
        return Run(started=moment(json.pop("started_us")), **json)


@dataclass(frozen=True)
class HotIds:
    """One list of the ids that readers of an entity keep in memory."""

    entity: str
    number: int
    published: datetime
    ids: "pa.ChunkedArray"

"""What stream workers are doing, and what they have done."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

import pyarrow as pa

from ._definition import JsonObject
from .version import moment


@dataclass(frozen=True)
class Partition:
    name: str
    lag: int | None
    watermark: datetime | None


@dataclass(frozen=True)
class JobSource:
    """Its lag counts the messages that are not archived yet. `dead_letters` await a replay."""

    name: str
    kind: Literal["batch", "push", "kafka"]
    lag: int | None
    watermark: datetime | None
    dead_letters: int
    partitions: list[Partition]
    problem: str


@dataclass(frozen=True)
class JobPipeline:
    """Its lag counts the messages that its sink does not have yet, as of a second ago."""

    view: str
    sink: str
    source: str
    state: Literal["on", "off", "failing"]
    lag: int | None
    problem: str


@dataclass(frozen=True)
class Worker:
    process: str
    source: str
    partitions: list[str]
    seen: datetime


@dataclass(frozen=True)
class JobEvent:
    time: datetime
    process: str
    event: str
    detail: str


@dataclass(frozen=True)
class Job:
    """Pipelines that run together. A lag is None if there is no stream, or no broker answers."""

    name: str
    sources: list[JobSource]
    pipelines: list[JobPipeline]
    workers: list[Worker]
    history: list[JobEvent]

    @property
    def lag(self) -> int | None:
        """Of the pipeline that is furthest behind, among those that are not off."""
        live = {source.name: source.lag for source in self.sources if source.kind != "batch"}
        if not live or None in live.values():
            return None
        return max((each.lag or 0 for each in self.pipelines if each.state != "off"), default=0)

    @staticmethod
    def _from_json(json: JsonObject) -> "Job":
        sources = []
        for source in map(_timed, json["sources"]):
            source["partitions"] = [Partition(**_timed(each)) for each in source["partitions"]]
            sources.append(JobSource(**source))
        return Job(
            json["name"],
            sources,
            [JobPipeline(**each) for each in json["pipelines"]],
            [Worker(**_timed(each)) for each in json["workers"]],
            [JobEvent(**_timed(each)) for each in json["history"]],
        )


@dataclass(frozen=True)
class StreamReport:
    """What became of the messages that one call read.

    Attributes:
        repeats: Archived events that a view's published batch had already.
        dead_letters: How many there were for each reason. `examples` has the first of each.
        letters_in: The folders and topics that have them.
    """

    messages: int
    archived: int
    repeats: int
    dead_letters: dict[str, int]
    examples: dict[str, str]
    letters_in: list[str]

    def __str__(self) -> str:
        lines = [f"Read {self.messages:,} messages and took {self.archived:,} events."]
        if self.repeats:
            lines.append(f"A published batch had {self.repeats:,} of them already.")
        if self.dead_letters:
            lines.append(f"Dead letters, in {' and '.join(self.letters_in)}:")
        lines += [
            f"  {n:,} {why}, such as: {self.examples[why]}" for why, n in self.dead_letters.items()
        ]
        return "\n".join(lines)


@dataclass(frozen=True)
class DryRun:
    """What a sample of messages gives by itself, with no history.

    Attributes:
        features: For each view, its keys in the sample and their features at `as_of`, which is
            just after the newest event.
    """

    messages: int
    as_of: datetime
    features: dict[str, pa.Table]
    dead_letters: list[dict[str, str]]


def _timed(json: JsonObject) -> JsonObject:
    return {
        key.removesuffix("_us"): moment(value)
        if key.endswith("_us") and value is not None
        else value
        for key, value in json.items()
    }

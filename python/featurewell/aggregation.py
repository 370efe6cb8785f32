"""Features computed from a window of each key's events."""

import math
from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from datetime import timedelta
from numbers import Integral, Real

from ._definition import JsonObject, microseconds
from .errors import DefinitionError

_DURATIONS = ("time_window", "slide_interval", "precision", "session_gap", "half_life")


@dataclass
class Aggregation:
    """One function over the events before each label's time. An event at that time is not covered.

    Example:
        ``Aggregation(name="clicks_7d", function="count", where="kind = 'click'",
        time_window=timedelta(days=7))``

    Attributes:
        column: A column or an SQL expression. Events where it is null are skipped. Only `count` and
            `time_since_last` do without one.
        function: Such as "count", "sum", "avg", "max", "last_k" or "percentile".
        time_window: How far back to look, inclusive. With none, every earlier event counts.
        slide_interval: End the window at a multiple of this since the epoch.
        name: By default as in Feast, like `sum_amount_3600s`.
        where: An SQL condition on the events.
        by: A column or expression; the feature is then a map from its values to results.
        precision: Round the window's start down to a multiple of this.
        session_gap: Instead of `time_window`: the key's last run of events with gaps under this.
        k: How many values `first_k`, `last_k`, `top_k` and `most_frequent_k` give.
        q: For percentiles, a share from 0 to 1, or a list of them.
        edges: For `histogram`, the ascending bounds between its bins.
        half_life: For `decayed_sum`.
    """

    column: str | None = ""
    function: str | None = ""
    time_window: timedelta | None = None
    slide_interval: timedelta | None = None
    name: str | None = None
    _: KW_ONLY
    where: str | None = None
    by: str | None = None
    precision: timedelta | None = None
    session_gap: timedelta | None = None
    k: int | None = None
    q: float | Iterable[float] | None = None
    edges: Iterable[float] | None = None
    half_life: timedelta | None = None

    def __post_init__(self) -> None:
        if self.q is not None:
            is_list = isinstance(self.q, Iterable)
            shares = self._numbers(self.q if is_list else [self.q], "q")
            self.q = shares if is_list else shares[0]
        if self.edges is not None:
            self.edges = self._numbers(self.edges, "edges")
        if self.k is not None and not (isinstance(self.k, Integral) and abs(self.k) < 2**63):
            raise DefinitionError(f"k of {self._title} is {self.k!r}. Give a count.")
        for option in _DURATIONS:
            duration = getattr(self, option)
            if duration is not None and microseconds(duration, f"{option} of {self._title}") <= 0:
                raise DefinitionError(
                    f"{option} of {self._title} is {duration}. Give a positive duration, or None."
                )

    def resolved_name(self, time_window: timedelta | None = None) -> str:
        """The name of the feature."""
        window = time_window or self.time_window
        seconds = f"{window.total_seconds():f}".rstrip("0").rstrip(".") + "s" if window else ""
        return self.name or "_".join(filter(None, (self.function, self.column, seconds)))

    @property
    def _title(self) -> str:
        return f"the aggregation {self.name or self.function!r}"

    def _numbers(self, values: object, option: str) -> list[float]:
        listed = list(values) if isinstance(values, Iterable) else [None]
        numbers = [float(value) for value in listed if isinstance(value, Real)]
        if len(numbers) < len(listed) or not all(map(math.isfinite, numbers)):
            raise DefinitionError(f"{option} of {self._title} is {values!r}. Give finite numbers.")
        return numbers

    def _to_json(self) -> JsonObject:
        texts = {key: getattr(self, key) or "" for key in ("function", "column", "where", "by")}
        durations = {f"{key}_us": microseconds(getattr(self, key), key) for key in _DURATIONS}
        is_list = isinstance(self.q, list)
        return (
            texts
            | durations
            | {
                "name": self.resolved_name(),
                "k": int(self.k or 0),
                "q": self.q if is_list else [] if self.q is None else [self.q],
                "q_is_list": is_list,
                "edges": self.edges or [],
            }
        )

    @staticmethod
    def _from_json(json: JsonObject) -> "Aggregation":
        options = {key: value for key, value in json.items() if key != "q_is_list"}
        for key in _DURATIONS:
            if f"{key}_us" in options:
                options[key] = timedelta(microseconds=options.pop(f"{key}_us"))
        if "q" in options and not json.get("q_is_list"):
            (options["q"],) = options["q"]
        return Aggregation(**options)

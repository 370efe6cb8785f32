"""The window rules and functions, stated as plainly as they can be. Times are whole nanoseconds."""

import math
from collections import Counter
from dataclasses import dataclass
from datetime import timedelta
from fractions import Fraction


@dataclass(frozen=True)
class Event:
    key: tuple
    time: int | None
    created: int | None
    available: int | None
    id: int | str | None
    columns: dict


def nanos(duration):
    return duration // timedelta(microseconds=1) * 1_000 if duration else 0


def nulls_first(value):
    return (value is not None, value or 0 if not isinstance(value, str) else value)


def visible_events(history, key, t, rules):
    """In their order, each once."""

    def arrival(event):
        times = [event.available, event.created if rules.filter_by_created else None]
        known = [time for time in times if time is not None and rules.strict_pit]
        return max(known, default=-math.inf)

    if t is None or None in key:
        return []
    delay = rules.delay if rules.strict_pit else 0
    events = [(i, e) for i, e in enumerate(history) if e.key == key and e.time is not None]
    events = [(i, e) for i, e in events if e.time < t and max(e.time + delay, arrival(e)) <= t]
    first_copies = {}
    for i, event in sorted(events, key=lambda e: (arrival(e[1]), nulls_first(e[1].created), e[0])):
        identity = ("row", i) if event.id is None else ("id", event.time, event.id)
        first_copies.setdefault(identity, (i, event))
    in_order = sorted(
        first_copies.values(),
        key=lambda e: (e[1].time, nulls_first(e[1].created), nulls_first(e[1].id), e[0]),
    )
    return [event for _, event in in_order]


def covered(events, t, aggregation):
    length, gap = nanos(aggregation.time_window), nanos(aggregation.session_gap)
    if gap:
        if not events or t - events[-1].time > gap:
            return []
        first = len(events) - 1
        while first > 0 and events[first].time - events[first - 1].time < gap:
            first -= 1
        return events[first:]
    if not length:
        return events
    slide, precision = nanos(aggregation.slide_interval) or 1, nanos(aggregation.precision) or 1
    end = t // slide * slide
    return [e for e in events if (end - length) // precision * precision <= e.time < end]


def ranked(value):
    """NaN equals itself and is the greatest."""
    return (1, 0) if value != value else (0, value)


def total(values):
    if all(isinstance(value, int) for value in values):
        return sum(values)
    return math.fsum(values) if all(map(math.isfinite, values)) else sum(values)


def variance(values):
    if len(values) < 2:
        return None
    if not all(map(math.isfinite, values)):
        return math.nan
    exact = list(map(Fraction, values))
    mean = sum(exact) / len(exact)
    return float(sum((value - mean) ** 2 for value in exact) / (len(exact) - 1))


def percentile(values, q):
    if any(value != value for value in values):
        return math.nan
    values, place = sorted(values), q * (len(values) - 1)
    low, high = values[math.floor(place)], values[math.ceil(place)]
    return float(low) if low == high else low * (1 - place % 1) + high * (place % 1)


def most_frequent(values, k):
    counts = Counter(map(ranked, values))
    best = sorted(counts, key=lambda rank: (-counts[rank], rank))[:k]
    return [math.nan if is_nan else value for is_nan, value in best]


def apply(aggregation, times, values, t):
    name, k, q = aggregation.function.removeprefix("approx_"), aggregation.k, aggregation.q
    match name:
        case "count":
            return len(values)
        case "count_distinct":
            return len(set(map(ranked, values)))
        case "first_k":
            return values[:k]
        case "last_k":
            return values[::-1][:k]
        case "top_k":
            return sorted(values, key=ranked, reverse=True)[:k]
        case "most_frequent_k":
            return most_frequent(values, k)
        case "histogram":
            bins = [sum(edge <= v for edge in aggregation.edges) for v in values if v == v]
            return [bins.count(i) for i in range(len(aggregation.edges) + 1)]
        case "vector_avg":
            return [total(list(column)) / len(values) for column in zip(*values, strict=True)]
        case "percentile" if isinstance(q, list):
            return [percentile(values, share) for share in q] if values else []
        case _ if not values:
            return None
        case "percentile":
            return percentile(values, q)
        case "sum":
            return total(values)
        case "avg" | "mean":
            return total(values) / len(values)
        case "min" | "max" if any(value != value for value in values):
            return math.nan
        case "min" | "max":
            return min(values) if name == "min" else max(values)
        case "variance":
            return variance(values)
        case "stddev":
            return None if len(values) < 2 else math.sqrt(variance(values))
        case "first" | "last":
            return values[0 if name == "first" else -1]
        case "time_since_last":
            return (t - times[-1]) / 1e9
        case "decayed_sum":
            weights = [2 ** ((time - t) / nanos(aggregation.half_life)) for time in times]
            return total(
                [v if math.isinf(v) else v * w for v, w in zip(values, weights, strict=True)]
            )
    raise NotImplementedError(name)


def aggregate(events, t, aggregation):
    """`events` are those visible at `t`. `column`, `where` and `by` name their columns."""

    def over(chosen):
        values = [e.columns[aggregation.column] if aggregation.column else 1 for e in chosen]
        return apply(aggregation, [e.time for e in chosen], values, t)

    taken = [
        event
        for event in (covered(events, t, aggregation) if events else [])
        if all(event.columns[c] is not None for c in (aggregation.column, aggregation.by) if c)
        and (not aggregation.where or event.columns[aggregation.where])
    ]
    if not aggregation.by:
        return over(taken)
    categories = sorted({event.columns[aggregation.by] for event in taken})
    return [(c, over([e for e in taken if e.columns[aggregation.by] == c])) for c in categories]

"""The lookup rules, stated as plainly as they can be. Times are whole nanoseconds, or None."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    key: tuple
    time: int | None
    created: int | None = None
    available: int | None = None


@dataclass(frozen=True)
class Rules:
    ttl: int = 0
    match: str = "asof"
    delay: int = 0
    snapshot: bool = False
    static: bool = False
    strict_pit: bool = True
    filter_by_created: bool = False


def is_visible(row, t, rules):
    if row.time is None and not rules.static:
        return False
    if not rules.strict_pit and rules.match != "exact":
        return True
    arrivals = [row.available, row.created if rules.filter_by_created else None]
    if any(arrival is not None and arrival > t for arrival in arrivals):
        return False
    if rules.static:
        return True
    if rules.match == "exact":
        return row.time == t
    return row.time + rules.delay <= t and not (rules.match == "before" and row.time == t)


def lookup(history, key, t, rules):
    """The index of the row that a label takes, or None."""
    if t is None or None in key:
        return None
    rows = list(enumerate(history))
    if rules.snapshot:
        newest = max((row.time for _, row in rows if is_visible(row, t, rules)), default=None)
        rows = [(i, row) for i, row in rows if row.time == newest]
    rows = [(i, row) for i, row in rows if row.key == key and is_visible(row, t, rules)]
    if rules.ttl and not rules.static:
        rows = [(i, row) for i, row in rows if row.time >= t - rules.ttl]
    stamps = [(row.time or 0, row.created is not None, row.created or 0, i) for i, row in rows]
    return max(stamps)[-1] if stamps else None

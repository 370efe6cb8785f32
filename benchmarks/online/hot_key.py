"""Reads windows of a key with 100 events, and of one with a million."""

import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import pyarrow as pa

from featurewell import (
    Aggregation,
    Entity,
    FeatureStore,
    FeatureView,
    PushSource,
    RepoConfig,
    TableSource,
)
from testbed.servers import Settings

WEEK = timedelta(days=7)
END = datetime(2026, 1, 8, tzinfo=UTC)
COUNTS = {1: 100, 2: 1_000_000}


def _events() -> pa.Table:
    rng = np.random.default_rng(1)
    keys = np.repeat(list(COUNTS), list(COUNTS.values()))
    micros = int(END.timestamp()) * 10**6 - rng.integers(
        1, WEEK // timedelta(microseconds=1), len(keys)
    )
    return pa.table(
        {"key": keys, "ts": pa.array(micros, pa.timestamp("us", "UTC")), "x": rng.random(len(keys))}
    )


def read_seconds(settings: Settings, is_pushed: bool) -> list[float]:
    """For each key. Every read is at another time, at which the window's edge cuts the events."""
    events = _events()
    history = TableSource(events.slice(0, 0) if is_pushed else events)
    functions = [Aggregation("x", name, WEEK, name=name) for name in ("count", "sum", "max")]
    source = PushSource(name="events", batch_source=history)
    view = FeatureView(
        name="view", entities=[Entity(name="key")], source=source, aggregations=functions
    )
    with tempfile.TemporaryDirectory() as folder:
        store = FeatureStore(
            config=RepoConfig(repo_path=folder, project="hot", online_store=settings)
        )
        store.apply(view)
        store.publish(view)
        if is_pushed:
            store.push("events", events)
        features = [f"view:{function.name}" for function in functions]
        seconds: dict[int, list[float]] = {key: [] for key in COUNTS}
        for share in np.random.default_rng(2).random(3000) / 7:
            for key, own in seconds.items():
                now = END + share * WEEK
                began = time.perf_counter()
                store.get_online_features(features, {"key": [key]}, now=now).to_dict()
                own.append(time.perf_counter() - began)
        if store.get_online_features(features, {"key": list(COUNTS)}, now=END).to_dict()[
            "count"
        ] != [*COUNTS.values()]:
            raise SystemExit("The windows do not count every event.")
        store.teardown()
    return [statistics.median(own) for own in seconds.values()]

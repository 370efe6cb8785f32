"""A Python consumer that computes the nine features with NumPy, and pushes them to Feast.

    python with_feast.py SERVERS TOPIC COUNT BATCH REDIS

It runs in Feast's environment. It prints the seconds that it took.
"""

import importlib
import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from confluent_kafka import Consumer

WINDOWS = {"1h": 3600 * 10**6, "1d": 86_400 * 10**6, "7d": 7 * 86_400 * 10**6}
KEYS = 100_000


def open_store(redis: str) -> Any:
    feast, types = importlib.import_module("feast"), importlib.import_module("feast.types")
    settings = {
        "project": "bench",
        "provider": "local",
        "registry": "registry.db",
        "entity_key_serialization_version": 3,
    }
    online = {"online_store": {"type": "redis", "connection_string": redis}}
    Path("feature_store.yaml").write_text(json.dumps(settings | online))
    kinds = {"count": types.Int64, "sum": types.Float64, "max": types.Float64}
    user = feast.Entity(name="user", join_keys=["user_id"], value_type=feast.ValueType.INT64)
    history = feast.FileSource(path="none.parquet", timestamp_field="ts")
    schema = [
        feast.Field(name=f"{f}_{w}", dtype=kind) for w in WINDOWS for f, kind in kinds.items()
    ]
    view = feast.FeatureView(
        name="activity",
        entities=[user],
        source=feast.PushSource(name="features", batch_source=history),
        schema=[feast.Field(name="user_id", dtype=types.Int64), *schema],
    )
    store = feast.FeatureStore(repo_path=".")
    store.apply([user, view])
    return store


def features_of(changed: Any, users: Any, amounts: Any, times: Any) -> pd.DataFrame:
    now = times.max()
    columns = {"user_id": changed, "ts": pd.to_datetime(now, unit="us", utc=True)}
    for name, length in WINDOWS.items():
        inside = times > now - length
        largest = np.full(KEYS, np.nan)
        np.fmax.at(largest, users[inside], amounts[inside])
        columns[f"count_{name}"] = np.bincount(users[inside], minlength=KEYS)[changed]
        columns[f"sum_{name}"] = np.bincount(users[inside], amounts[inside], KEYS)[changed]
        columns[f"max_{name}"] = largest[changed]
    return pd.DataFrame(columns)


def main(servers: str, topic: str, count: str, batch: str, redis: str) -> None:
    parse, store = importlib.import_module("orjson").loads, open_store(redis)
    users, amounts, times = (
        np.empty(int(count), np.int64),
        np.empty(int(count)),
        np.empty(int(count), np.int64),
    )
    began = time.perf_counter()
    consumer = Consumer(
        {
            "bootstrap.servers": servers,
            "group.id": f"feast-{began}",
            "auto.offset.reset": "earliest",
            "queued.min.messages": 500_000,
        }
    )
    consumer.subscribe([topic])
    done = 0
    while done < len(users):
        events = [
            parse(each.value()) for each in consumer.consume(min(int(batch), len(users) - done), 30)
        ]
        fresh, done = slice(done, done + len(events)), done + len(events)
        for column, field in ((users, "user_id"), (amounts, "amount"), (times, "ts")):
            column[fresh] = [event[field] for event in events]
        store.push(
            "features",
            features_of(np.unique(users[fresh]), users[:done], amounts[:done], times[:done]),
        )
    seconds = time.perf_counter() - began
    key = int(users[-1])
    (served,) = store.get_online_features(["activity:sum_7d"], [{"user_id": key}]).to_dict()[
        "sum_7d"
    ]
    if served != amounts[users == key].sum():
        raise SystemExit("Feast serves another sum than was pushed")
    print(seconds)


if __name__ == "__main__":
    main(*sys.argv[1:])

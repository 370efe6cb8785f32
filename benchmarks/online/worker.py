"""One step of the benchmark, in a process of its own. It is the same program for both products.

    python worker.py TASK

TASK is JSON, and so is the last line of the output. It imports nothing from this repository, since
Feast runs it in its own environment.
"""

import importlib
import json
import random
import re
import statistics
import sys
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

KINDS = ["Float32", "Int64", "Float64", "Float32", "Int64", "String", "Float32"]
VIEWS = {
    view: {f"{view}{i}": KINDS[i] for i in range(n)}
    for view, n in zip("abc", (7, 7, 6), strict=True)
}
START, END = datetime(2026, 1, 1, tzinfo=UTC), datetime(2026, 2, 1, tzinfo=UTC)
SECONDS_OF_READING = 2.0

Json = dict[str, Any]


def open_store(task: Json) -> tuple[Any, Any]:
    product = importlib.import_module(task["product"])
    types = importlib.import_module(f"{task['product']}.types")
    entity = product.Entity(name="item", join_keys=["item_id"], value_type=product.ValueType.INT64)
    views = [
        product.FeatureView(
            name=name,
            entities=[entity],
            source=product.FileSource(path=f"{task['data']}/{name}.parquet", timestamp_field="ts"),
            schema=[product.Field(name=f, dtype=getattr(types, kind)) for f, kind in own.items()],
        )
        for name, own in VIEWS.items()
    ]
    service = product.FeatureService(name="ranker", features=views, **task.get("service", {}))
    settings = {"project": "bench", "provider": "local", "registry": "registry.db"}
    settings |= {"entity_key_serialization_version": 3} | task["settings"]
    Path("feature_store.yaml").write_text(json.dumps(settings))
    store = product.FeatureStore(repo_path=".")
    store.apply([entity, *views, service])
    return store, store.get_feature_service("ranker")


def load(task: Json) -> Json:
    store, _ = open_store(task)
    began = time.perf_counter()
    store.materialize(START, END)
    seconds = time.perf_counter() - began
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return {"seconds": seconds, "peak_mb": int(kilobytes) * 1024 / 1e6}


def precompute(store: Any, keys: int) -> None:
    key_type = importlib.import_module("feast.protos.feast.types.EntityKey_pb2").EntityKey
    value_type = importlib.import_module("feast.protos.feast.types.Value_pb2").Value
    every = [
        key_type(join_keys=["item_id"], entity_values=[value_type(int64_val=k)])
        for k in range(keys)
    ]
    store.precompute_feature_service("ranker", entity_keys=every)


def read(task: Json) -> Json:
    """The median of as many requests for random keys as fit the time, after as many to warm up."""
    store, service = open_store(task)
    if task.get("service"):
        precompute(store, task["keys"])
    rng = random.Random(1)

    def median_seconds(rows: int) -> float:
        times: list[float] = []
        deadline = time.perf_counter() + SECONDS_OF_READING / 2
        while len(times) < 10 or time.perf_counter() < deadline:
            request = {"item_id": rng.sample(range(task["keys"]), rows)}
            began = time.perf_counter()
            store.get_online_features(features=service, entity_rows=request).to_dict()
            times.append(time.perf_counter() - began)
        return statistics.median(times)

    result: Json = {str(rows): [median_seconds(rows) for _ in range(2)][1] for rows in (1, 1000)}
    sample = {"item_id": list(range(0, 1000, 7))}
    return result | {
        "sample": store.get_online_features(features=service, entity_rows=sample).to_dict()
    }


if __name__ == "__main__":
    given = json.loads(sys.argv[1])
    print(json.dumps({"load": load, "read": read}[given["step"]](given)))

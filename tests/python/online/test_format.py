"""What format version 1 stored must always open.

The files in format_1 are what `write` left in each store. They may never be written again.
"""

import json
import shutil
from pathlib import Path

import pytest

from featurewell import Aggregation, FeatureService, Field, errors
from featurewell.types import Array, Float32, Int64, String
from serving import applied, open_store
from support import DAY, HOUR, at, table

STORED = Path(__file__).parent / "format_1"


def events(hours):
    rows = [(k, at(hour), round(hour * 10), f"n{hour:.0f}", [hour, 1.0]) for k, hour in hours]
    return table("k ts n name e", *rows)


def define(store):
    history = events([*(("many", hour / 10) for hour in range(100)), ("one", 1), ("deleted", 1)])
    schema = [Field(name="n", dtype=Int64), Field(name="name", dtype=String)]
    schema.append(Field(name="e", dtype=Array(Float32), vector_index=True))
    windows = [
        Aggregation("n", "sum", 8 * HOUR, name="sum"),
        Aggregation("name", "last_k", k=2, name="last"),
        Aggregation("name", "count_distinct", DAY, by="n > 50", name="distinct"),
    ]
    views = [
        applied(store, history, name="rows", schema=schema),
        applied(store, history, name="windows", aggregations=windows),
    ]
    return FeatureService(name="all", features=views)


def write(store):
    store.publish(define(store))
    for view in ("rows", "windows"):
        store.push(f"{view}_push", events([("many", 10), ("pushed", 11)]))
        store.delete_online(view, {"k": ["deleted"]})
    store.set_hot_ids("k", ["many"])


def load_redis(server, folder):
    for key, value in json.loads((STORED / "redis.json").read_text()).items():
        server.call("SET", bytes.fromhex(key), bytes.fromhex(value))
    return open_store(folder, server.settings, project="shop")


@pytest.mark.parametrize("back_end", ["embedded", "redis"])
def test_format_1_opens_whole(store, request, back_end):
    if back_end == "redis":
        store = load_redis(request.getfixturevalue("own_redis"), store.repo_path)
    else:
        shutil.copytree(STORED / "embedded", store.repo_path / "data/online.db.featurewell/shop")
    keys = ["many", "one", "pushed", "deleted"]

    served = store.get_online_features(define(store), {"k": keys}, now=at(12)).to_dict()

    assert served == {
        "k": keys,
        "n": [100, 10, 110, None],
        "name": ["n10", "n1", "n11", None],
        "e": [[10, 1], [1, 1], [11, 1], None],
        "sum": [sum(range(40, 101)), None, 110, None],
        "last": [["n10", "n10"], ["n1"], ["n11"], []],
        "distinct": [{False: 6, True: 6}, {False: 1}, {True: 1}, {}],
    }
    assert store.retrieve_online_documents_v2(["rows:n"], 2, [0, 0]).to_dict()["k"] == [
        "one",
        "many",
    ]
    assert store.get_hot_ids("k").ids.to_pylist() == ["many"]


def test_a_newer_format_is_refused_by_name(own_redis, tmp_path):
    store = load_redis(own_redis, tmp_path)
    (key,) = own_redis.call("KEYS", "*manifest")
    own_redis.call("SET", key, own_redis.call("GET", key).replace(b'"format":1', b'"format":2'))

    with pytest.raises(errors.OnlineStoreError, match=r"format version 2.*Upgrade featurewell"):
        store.publish(define(store))

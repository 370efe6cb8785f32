"""`layout: feast`, against Feast's recorded bytes and against Feast itself."""

import json
import subprocess
from datetime import datetime

import pyarrow as pa
import pytest

from featurewell import Aggregation, Entity, FeatureView, Field, TableSource, errors, types
from serving import applied, installed, open_store, read
from support import at, table
from testbed import servers


@pytest.fixture
def vectors(shared_data):
    return json.loads((shared_data.parent / "feast" / "vectors.json").read_text())


@pytest.fixture
def feast_store(own_redis, tmp_path):
    return open_store(tmp_path, own_redis.settings | {"layout": "feast"}, project="demo")


def unwrapped(value, dtype):
    """As Python holds a value that the vectors spell in JSON."""
    if isinstance(value, list):
        return [unwrapped(element, dtype) for element in value]
    if isinstance(value, dict) and (kind := next(iter(value))) in ("hex", "int", "float"):
        return {"hex": bytes.fromhex, "int": int, "float": float}[kind](value[kind])
    if isinstance(value, str) and "Timestamp" in dtype:
        return datetime.fromisoformat(value)
    return value


# Here Feast loses something (an empty value, NaN, a null element).
DIFFERENT = {"bytes_empty", "float64_nan", "float64_list_with_null", "string_list_with_null"}
IN_ARROW = {
    "scalar_map": pa.array([[(1, "a")]], pa.map_(pa.int64(), pa.string())),
    "zoned_timestamp": pa.array([1_704_067_200], pa.timestamp("s", "Europe/Paris")),
}


def test_every_type_has_feasts_bytes(feast_store, own_redis, vectors):
    time = datetime.fromisoformat(vectors["redis_values"]["event_timestamp"])
    cases = [case for case in vectors["redis_values"]["cases"] if case["name"] not in DIFFERENT]
    assert len(cases) > 50
    for case in cases:
        name, spelled = case["feature"].split(":")[0], case["dtype"]
        dtype = eval(spelled, vars(types) | {"a": "a"})
        value = unwrapped(case["input"], spelled)
        rows = pa.table(
            {"driver_id": [1001], "ts": [time], "f": IN_ARROW.get(case["name"], [value])}
        )
        schema = [Field(name="f", dtype=dtype)]
        feast_store.apply(
            FeatureView(
                name=name,
                entities=[Entity(name="driver_id")],
                source=TableSource(rows, timestamp_field="ts"),
                schema=schema,
            )
        )
        key, field = bytes.fromhex(case["key"]), bytes.fromhex(case["field"])

        feast_store.write_to_online_store(name, rows)
        stored = own_redis.call("HMGET", key, field, case["ts_field"])
        (found,) = feast_store.get_online_features(
            [case["feature"]], {"driver_id": [1001]}
        ).to_dict()["f"]

        assert [part.hex() for part in stored] == [case["value"], case["ts_value"]], case["name"]
        expected = unwrapped(case["read_back"], spelled)
        if spelled in ("Map", "Array(Map)", "Json", "Array(Json)"):
            # A map's values and JSON are text here, as in a training set.
            expected = {"Map": {"a": "1"}, "Array(Map)": [{"a": "1"}, {"a": "2"}]}.get(
                spelled, value
            )
        assert found == expected, case["name"]


@pytest.mark.parametrize("version", [2, 3])
def test_every_key_has_feasts_bytes(own_redis, tmp_path, vectors, version):
    settings = own_redis.settings | {"layout": "feast"}
    store = open_store(tmp_path, settings, project="demo", entity_key_serialization_version=version)
    kinds = {
        "int32": (pa.int32(), int),
        "int64": (pa.int64(), int),
        "string": (pa.string(), str),
        "bytes": (pa.binary(), bytes.fromhex),
        "unix_timestamp": (pa.timestamp("s"), int),
    }
    for case in (case for case in vectors["entity_keys"] if case["parts"]):
        keys = {
            p["join_key"]: pa.array([kinds[p["type"]][1](p["value"])], kinds[p["type"]][0])
            for p in case["parts"]
        }
        applied(store, pa.table(keys | {"ts": [at(0)], "v": [1]}), list(keys), name=case["name"])
        own_redis.call("FLUSHALL")

        store.materialize(at(0), at(0), [case["name"]])

        assert own_redis.call("KEYS", "*") == [bytes.fromhex(case[f"v{version}"]) + b"demo"], case[
            "name"
        ]


@pytest.mark.parametrize("back_end", ["redis", "cluster"])
def test_the_newest_row_wins_and_a_deleted_one_is_gone(tmp_path, settings_of, back_end):
    store = open_store(tmp_path, settings_of(back_end) | {"layout": "feast"})
    old, older = datetime(1969, 12, 31, 23, 59, 59, 5), datetime(1900, 1, 1)
    applied(store, table("k ts v", *((k, old, "old") for k in range(300))))
    assert store.publish("view").number == 0

    store.push(
        "view_push",
        table("k ts v", (1, older, "no"), (2, old, "tie"), (3, old.replace(microsecond=4), "no")),
    )
    store.push("view_push", table("k ts v", (4, datetime(1970, 1, 1), "new"), (4, older, "no")))
    store.delete_online("view", {"k": [5]})

    assert read(store, [1, 2, 3, 4, 5, 299, 300]) == ["old", "tie", "old", "new", None, "old", None]


def test_what_the_layout_cannot_do_is_refused(feast_store):
    applied(feast_store, table("k ts v", (1, at(0), [1])))
    applied(
        feast_store,
        table("k ts", (1, at(0))),
        name="n",
        aggregations=[Aggregation(function="count")],
    )

    with pytest.raises(errors.ConfigError, match="has no versions"):
        feast_store.rollback("view")
    with pytest.raises(errors.ConfigError, match="has aggregations"):
        feast_store.publish("n")
    with pytest.raises(errors.DataError, match="cannot hold a null in a list"):
        feast_store.push("view_push", table("k ts v", (2, at(0), [2]), (1, at(0), [1, None])))
    assert read(feast_store, [2]) == [None]


AS_FEAST = """
import json, sys
from datetime import datetime
from feast import *
from feast.types import *

store = FeatureStore(config=RepoConfig(
    project="demo", provider="local", registry="feast.db", online_store=json.loads(sys.argv[1]),
    entity_key_serialization_version=3))
kinds = {"n": Int64, "x": Float64, "tags": Array(String)}
schema = [Field(name=name, dtype=dtype) for name, dtype in kinds.items()]
entities = [
    Entity(name="k", value_type=ValueType.INT64), Entity(name="j", value_type=ValueType.STRING)]
views = [
    FeatureView(
        name=name, entities=own, schema=schema, source=FileSource(path=name, timestamp_field="ts"))
    for name, own in [("ours", entities), ("theirs", entities), ("all", [])]
]
store.apply(entities + views)
store.materialize(datetime(2026, 1, 1), datetime(2026, 1, 2), ["theirs"])
features = ["ours:n", "ours:x", "ours:tags", "all:n"]
rows = {"k": [1, 2, 3], "j": ["é"] * 3}
print(json.dumps(store.get_online_features(features, rows, True).to_dict()))
"""


def test_feast_reads_what_we_write_and_we_read_what_it_writes(feast_store, own_redis):
    with installed():
        python = servers.feast_python()
    history = table(
        "k j ts n x tags", (1, "é", at(1), -5, 0.25, ["a", ""]), (2, "é", at(1), 2**40, None, [])
    )
    views = [applied(feast_store, history, ["k", "j"], name=name) for name in ("ours", "theirs")]
    applied(feast_store, history.slice(0, 1).drop_columns(["k", "j"]), [], name="all")
    feast_store.materialize(at(0), at(2), ["ours", "all"])
    expected = {"n": [-5, 2**40, None], "x": [0.25, None, None], "tags": [["a", ""], [], None]}

    done = subprocess.run(
        [python, "-c", AS_FEAST, json.dumps(own_redis.settings)],
        cwd=feast_store.repo_path,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    by_feast = json.loads(done.stdout.splitlines()[-1])
    assert {name: by_feast[f"ours__{name}"] for name in expected} == expected
    assert by_feast["all__n"] == [-5] * 3
    by_us = feast_store.get_online_features([views[1]], {"k": [1, 2, 3], "j": ["é"]}).to_dict()
    assert {name: by_us[name] for name in expected} == expected

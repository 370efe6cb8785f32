"""Random streams, publishes and recoveries, against the plain reference for windows."""

import random
import shutil
from datetime import timedelta

import pyarrow as pa
import pytest

from featurewell import Aggregation, Entity, FeatureStore, FeatureView, FileSource, KafkaSource
from featurewell.data_format import JsonFormat
from serving import add
from streaming import as_table, event, feed, streamed
from support import HOUR, at, save
from window_cases import TYPES, WindowCase, is_close
from window_reference import Event, aggregate

KEYS = ["hot", "warm", "cold", "never"]
SCHEMA = pa.schema({"k": pa.string(), "ts": pa.timestamp("us", "UTC"), "id": pa.int64()} | TYPES)
TICK = timedelta(microseconds=1)


def nanos(time):
    return (time - at(0)) // TICK * 1000 + int(at(0).timestamp()) * 10**9


@pytest.mark.parametrize("seed", range(25))
def test_a_stream_agrees_with_the_reference_and_the_training_set(seed, open_repository):
    store, case = open_repository(), WindowCase(seed, label_count=1)
    rng, step = case.rng, timedelta(microseconds=case.step // 1000)
    time, events, batched = at(0), [], 0
    save(SCHEMA.empty_table(), store.repo_path / "events" / "0000.parquet")
    source = KafkaSource(
        name="events",
        timestamp_field="ts",
        message_format=JsonFormat(),
        batch_source=FileSource(path="events", timestamp_field="ts", event_id_column="id"),
        allowed_lateness=1000 * step,
    )
    store.apply(
        FeatureView(
            name="view", entities=[Entity(name="k")], source=source, aggregations=case.aggregations
        )
    )
    features = [f"view:{each.name}" for each in case.aggregations]

    for _ in range(4):
        fresh = []
        for _ in range(rng.choice([1, 20, 200])):
            time += rng.choices([0, 1 / 512, 1 / 16, 1], [20, 60, 19, 1])[0] * step
            own = {
                "k": rng.choices(KEYS, [80, 18, 2, 0])[0],
                "ts": time,
                "id": len(events) + len(fresh),
            }
            fresh.append(own | case.draw_columns())
        events += fresh
        sent = fresh + rng.sample(events, len(fresh) // 4)
        assert feed(store, rng.sample(sent, len(sent))).dead_letters == {}

        if rng.random() < 0.4:
            upto = rng.randint(batched, len(events))
            upto += sum(e["ts"] == events[upto - 1]["ts"] for e in events[upto:]) if upto else 0
            add(store, pa.Table.from_pylist(events[batched:upto], SCHEMA), "events")
            store.publish("view")
            batched = upto
        if rng.random() < 0.3:
            shutil.rmtree(next(store.repo_path.rglob("data.mdb")).parent)
            store = FeatureStore(store.repo_path)
            store.recover()

        now = time + TICK + rng.choice([0, 0.3, 1]) * step
        online = store.get_online_features(features, {"k": KEYS}, now=now).to_arrow()
        trained = store.get_historical_features(
            {"k": KEYS, "event_timestamp": [now] * 4}, features
        ).to_arrow()
        for aggregation in case.aggregations:
            found = online[aggregation.name].to_pylist()
            assert is_close(
                found, trained[aggregation.name].to_pylist(), {"rel": 1e-9, "abs": 1e-9}
            )
            if aggregation.function == "approx_percentile":
                continue
            for key, value in zip(KEYS, found, strict=True):
                own = [
                    Event(key, nanos(e["ts"]), None, None, e["id"], e)
                    for e in events
                    if e["k"] == key
                ]
                assert is_close(
                    value, aggregate(own, nanos(now), aggregation), {"rel": 1e-9, "abs": 1e-9}
                )


@pytest.mark.parametrize("seed", range(6))
def test_a_key_whose_tree_grows_a_few_events_at_a_time_counts_each_once(
    seed, open_repository, own_redis
):
    store = open_repository(online_store=own_redis.settings if seed % 2 else None)
    lengths = {f"n{hours}": hours * HOUR for hours in (1, 30, 1000)}
    counts = [
        Aggregation(name=name, function="count", time_window=length)
        for name, length in lengths.items()
    ]
    streamed(store, view={"aggregations": counts}, event_id_column="id")
    rng, hour, events = random.Random(seed), 0, []

    for _ in range(150):
        fresh = []
        for _ in range(rng.choice([1, 3, 20])):
            hour += rng.choices([0, 0.001, 0.1, 5], [5, 40, 50, 5])[0]
            behind = rng.choices([0, rng.random() * hour], [9, 1])[0]
            fresh.append(event(hour - behind, id=len(events) + len(fresh)))
        events += fresh
        store.write_to_online_store(
            "view", as_table(fresh + rng.sample(events, rng.choice([0, 0, 1])))
        )

        now = at(hour) + TICK
        found = store.get_online_features(
            [f"view:{name}" for name in lengths], {"k": [1]}, now=now
        ).to_dict()
        for name, length in lengths.items():
            assert found[name] == [sum(each["ts"] >= now - length for each in events)]

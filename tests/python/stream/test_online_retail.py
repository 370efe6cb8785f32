"""A year of a real shop's invoices through Kafka, while everything that can fail does."""

import json
import random
import threading
import time
from contextlib import ExitStack
from datetime import timedelta

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest

from featurewell import (
    Aggregation,
    Entity,
    FeatureView,
    Field,
    FileSource,
    KafkaSource,
    TableSource,
    join,
    types,
)
from featurewell.data_format import JsonFormat
from serving import add, installed
from streaming import IMPATIENT, archived_files, catch_up
from support import DAY, HOUR, save
from testbed import servers
from testbed.streams import Kafka, StreamWorker
from window_cases import is_close

SPENT = "Quantity * UnitPrice"
WINDOWS = [
    Aggregation(name="lines_30d", function="count", time_window=30 * DAY),
    Aggregation(name="lines", function="count"),
    Aggregation(
        name="spent_90d", function="sum", column=SPENT, time_window=90 * DAY, precision=DAY
    ),
    Aggregation(
        name="dearest",
        function="max",
        column="UnitPrice",
        time_window=28 * DAY,
        slide_interval=7 * DAY,
    ),
    Aggregation(name="returns", function="count", where="Quantity < 0", time_window=365 * DAY),
    Aggregation(name="session", function="sum", column=SPENT, session_gap=3 * DAY),
    Aggregation(name="recent", function="last_k", k=5, column="StockCode"),
    Aggregation(
        name="invoices", function="count_distinct", column="InvoiceNo", time_window=60 * DAY
    ),
]
TIMES = {
    "timestamp_field": "InvoiceDate",
    "created_timestamp_column": "entered",
    "event_id_column": "line",
}


def views_of(source):
    customer, item = Entity(name="CustomerID"), Entity(name="StockCode")
    sold = [Aggregation(name="sold_7d", function="sum", column="Quantity", time_window=7 * DAY)]
    return [
        FeatureView(name="customers", entities=[customer], source=source, aggregations=WINDOWS),
        FeatureView(name="sales", entities=[item], source=source, aggregations=sold),
        FeatureView(
            name="prices",
            entities=[item],
            source=source,
            schema=[Field(name="UnitPrice", dtype=types.Float64)],
        ),
    ]


def out_of_order_with_repeats(rows, rng):
    """Each message is held up by as much as twenty hours, and one in ten comes twice."""
    sent = [
        (row["InvoiceDate"] + rng.random() * 20 * HOUR, row)
        for row in rows
        for _ in range(rng.choices([1, 2], [9, 1])[0])
    ]
    return [
        json.dumps(row, default=str).encode() for _, row in sorted(sent, key=lambda each: each[0])
    ]


@pytest.mark.filterwarnings("ignore::featurewell.errors.FeaturewellWarning")
def test_online_values_equal_the_training_sets_after_kills_a_restart_a_publish_and_a_flush(
    shared_data, open_repository
):
    retail = pq.read_table(shared_data / "online_retail" / "online_retail.parquet")
    numbers = pa.array(range(retail.num_rows))
    # The lines of an invoice share a time, and a tie that only arrival breaks is exempt.
    retail = retail.append_column("line", numbers).append_column(
        "entered", numbers.cast(pa.timestamp("s", "UTC"))
    )
    times = retail["InvoiceDate"]
    first_cut, second_cut = times[50_000], times[200_000]
    rng = random.Random(6)
    messages = out_of_order_with_repeats(retail.slice(45_000).to_pylist(), rng)
    now = times[-1].as_py() + timedelta(minutes=1)

    with ExitStack() as running:
        with installed():
            kafka, redis = running.enter_context(Kafka()), running.enter_context(servers.Redis())
        store = open_repository(online_store=redis.settings)
        save(
            retail.filter(pc.less_equal(times, first_cut)),
            store.repo_path / "batch" / "0000.parquet",
        )
        source = KafkaSource(
            name="invoices",
            timestamp_field="InvoiceDate",
            message_format=JsonFormat(),
            kafka_bootstrap_servers=kafka.address,
            topic=kafka.topic(partitions=6),
            settings=IMPATIENT,
            allowed_lateness=DAY,
            batch_source=FileSource(path="batch", **TIMES),
        )
        views = views_of(source)
        store.apply(views)
        store.run_jobs()
        workers = [
            running.enter_context(StreamWorker(store.repo_path, "--snapshot-every=5"))
            for _ in range(2)
        ]

        is_sent, kills = threading.Event(), []

        def kill_at_random():
            while not is_sent.wait(rng.uniform(2.5, 5)):
                victim = rng.choice(workers)
                kills.append(victim.kill())
                victim.start()

        killer = threading.Thread(target=kill_at_random)
        killer.start()
        try:
            for part, start in enumerate(range(0, len(messages), 10_000)):
                kafka.send(source.topic, messages[start : start + 10_000])
                time.sleep(0.7)
                if part == 15:
                    kafka.kill()
                    kafka.start(90)
                if part == 30:
                    add(
                        store,
                        retail.filter(
                            pc.and_(pc.greater(times, first_cut), pc.less_equal(times, second_cut))
                        ),
                        "batch",
                    )
                    store.run_jobs()
        finally:
            is_sent.set()
            killer.join()
        catch_up(store, seconds=180)

        def check():
            for view, alone in zip(views, views_of(TableSource(retail, **TIMES)), strict=True):
                (key,) = view.join_keys
                keys = {key: retail[key].drop_null().unique()}
                labels = keys | {"event_timestamp": [now] * len(keys[key])}
                online = store.get_online_features([view], keys, now=now).to_arrow()
                for training in (
                    store.get_historical_features(labels, [view]),
                    join(labels, [alone]),
                ):
                    expected = training.to_arrow()
                    for name in online.column_names:
                        found, wanted = online[name].to_pylist(), expected[name].to_pylist()
                        assert is_close(found, wanted, {"rel": 1e-9, "abs": 1e-6}), name

        check()
        assert len(kills) >= 8
        assert store.jobs()[0].sources[0].dead_letters == 0
        for worker in workers:
            worker.stop()
        assert sum(pq.read_metadata(file).num_rows for file in archived_files(store)) == len(
            messages
        )

        redis.call("FLUSHALL")
        run = store.recover()

        assert run.counts["from_snapshots"] > 0
        check()

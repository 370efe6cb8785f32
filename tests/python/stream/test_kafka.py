"""Consuming a real broker's topics."""

import json
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager

import confluent_kafka
import pytest
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient

from featurewell.errors import FeaturewellError
from hosting import metric
from serving import clock, installed, read
from streaming import IMPATIENT, catch_up, event, history_of, letters, served, streamed
from testbed.servers import free_port, wait_until
from testbed.streams import Kafka, StreamWorker


def drain(store):
    return store.stream(until_caught_up=True)


def test_each_run_goes_on_from_the_last_and_commits_its_offsets(store, kafka):
    source = streamed(store, kafka, partitions=3)
    kafka.send(source.topic, [event(1, k=k % 2) for k in range(10)])
    assert store.jobs()[0].lag == 10

    first = drain(store)
    kafka.send(source.topic, [event(1), None])
    second = drain(store)

    assert (first.messages, second.messages, second.dead_letters) == (10, 2, {"undecodable": 1})
    assert served(store, [0, 1]) == [5, 6]
    assert store.jobs()[0].lag == 0
    group = confluent_kafka.Consumer(
        kafka.client | {"group.id": f"featurewell.{store.project}.events"}
    )
    committed = group.committed([TopicPartition(source.topic, p) for p in range(3)], timeout=10)
    assert [each.offset for each in committed] == [5, 4, 3]


def test_each_partition_has_its_own_watermark_which_outlasts_a_restart(store, kafka):
    source = streamed(store, kafka, partitions=2)
    kafka.send(source.topic, [event(20), event(20)], partition=0)
    drain(store)

    kafka.send(source.topic, [event(1), event(1)])
    drain(store)

    assert [letter["partition"] for letter in letters(store)] == [f"{source.topic}/0"]
    assert [p.watermark for p in store.jobs()[0].sources[0].partitions] == [event(20)["ts"], None]


def test_dead_letters_go_to_a_topic_as_they_came_and_are_replayed_from_it(store, kafka):
    dead = kafka.topic()
    source = streamed(store, kafka, dead_letter_topic=dead)
    kafka.send(source.topic, [event(9), event(9), event(1), b"\xff\x00"])
    drain(store)

    late, broken = kafka.messages(dead)
    assert (dict(late.headers())["featurewell.reason"], broken.value()) == (b"late", b"\xff\x00")
    assert letters(store) == []
    assert [store.replay_dead_letters().archived for _ in range(2)] == [1, 0]
    assert served(store) == [3]


def test_only_committed_transactions_count_and_leave_no_lag(store, kafka):
    source = streamed(store, kafka)
    producer = confluent_kafka.Producer(kafka.client | {"transactional.id": source.topic})
    producer.init_transactions(30)
    for end in (producer.commit_transaction, producer.abort_transaction):
        producer.begin_transaction()
        producer.produce(source.topic, json.dumps(event(1), default=str))
        producer.flush()
        end(30)

    with StreamWorker(store.repo_path):
        catch_up(store)

    assert served(store) == [1]


@pytest.mark.parametrize("count", [1, 3, 5])
def test_a_topic_that_was_made_anew_is_read_from_its_start(store, kafka, count):
    source = streamed(store, kafka)
    kafka.send(source.topic, [event(9, v=v) for v in range(3)])
    drain(store)
    kafka.delete(source.topic)
    kafka.send(kafka.topic(name=source.topic), [event(1, v=v) for v in range(count)])

    assert drain(store).archived == count
    assert drain(store).messages == 0
    assert served(store) == [3 + count]
    assert "reset" in history_of(store)


def test_messages_that_kafka_removed_unread_are_reported(store, kafka):
    source = streamed(store, kafka)
    kafka.send(source.topic, [event(1)])
    drain(store)
    kafka.send(source.topic, [event(2)] * 4)
    admin = AdminClient(kafka.client)
    next(iter(admin.delete_records([TopicPartition(source.topic, 0, 4)]).values())).result()

    assert drain(store).archived == 1
    lost = next(each for each in store.jobs()[0].history if each.event == "lost")
    assert "removed 3 messages" in lost.detail


def test_a_new_source_can_start_at_the_end(store, kafka):
    source = streamed(store, kafka, settings=IMPATIENT | {"auto.offset.reset": "latest"})
    kafka.send(source.topic, [event(1)])
    drain(store)
    kafka.send(source.topic, [event(2, v=7.0)])
    drain(store)

    assert served(store, feature="view:total") == [7.0]


def test_sasl_and_tls_settings_reach_the_client_with_secrets_from_the_environment(
    store, kafka, monkeypatch
):
    settings = {
        "security.protocol": "SASL_SSL",
        "sasl.mechanism": "PLAIN",
        "sasl.username": kafka.USER,
        "sasl.password": "${BROKER_PASSWORD}",
        "ssl.ca.location": kafka.certificate,
        "ssl.endpoint.identification.algorithm": "none",
    }
    source = streamed(
        store, kafka, kafka_bootstrap_servers=kafka.secured_address, settings=settings
    )
    kafka.send(source.topic, [event(1)])
    with pytest.raises(FeaturewellError, match="BROKER_PASSWORD is not set"):
        drain(store)
    monkeypatch.setenv("BROKER_PASSWORD", "wrong")
    assert "Invalid username or password" in store.jobs()[0].sources[0].problem

    monkeypatch.setenv("BROKER_PASSWORD", kafka.PASSWORD)
    drain(store)

    assert served(store) == [1]


def test_with_no_broker_a_run_that_is_to_catch_up_fails_with_the_cause(store):
    streamed(store, kafka_bootstrap_servers=f"127.0.0.1:{free_port()}", topic="events")

    with pytest.raises(FeaturewellError, match=r"no broker can be reached.*Connection refused"):
        drain(store)


def test_an_idle_worker_reports_that_its_broker_is_down_and_that_it_is_back(store):
    with installed(), Kafka() as kafka:
        streamed(store, kafka)
        with StreamWorker(store.repo_path) as worker:
            wait_until(lambda: worker.events("assigned"), "its partition")
            kafka.kill()
            wait_until(lambda: worker.events("failing"), "the failure")
            kafka.start(90)
            wait_until(lambda: worker.events("resumed"), "its end", 60)


def test_a_setting_that_the_client_lacks_is_named_at_once(store, kafka):
    streamed(store, kafka, settings={"max.poll.records": 5})

    with pytest.raises(FeaturewellError, match=r"max\.poll\.records.*librdkafka's"):
        drain(store)


def test_a_dry_run_takes_the_newest_messages_and_commits_nothing(store, kafka):
    source = streamed(store, kafka)
    kafka.send(source.topic, [event(1, v=v) for v in (1, 2, 4)])

    assert store.dry_run(sample=2).features["view"]["total"].to_pylist() == [6.0]
    assert store.jobs()[0].lag == 3


def test_two_workers_share_a_hot_key_and_a_frozen_one_counts_nothing_twice(store, kafka):
    source = streamed(store, kafka, partitions=4)

    def owners():
        return sorted(len(worker.partitions) for worker in store.jobs()[0].workers)

    with StreamWorker(store.repo_path) as one, StreamWorker(store.repo_path) as other:
        wait_until(lambda: owners() == [2, 2], "the partitions to be shared")
        kafka.send(source.topic, [event(1)] * 2000)
        catch_up(store)
        assert [metric(each, "stream_messages_total") for each in (one, other)] == [1000, 1000]

        with frozen_between_writes(one, store):
            kafka.send(source.topic, [event(1)] * 2000)
            catch_up(store)
        kafka.send(source.topic, [event(1)] * 2000)
        catch_up(store)

    assert served(store) == [6000]


@contextmanager
def frozen_between_writes(worker, store):
    """A process that is stopped with a file locked would hold up the others, so it has none."""
    files = ("registry.sqlite", "runs.sqlite", "jobs.sqlite", "_index.sqlite")
    with ExitStack() as frozen:
        with ExitStack() as locks:
            for name in files:
                file = locks.enter_context(
                    closing(sqlite3.connect(next(store.repo_path.rglob(name))))
                )
                file.execute("BEGIN EXCLUSIVE")
            time.sleep(0.2)
            frozen.enter_context(worker.frozen())
        yield


def test_a_slow_store_slows_consumption(open_repository, own_redis, kafka):
    store = open_repository(online_store=own_redis.settings)
    source = streamed(store, kafka)
    with StreamWorker(store.repo_path):
        kafka.send(source.topic, [event(1)])
        catch_up(store)
        with own_redis.frozen():
            for _ in range(3):
                kafka.send(source.topic, [event(1)] * 100)
            assert store.jobs()[0].sources[0].lag >= 100
        catch_up(store)

    assert served(store) == [301]


def test_metrics_show_lag_lateness_dead_letters_and_delay(store, kafka):
    source = streamed(store, kafka)
    now = {"k": 1, "ts": clock()}
    with StreamWorker(store.repo_path) as worker:
        kafka.send(source.topic, [now, now, event(1), b"?"])
        catch_up(store)

        assert read(store, [1], "view:n") == [2]
        assert metric(worker, "stream_dead_letters_total", reason="late") == 1
        assert metric(worker, "stream_dead_letters_total") == 2
        assert metric(worker, "stream_lateness_seconds_count") == 1
        assert metric(worker, "stream_delay_seconds_bucket", pipeline="view/online", le="30") == 2
        assert metric(worker, "stream_watermark_seconds") == int(now["ts"].timestamp())
        assert metric(worker, "stream_pipeline_up") == 1
        assert b"featurewell_stream_lag_messages{" in worker.ask("/metrics").body

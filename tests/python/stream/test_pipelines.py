"""Sinks beyond the online store, and workers that follow changes."""

import json

import pytest

from featurewell import Aggregation, Field, FileSource, KafkaSink, Pipeline, SearchSink, types
from hosting import metric
from serving import installed, read
from streaming import (
    FOR_EVER,
    TOTALS,
    as_table,
    catch_up,
    event,
    feed,
    pipeline_of,
    served,
    streamed,
    topic_source,
    view_of,
)
from support import save
from testbed.servers import free_port, wait_until
from testbed.streams import OpenSearch, StreamWorker


@pytest.fixture(scope="module")
def search():
    with installed(), OpenSearch() as server:
        yield server


def changes(kafka, topic, feature="n"):
    """The newest value of each key."""
    return {json.loads(m.key()): json.loads(m.value())[feature] for m in kafka.messages(topic)}


def documents(search, index):
    search.ask(f"/{index}/_refresh", b"")
    return {hit["_id"]: hit["_source"] for hit in search.ask(f"/{index}/_search")["hits"]["hits"]}


def test_a_topic_gets_the_served_features_of_each_key_that_changed(store, kafka):
    out = kafka.topic()
    source = streamed(
        store, kafka, batch=[event(0), event(0, k=3)], view={"derived": {"mean": "total / n"}}
    )
    store.apply(Pipeline("view", sink=KafkaSink(out)))
    kafka.send(source.topic, [event(1, v=4.0)] * 500 + [event(1, k=2)])

    store.stream(until_caught_up=True)

    assert changes(kafka, out) == {1: 501, 2: 1}
    assert len(kafka.messages(out)) < 20
    assert list(json.loads(kafka.messages(out)[0].value())) == [
        "k",
        "n",
        "total",
        "mean",
        "_computed_at",
    ]


def test_each_pipeline_is_switched_by_itself_and_gets_what_it_missed(store, kafka):
    out = kafka.topic()
    source = streamed(store, kafka)
    store.apply(Pipeline("view", sink=KafkaSink(out)))

    def send_with(online, topic):
        store.switch_pipeline("view", "online", on=online)
        store.switch_pipeline("view", KafkaSink(out), on=topic)
        wait_until(
            lambda: metric(worker, "stream_pipeline_up", pipeline="view/online") == online, "one"
        )
        wait_until(lambda: metric(worker, "stream_pipeline_up") == online + topic, "the other")
        kafka.send(source.topic, [event(1)])
        catch_up(store)
        return read(store, [1], "view:n")[0], changes(kafka, out)[1]

    with StreamWorker(store.repo_path) as worker:
        assert send_with(online=True, topic=True) == (1, 1)
        assert send_with(online=True, topic=False) == (2, 1)
        assert send_with(online=False, topic=True) == (2, 3)
        assert send_with(online=True, topic=True) == (4, 4)
        assert len(worker.events("assigned")) == 1


def test_a_running_worker_takes_up_new_and_changed_views_and_reads_the_topic_once(store, kafka):
    source = streamed(store, kafka, batch=[event(0)])
    with StreamWorker(store.repo_path) as worker:
        kafka.send(source.topic, [event(1, v=2.0)])
        catch_up(store)

        largest = Aggregation(name="largest", function="max", column="v", time_window=FOR_EVER)
        latest = view_of(source, "latest", schema=[Field(name="v", dtype=types.Float64)])
        store.apply([view_of(source, aggregations=[*TOTALS, largest]), latest])
        wait_until(lambda: read(store, [1], "latest:v") == [2.0], "the new view's backlog")
        kafka.send(source.topic, [event(2, v=3.0)])
        catch_up(store)
        assert read(store, [1], "view:n") == [3]
        store.publish("view")
        assert served(store, feature="view:largest") == [3.0]

        kafka.send(source.topic, [event(3)])
        catch_up(store)
        store.rollback("view")
        assert read(store, [1], "view:n") == [4]
        assert (metric(worker, "stream_messages_total"), len(worker.events("assigned"))) == (3, 1)


def test_a_sink_that_is_down_holds_up_no_other(store, kafka):
    source = streamed(store, kafka)
    store.apply(Pipeline("view", sink=SearchSink(f"http://127.0.0.1:{free_port()}", "docs")))
    with StreamWorker(store.repo_path):
        kafka.send(source.topic, [event(1)])
        wait_until(
            lambda: pipeline_of(store, "view", "index:docs").state == "failing", "the failure"
        )
        kafka.send(source.topic, [event(2)])
        wait_until(lambda: read(store, [1], "view:n") == [2], "the store")

        failing = pipeline_of(store, "view", "index:docs")
        assert (failing.lag, "Cannot reach" in failing.problem) == (2, True)


def test_a_standalone_job_runs_with_or_without_the_other_and_nothing_counts_twice(store, kafka):
    out = kafka.topic()
    source = streamed(store, kafka, partitions=2)
    alone = Pipeline("view", sink=KafkaSink(out), standalone=True)
    store.apply(alone)
    with StreamWorker(store.repo_path, alone.name):
        kafka.send(source.topic, [event(1)] * 10)
        catch_up(store, alone.name)
        with StreamWorker(store.repo_path, "events"):
            for _ in range(10):
                kafka.send(source.topic, [event(1)] * 99)
            catch_up(store)

    assert served(store) == [1000]
    assert changes(kafka, out) == {1: 1000}


def test_every_store_of_a_view_is_fed_also_in_feasts_layout(open_repository, own_redis):
    store = open_repository(online_stores={"shared": own_redis.settings | {"layout": "feast"}})
    source = topic_source(store)
    schema = [Field(name="v", dtype=types.Float64)]
    store.apply(view_of(source, schema=schema, online_store=["shared", "default"]))

    feed(store, [event(2, v=2.0), event(1.5)])

    assert served(store, feature="view:v") == [2.0]
    assert [pipeline_of(store, "view", sink).state for sink in ("online", "online:shared")] == [
        "on",
        "on",
    ]


def test_an_index_has_one_document_for_each_key(store, search):
    source = topic_source(store)
    store.apply(
        [
            view_of(source, "notes", key="note"),
            Pipeline("notes", sink=SearchSink(search.url, "notes")),
        ]
    )
    odd = 'a/b"\n{"delete":{}}'

    feed(store, [event(1, note="a"), event(1, note=odd, v=float("inf")), event(1, note="x" * 600)])
    feed(store, [event(2, note="a", v=0.5)])

    found = documents(search, "notes")
    assert {key: (each["n"], each["total"]) for key, each in found.items()} == {
        "a": (2, 1.5),
        odd: (1, None),
    }
    assert any("is no id" in each.detail for each in store.jobs()[0].history)


def test_a_batch_job_publishes_and_sends_every_key_and_drops_those_that_left(store, kafka, search):
    out, path = kafka.topic(), store.repo_path / "items.parquet"
    source = FileSource(
        name="items", path=save(as_table([event(1), event(1, k=2)]), path), timestamp_field="ts"
    )
    latest = view_of(source, "latest", schema=[Field(name="v", dtype=types.Float64)])
    store.apply(
        [
            latest,
            view_of(source, online=False),
            Pipeline(latest, sink=SearchSink(search.url, "items")),
            Pipeline("view", sink=KafkaSink(out, kafka_bootstrap_servers=kafka.address)),
        ]
    )
    store.run_jobs("items")
    assert set(documents(search, "items")) == {"1", "2"}

    save(as_table([event(1), event(2, v=8.0)]), path)
    run = store.run_jobs()

    assert run.counts["keys_sent"] == 2
    assert {key: each["v"] for key, each in documents(search, "items").items()} == {"1": 8.0}
    assert changes(kafka, out) == {1: 2, 2: 1}
    assert read(store, [1], "latest:v") == [8.0]

"""Snapshots, and stores that lose their data."""

import pytest

from featurewell import Field, types
from featurewell.errors import FeaturewellError
from serving import add, installed, open_store, read
from streaming import (
    archived_files,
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
from testbed import servers
from testbed.servers import wait_until
from testbed.streams import StreamWorker

LATEST = [Field(name="v", dtype=types.Float64)]


@pytest.fixture
def store(open_repository, own_redis):
    return open_repository(online_store=own_redis.settings)


def test_recovery_needs_only_the_snapshot_and_the_events_since(store, own_redis):
    source = topic_source(store, batch=[event(0), event(0, k=2, v=9.0)])
    store.apply([view_of(source), view_of(source, "latest", schema=LATEST)])
    store.run_jobs()
    feed(store, [event(1 + i / 1000) for i in range(1000)], snapshot_every=None)
    store.snapshot()
    feed(store, [event(3, v=5.0)], snapshot_every=None)
    store.write_to_online_store("view", as_table([event(4)]))
    own_redis.call("FLUSHALL")
    with pytest.raises(FeaturewellError, match="has lost"):
        read(store, [1], "view:n")

    away = (store.repo_path / "events").rename(store.repo_path / "away")
    run = store.recover()
    away.rename(store.repo_path / "events")

    assert run.counts == {"from_snapshots": 1001, "from_the_archive": 3}
    assert served(store, [1, 2]) == [1003, 1]
    assert served(store, [1, 2], "latest:v") == [5.0, 9.0]
    assert [version.number for version in store.versions("view")] == [1]


@pytest.mark.parametrize("has_snapshot", [False, True])
def test_a_version_that_no_snapshot_has_is_published_again(store, own_redis, has_snapshot):
    streamed(store, batch=[event(0)])
    feed(store, [event(1), event(2)], snapshot_every=None)
    if has_snapshot:
        store.snapshot()
    add(store, as_table([event(0.5), event(1)]), "events")
    store.publish("view")
    own_redis.call("FLUSHALL")

    run = store.recover("view")

    assert any("make a version" in step for step in run.plan)
    assert served(store) == [4]


@pytest.mark.parametrize("is_in_snapshot", [False, True])
def test_a_deleted_key_stays_deleted(store, own_redis, is_in_snapshot):
    streamed(store, batch=[event(0)])
    store.delete_online("view", {"k": [3]})
    feed(store, [event(1), event(1, k=2)])
    store.delete_online("view", {"k": [1]})
    if is_in_snapshot:
        store.snapshot()
    own_redis.call("FLUSHALL")

    store.recover()

    assert read(store, [1, 2], "view:n") == [0, 1]


def test_recovering_a_store_that_is_whole_changes_nothing(store):
    streamed(store, batch=[event(0)])
    feed(store, [event(1)])
    store.publish("view")

    store.recover()

    assert served(store) == [2]
    assert [version.active for version in store.versions("view")] == [False, True]


def test_a_snapshot_fills_a_new_store_of_another_kind(open_repository, own_redis):
    store = open_repository(online_store=own_redis.settings)
    streamed(store, batch=[event(0)])
    feed(store, [event(1)])
    with installed(), servers.Postgres() as postgres:
        moved = open_store(store.repo_path, postgres.settings, store.project)

        moved.recover()
        feed(moved, [event(2)])

        assert served(moved) == [3]


@pytest.mark.filterwarnings("ignore:The view .* matched no label")
def test_rows_that_are_no_views_history_are_kept_only_until_a_snapshot_has_them(store, own_redis):
    streamed(store, view={"schema": LATEST})
    store.switch_pipeline("view", "archive", on=False)

    feed(store, [event(1, v=4.0)])
    feed(store, [event(1, k=2, v=5.0)], snapshot_every=None)
    own_redis.call("FLUSHALL")
    store.recover()

    assert read(store, [1, 2]) == [4.0, 5.0]
    assert len(archived_files(store)) == 1
    labels = {"k": [2], "event_timestamp": [event(9)["ts"]]}
    assert store.get_historical_features(labels, ["view:v"]).to_arrow()["v"].to_pylist() == [None]


def test_a_worker_archives_while_its_store_is_empty_and_goes_on_after_a_recovery(
    store, own_redis, kafka
):
    source = streamed(store, kafka, batch=[event(0)])
    with StreamWorker(store.repo_path) as worker:
        kafka.send(source.topic, [event(1)])
        catch_up(store)
        wait_until(lambda: worker.events("snapshot"), "a snapshot")
        own_redis.call("FLUSHALL")
        kafka.send(source.topic, [event(2)])
        wait_until(lambda: pipeline_of(store, "view", "online").state == "failing", "the failure")
        wait_until(lambda: pipeline_of(store, "view", "archive").lag == 0, "the archive")

        store.recover()
        kafka.send(source.topic, [event(3)])
        catch_up(store)

    assert served(store) == [4]


def test_a_redis_that_restarts_without_its_latest_writes_gets_them_again(open_repository, kafka):
    with installed(), servers.Redis() as redis:
        store = open_repository(online_store=redis.settings)
        source = streamed(store, kafka, batch=[event(0)])
        with StreamWorker(store.repo_path):
            kafka.send(source.topic, [event(1)])
            catch_up(store)
            redis.call("SAVE")
            kafka.send(source.topic, [event(2), event(3, k=2)])
            catch_up(store)

            redis.kill()
            redis.start()

            wait_until(lambda: read(store, [1, 2], "view:n") == [3, 1], "the lost events")

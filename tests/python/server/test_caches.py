"""The tiers before the store."""

import pyarrow as pa
import pytest

from hosting import metric, rank, repository, stock
from serving import add, applied
from support import at
from testbed.servers import wait_until

KEYS = 20_000


def rows(value):
    return pa.table({"k": range(KEYS), "ts": [at(value)] * KEYS, "v": [value] * KEYS})


@pytest.fixture
def published(own_redis, tmp_path):
    store = repository(tmp_path / "shop", online_store=own_redis.settings)
    store.publish(applied(store, rows(1)))
    return store


def values(server, keys):
    body = {"features": ["view:v"], "entities": {"k": list(keys)}}
    return set(server.ask("/get-online-features", body).columns()["v"])


def lookups(server, tier):
    return metric(server, "cache_lookups_total", tier=tier)


def test_a_cached_value_is_never_older_than_the_stores(serve, published):
    server = serve(published)
    assert values(server, range(100)) == values(server, range(100)) == {1}
    assert (
        lookups(server, "memory") == lookups(server, "store") + lookups(server, "collapsed") == 100
    )
    add(published, rows(2))
    published.publish("view")
    assert values(server, range(100)) == {2}
    published.rollback("view")
    assert values(server, range(100)) == {1}
    for value in (3, 4):
        published.push("view_push", {"k": [5], "ts": [at(value)], "v": [value]})
        assert values(server, [5]) == {value}
    published.delete_online("view", {"k": [6]})
    assert values(server, [6]) == {None}


def test_the_cache_in_memory_is_bounded_in_bytes(serve, published):
    server = serve(published, "--cache-size=200kB")
    assert values(server, range(KEYS)) == {1}
    assert 50_000 < metric(server, "cache_bytes") <= 200_000


def test_the_disk_cache_outlives_the_server(serve, published, own_redis, tmp_path):
    first = serve(published, f"--disk-cache={tmp_path / 'cache'}")
    assert values(first, range(KEYS)) == {1}
    first.stop()
    second = serve(published, f"--disk-cache={tmp_path / 'cache'}", "--cache-size=0")
    before = own_redis.call("INFO")["total_net_output_bytes"]
    assert values(second, range(KEYS)) == {1}
    assert own_redis.call("INFO")["total_net_output_bytes"] - before < 50_000
    assert lookups(second, "disk") > lookups(second, "store") == 0
    add(published, rows(2))
    published.publish("view")
    assert values(second, range(KEYS)) == {2}


def test_the_disk_cache_is_bounded_in_bytes(serve, published, tmp_path):
    server = serve(published, f"--disk-cache={tmp_path / 'cache'}", "--disk-cache-size=1MB")
    for _ in range(8):
        published.publish("view")
        for first in range(0, KEYS, 1000):
            values(server, range(first, first + 1000))
    server.stop()
    assert 300_000 < sum(file.stat().st_size for file in tmp_path.glob("cache/*/*.sst")) < 1_400_000


def test_hot_ids_are_warm_before_a_version_switches(serve, published):
    published.set_hot_ids("k", range(500))
    server = serve(published)
    wait_until(lambda: metric(server, "cache_warmed_keys_total") == 500, "the first version")
    add(published, rows(2))
    version = published.publish("view")
    assert metric(server, "cache_warmed_keys_total") == 1000
    fetched = lookups(server, "store")
    assert (version.number, values(server, range(500))) == (2, {2})
    assert lookups(server, "store") == fetched


def test_the_windows_of_hot_ids_are_warmed_too(serve, own_redis, tmp_path):
    store = repository(tmp_path / "shop", online_store=own_redis.settings)
    stock(store, fallback=["cache"])
    store.set_hot_ids("user", [7])
    store.set_hot_ids("item", ["1"])
    server = serve(store)
    wait_until(lambda: metric(server, "cache_warmed_keys_total") == 2, "both entities")
    own_redis.kill()
    assert rank(server, [1]).columns()["clicks"] == [2]

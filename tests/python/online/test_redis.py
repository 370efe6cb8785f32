"""What is particular to Redis."""

import socket
import time

import pytest

from featurewell import Aggregation
from featurewell.errors import ConfigError, OnlineStoreError
from featurewell.infra.online_stores.redis import RedisOnlineStoreConfig
from featurewell.infra.online_stores.sqlite import SqliteOnlineStoreConfig
from serving import applied, installed, open_store, read, reopened
from support import at, table
from testbed import servers

HISTORY = table("k ts v", *((k, at(0), k) for k in range(2000)))


def published(folder, settings):
    store = open_store(folder, settings)
    applied(store, HISTORY)
    store.publish("view")
    return store


def test_feasts_classes_configure_a_store(own_redis, tmp_path):
    on_redis = RedisOnlineStoreConfig(connection_string=own_redis.address)
    for settings in (on_redis, SqliteOnlineStoreConfig(path=tmp_path / "own.db")):
        assert read(published(tmp_path, settings), [1]) == [1]

    assert own_redis.call("DBSIZE") > 0
    assert (tmp_path / "own.db.featurewell").is_dir()


def test_a_redis_that_is_down_is_an_error(own_redis, tmp_path):
    store = published(tmp_path, own_redis.settings)
    assert read(store, [1]) == [1]
    own_redis.kill()

    with pytest.raises(
        OnlineStoreError, match=f"Cannot use Redis at {own_redis.address}: .*refused"
    ):
        read(store, [1])
    own_redis.start()

    assert read(store, [1]) == [1]


def test_a_server_that_says_nothing_times_out(tmp_path):
    with socket.create_server((servers.HOST, 0)) as silent:
        address = f"{servers.HOST}:{silent.getsockname()[1]}"
        store = open_store(
            tmp_path, {"type": "redis", "connection_string": f"{address},socket_timeout=0.05"}
        )
        applied(store, HISTORY)

        with pytest.raises(OnlineStoreError, match="no answer in 50 ms"):
            read(store, [1])


@pytest.mark.parametrize(
    ("policy", "ttl", "is_refused"),
    [("allkeys-lru", None, True), ("volatile-lru", 60, True), ("volatile-lru", None, False)],
)
def test_a_redis_that_may_evict_our_keys_is_refused(own_redis, tmp_path, policy, ttl, is_refused):
    store = published(tmp_path, own_redis.settings | {"key_ttl_seconds": ttl})
    own_redis.call("CONFIG", "SET", "maxmemory", "1gb", "maxmemory-policy", policy)

    for use in (lambda: store.publish("view"), lambda: read(reopened(store), [1])):
        if is_refused:
            with pytest.raises(
                OnlineStoreError, match=f"policy is {policy}. Set that to noeviction"
            ):
                use()
        else:
            assert use()


def test_a_redis_that_lost_its_data_is_an_error_and_not_nulls(own_redis, tmp_path):
    store = published(tmp_path, own_redis.settings)
    assert read(store, [1]) == [1]
    own_redis.call("FLUSHALL")

    for use in (
        lambda: read(store, [1]),
        lambda: read(reopened(store), [1]),
        lambda: store.push("view_push", HISTORY),
    ):
        with pytest.raises(OnlineStoreError, match="lost what was written to the view 'view'"):
            use()
    store.publish("view")

    assert read(store, [1]) == [1]


def test_publishing_restores_pushed_events_that_redis_lost(own_redis, tmp_path):
    store = open_store(tmp_path, own_redis.settings)
    applied(
        store, table("k ts", (1, at(0))), aggregations=[Aggregation(name="v", function="count")]
    )
    store.publish("view")
    store.push("view_push", table("k ts", (1, at(1)), (1, at(2))))
    own_redis.call("FLUSHALL")

    store.publish("view")

    assert read(store, [1]) == [3]


def test_old_versions_and_deleted_views_give_their_memory_back(own_redis, tmp_path):
    store = published(tmp_path, own_redis.settings)
    one_version = own_redis.call("DBSIZE") - 2

    for _ in range(5):
        store.publish("view")
    assert own_redis.call("DBSIZE") == 2 + 3 * one_version
    store.push("view_push", HISTORY)
    store.delete_feature_view("view")

    assert own_redis.call("DBSIZE") == 2


def test_rows_expire_with_the_key_ttl_but_windows_and_deletions_do_not(own_redis, tmp_path):
    store = published(tmp_path, own_redis.settings | {"key_ttl_seconds": 2})
    applied(store, HISTORY, name="counts", aggregations=[Aggregation(name="v", function="count")])
    store.publish("counts")
    store.push("view_push", table("k ts v", (-1, at(0), -1)))
    store.delete_online("view", {"k": [2]})
    assert read(store, [1, -1]) == [1, -1]

    time.sleep(2.2)

    assert read(store, [1, -1]) == [None, None]
    assert read(store, [1], "counts:v") == [1]
    store.publish("view")
    assert read(store, [1, 2]) == [1, None]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("password=s3cr=t", "password=s3cr=x"), "WRONGPASS.* Check username and password"),
        (("ssl_ca_certs=", "client_name="), "certificate verify failed"),
        ((servers.HOST, "localhost"), "certificate verify failed"),
        (("ssl=true", "ssl=false"), "Cannot use Redis"),
    ],
)
def test_tls_and_logins_are_checked(settings_of, tmp_path, change, message):
    settings = settings_of("secured")
    connection = settings["connection_string"].replace(*change)
    store = open_store(tmp_path, settings | {"connection_string": connection})
    applied(store, HISTORY)

    with pytest.raises(OnlineStoreError, match=message) as caught:
        store.publish("view")

    assert "s3cr" not in str(caught.value) + store.runs()[0].error


@pytest.mark.parametrize(
    "connection",
    ["redis://u:s3cr@host", "h:1,password=a,s3cr", "h:1,password=a,s3cr=t", "ssl=s3cr"],
)
def test_a_bad_connection_string_is_refused_without_being_repeated(tmp_path, connection):
    with pytest.raises(ConfigError, match="connection_string") as caught:
        open_store(tmp_path, {"type": "redis", "connection_string": connection})

    assert "s3cr" not in str(caught.value)


def test_a_cluster_serves_while_slots_move_and_tells_of_a_node_that_lost_its_keys(tmp_path):
    with installed(), servers.redis_cluster() as (settings, nodes):
        store = published(tmp_path, settings)
        keys = list(range(2000))
        store.push("view_push", HISTORY.slice(0, 30))
        source, target, _ = nodes
        source_id, target_id = (node.call("CLUSTER", "MYID") for node in (source, target))
        slots = {source.call("CLUSTER", "KEYSLOT", key) for key in source.call("KEYS", "*")}
        assert all(node.call("DBSIZE") > 10 for node in nodes)

        for slot in slots:
            target.call("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id)
            source.call("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id)
            moved = source.call("CLUSTER", "GETKEYSINSLOT", slot, 1000)
            source.call("MIGRATE", servers.HOST, target.port, "", 0, 5000, "KEYS", *moved)
        assert read(store, keys) == keys
        for slot in slots:
            for node in (target, source, nodes[2]):
                node.call("CLUSTER", "SETSLOT", slot, "NODE", target_id)
        store.push("view_push", HISTORY.slice(0, 30))
        assert read(store, keys) == keys

        nodes[2].call("FLUSHALL")
        with pytest.raises(OnlineStoreError, match="lost"):
            read(store, keys)


def test_a_sentinel_leads_to_the_new_master(tmp_path):
    with installed(), servers.redis_with_sentinel() as (settings, (master, replica, sentinel)):
        store = published(tmp_path, settings)
        servers.wait_until(lambda: replica.call("DBSIZE") == master.call("DBSIZE"), "the copy")
        servers.wait_until(lambda: sentinel.call("SENTINEL", "FAILOVER", "features"), "a failover")
        asking = ("SENTINEL", "get-master-addr-by-name", "features")
        servers.wait_until(lambda: int(sentinel.call(*asking)[1]) == replica.port, "the new master")
        master.kill()

        store.push("view_push", table("k ts v", (2, at(1), 22)))

        assert read(store, [1, 2]) == [1, 22]

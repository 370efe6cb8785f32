"""The Python SDK as a client of a server."""

import math
from datetime import timedelta

import pyarrow as pa
import pytest

from featurewell import Field, PushMode, errors, types
from hosting import repository, stock
from serving import add, applied, read, trained
from support import at, table
from testbed.servers import wait_until


def client_of(server, folder, **more):
    return repository(folder, online_store={"type": "remote", "path": server.url} | more)


def test_it_reads_what_a_local_store_does_with_no_registry(serve, shop, tmp_path):
    client = client_of(serve(shop), tmp_path / "client")
    items = shop.get_feature_view("items")
    other = items[["price"]].with_name("other").with_join_key_map({"item": "other"})
    for features, rows in (
        (shop.get_feature_service("ranker"), {"user": [7], "item": [1, 2, 99]}),
        (["items:tags", "users:clicks"], [{"item": "3", "user": 7}, {"item": None, "user": 8}]),
        ([items, other], {"item": pa.array([1, 1]).dictionary_encode(), "other": [3]}),
        (["items:price"], []),
    ):
        near, far = (
            each.get_online_features(features, rows, True, now=at(5)) for each in (shop, client)
        )
        assert far.to_dict(True) == near.to_dict(True)
        assert far.statuses() == near.statuses()
        shared = [each.to_arrow(broadcast=False)[0] for each in (near, far)]
        assert shared[0] == shared[1]
        assert far.to_numpy().shape == near.to_numpy().shape


def test_it_writes_publishes_and_searches_with_exact_values(serve, store, tmp_path):
    schema = [
        Field(name="v", dtype=types.Int64),
        Field(name="e", dtype=types.Array(types.Float32), vector_index=True),
    ]
    applied(store, table("k ts v e", (1, at(0), 1, [1.0, 0.0])), schema=schema)
    client = client_of(serve(store), tmp_path / "client")
    assert client.publish("view").number == 1
    rows = {"k": [2, 3], "ts": [at(1)] * 2, "v": [2**53 + 1, None], "e": [[0.0, 1.0], None]}
    client.push("view_push", rows, to=PushMode.ONLINE_AND_OFFLINE)
    assert read(store, [2, 3]) == trained(store, [2, 3], at(2)) == [2**53 + 1, None]
    nearest = client.retrieve_online_documents_v2(["view:v"], 2, [0.0, 1.0]).to_dict()
    assert (nearest["k"], nearest["distance"][1]) == ([2, 1], pytest.approx(math.sqrt(2)))

    add(store, table("k ts v e", (1, at(5), 5, [1.0, 0.0])))
    assert client.publish("view", as_of=at(4)).number == 2
    client.materialize(at(5), at(5))
    assert read(client, [1]) == [5]
    assert client.rollback("view").number == 1
    assert client.versions("view") == store.versions("view")
    client.delete_online("view", {"k": [1]})
    assert read(client, [1]) == [None]
    assert client.runs(3) == store.runs(3)


def test_errors_keep_their_classes(server, tmp_path):
    client = client_of(server, tmp_path)
    with pytest.raises(errors.FeatureNotFoundException, match="Did you mean 'price'"):
        client.get_online_features(["items:prize"], {"item": [1]})
    with pytest.raises(errors.SchemaError, match="lack 'price'"):
        client.push("items_push", {"item": [1], "ts": [at(1)]})
    with pytest.raises(errors.RequestTooLargeError):
        client.get_online_features(["items:price"], {"item": [1] * 100_001})


def test_a_push_that_timed_out_can_be_sent_again_and_counts_once(serve, shop, tmp_path):
    server = serve(shop, "--shed-after=60000")
    client = client_of(server, tmp_path / "client", timeout_seconds=1)
    rows = {"user": [7], "ts": [at(9)]}
    with server.frozen(), pytest.raises(errors.OnlineStoreError, match="no answer in 1000 ms"):
        client.push("users_push", rows)
    wait_until(lambda: shop.runs()[0].operation == "push", "the first try to arrive")
    for clicks in (3, 4):
        client.push("users_push", rows)
        found = client.get_online_features(["users:clicks"], {"user": [7]})
        assert found.to_dict()["clicks"] == [clicks]


def test_it_falls_back_on_the_defaults_only_if_the_service_says_so(serve, store, tmp_path):
    options = {"defaults": {"items:price": -1.0}, "deadline": timedelta(milliseconds=50)}
    ranker = stock(store, fallback=["defaults"], **options)
    server = serve(store)
    stranger = client_of(server, tmp_path / "stranger")
    client = client_of(server, store.repo_path)
    rows = {"user": [7], "item": [1, 3]}
    assert client.get_online_features(ranker, rows).to_dict()["price"] == [9.5, 20.0]
    with server.frozen():
        assert client.get_online_features(ranker, rows).degraded["price"] == "defaults"
    server.stop()

    response = client.get_online_features(ranker, rows)
    assert response.to_dict() == rows | {
        "user": [7, 7],
        "price": [-1.0, -1.0],
        "tags": [None, None],
        "clicks": [None, None],
    }
    assert response.degraded == dict.fromkeys(("price", "tags", "clicks"), "defaults")
    with pytest.raises(errors.OnlineStoreError, match="Cannot reach"):
        client.get_online_features(["items:price"], rows)
    with pytest.raises(errors.OnlineStoreError, match="apply their definitions here too"):
        stranger.get_online_features(ranker, rows)

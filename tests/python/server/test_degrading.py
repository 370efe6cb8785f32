"""What stands in for a store that is down, and for a server that is overloaded."""

import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from featurewell import (
    ExpressionView,
    FeatureService,
    Field,
    errors,
    types,
)
from featurewell.on_demand_feature_view import on_demand_feature_view
from hosting import GET, error_of, metric, over_grpc, rank, ranking, repository, stock
from serving import applied, installed, reopened
from support import at, table
from testbed import servers
from testbed.feature_server import ask
from testbed.servers import wait_until

DEFAULTS = {"items:price": -1.0, "users:clicks": -1}
QUICK = timedelta(milliseconds=200)


@pytest.fixture
def on_redis(own_redis, tmp_path):
    return repository(tmp_path / "shop", online_store=own_redis.settings)


def served(answer):
    """The prices and clicks, and the fallback of each."""
    columns, marks = answer.columns(), answer.json["metadata"].get("degraded", {})
    assert set(answer.headers.get("featurewell-degraded", "").split(",")) - {""} == {
        *marks.values()
    }
    return columns["price"], columns["clicks"][0], marks.get("price"), marks.get("clicks")


def test_with_no_fallback_a_store_that_is_down_is_an_error(serve, on_redis, own_redis):
    stock(on_redis, defaults=DEFAULTS)
    server = serve(on_redis)
    assert served(rank(server, [1])) == ([9.5], 2, None, None)
    own_redis.kill()
    answer = rank(server, [1])
    assert (answer.status, "Cannot use Redis" in error_of(answer)) == (503, True)
    assert over_grpc(server, (GET, ranking([1])))[0]["code"] == "UNAVAILABLE"
    assert server.ask("/health").status == 200


def test_every_degraded_answer_says_so_and_is_counted_and_logged(serve, on_redis, own_redis):
    stock(on_redis, defaults=DEFAULTS, fallback=["cache", "defaults"])
    server = serve(on_redis)
    rank(server, [1, 2, 3])
    own_redis.kill()
    for _ in range(20):
        assert served(rank(server, [1, 2])) == ([9.5, -1.0], 2, "cache", "cache")
    arrow = rank(server, [1], {"Accept": "application/vnd.apache.arrow.stream"})
    assert pa.ipc.open_stream(arrow.body).schema.field("price").metadata[b"degraded"] == b"cache"
    assert over_grpc(server, (GET, ranking([1])))[0]["headers"]["featurewell-degraded"] == "cache"
    assert metric(server, "degraded_answers_total", service="ranker", fallback="cache") == 22
    server.stop()
    lines = server.events("degraded")
    assert sum(line.get("count", 1) for line in lines) == 22
    assert "Cannot use Redis" in lines[0]["error"]


def test_what_the_cache_lacks_gets_its_default_and_a_count_is_never_too_low(
    serve, on_redis, own_redis
):
    many = pa.table({"item": range(1000), "ts": [at(0)] * 1000, "price": [2.0] * 1000})
    ranker = stock(on_redis, defaults=DEFAULTS, fallback=["cache", "defaults"])
    ranker.feature_view_projections[0] = applied(on_redis, many, ["item"], name="items").projection
    on_redis.apply(ranker)
    on_redis.publish(ranker)
    server = serve(on_redis)
    server.ask("/get-online-features", {"features": ["items:price"], "entities": {"item": [1]}})
    own_redis.kill()
    answer = rank(server, [1, 500])
    assert served(answer) == ([2.0, -1.0], -1, "defaults", "defaults")
    assert answer.columns("statuses")["price"] == ["PRESENT", "NOT_FOUND"]


@pytest.mark.parametrize("change", ["push", "delete"])
def test_the_cache_never_stands_in_for_live_rows_or_deletions(serve, on_redis, own_redis, change):
    stock(on_redis, defaults=DEFAULTS, fallback=["cache", "defaults"])
    server = serve(on_redis)
    rank(server, [1])
    if change == "push":
        on_redis.push("items_push", {"item": [1], "ts": [at(9)], "price": [1.0], "tags": [[]]})
    else:
        on_redis.delete_online("items", {"item": [1]})
    assert served(rank(server, [1]))[0] == [1.0 if change == "push" else -1.0]
    own_redis.kill()
    assert served(rank(server, [1])) == ([-1.0], 2, "defaults", "cache")


def test_fallbacks_are_tried_in_their_order(serve, own_redis, tmp_path):
    with servers.Redis() as spare:
        stores = {"main": own_redis.settings, "spare": spare.settings}
        store = repository(tmp_path / "shop", online_stores=stores)
        stock(store, ["main", "spare"], defaults=DEFAULTS, fallback=["cache", "spare", "defaults"])
        warm, cold = serve(store), serve(store, "--cache-size=0")
        rank(warm, [1])
        own_redis.kill()
        assert served(rank(warm, [1])) == ([9.5], 2, "cache", "cache")
        assert served(rank(cold, [1])) == ([9.5], 2, "spare", "spare")
    assert served(rank(cold, [1])) == ([-1.0], -1, "defaults", "defaults")


def test_when_the_fallbacks_run_out_the_stores_error_comes(on_redis, own_redis):
    ranker = stock(on_redis, fallback=["cache"])
    own_redis.kill()
    with pytest.raises(errors.OnlineStoreError, match=r"Cannot use Redis.*No fallback"):
        on_redis.get_online_features(ranker, {"user": [7], "item": [1]})


def test_only_the_views_of_the_failed_store_degrade_and_what_they_feed(own_redis, tmp_path, caplog):
    store = repository(tmp_path, online_stores={"far": own_redis.settings})
    near = applied(store, table("k ts a", (1, at(0), 1)), name="near")
    far = applied(store, table("k ts b", (1, at(0), 2)), name="far", online_store="far")
    sums = ExpressionView(name="sums", sources=[near, far], features={"c": "a + b", "d": "a + 1"})

    @on_demand_feature_view(
        sources=[far], schema=[Field(name="e", dtype=types.Int64)], mode="python"
    )
    def doubled(rows):
        return {"e": [b * 2 for b in rows["b"]]}

    service = FeatureService(
        name="s", features=[near, far, sums, doubled], fallback=["defaults"], defaults={"sums:c": 0}
    )
    store.apply([sums, doubled, service])
    store.publish(service)
    assert store.get_online_features(service, {"k": [1]}).degraded == {}
    own_redis.kill()
    for reader in (store, reopened(store)):
        response = reader.get_online_features(service, {"k": [1]})
        assert list(response.to_dict().values()) == [[1], [1], [None], [0], [2], [None]]
        assert response.degraded == dict.fromkeys("bce", "defaults")
    assert caplog.text.count("Cannot use Redis") == 2


def test_a_server_starts_while_its_store_is_down_and_recovers(serve, on_redis, own_redis):
    stock(on_redis, defaults=DEFAULTS, fallback=["cache", "defaults"])
    own_redis.kill()
    server = serve(on_redis)
    assert served(rank(server, [1])) == ([-1.0], -1, "defaults", "defaults")
    own_redis.start()
    wait_until(lambda: served(rank(server, [1])) == ([9.5], 2, None, None), "the store's values")


@pytest.mark.parametrize("has_record", [True, False])
def test_a_store_that_has_lost_its_data_counts_as_down(serve, on_redis, own_redis, has_record):
    stock(on_redis, defaults=DEFAULTS, fallback=["cache", "defaults"])
    server = serve(on_redis)
    rank(server, [1])
    if not has_record:
        next(on_redis.repo_path.rglob("runs.sqlite")).unlink()
    own_redis.call("FLUSHALL")
    assert served(rank(server, [1])) == ([9.5], 2, "cache", "cache")


def test_a_breaker_spares_a_frozen_store_until_it_answers_again(serve, on_redis, own_redis):
    stock(on_redis, defaults=DEFAULTS, fallback=["defaults"], deadline=QUICK)
    server = serve(on_redis, "--cache-size=0")
    rank(server, [1])
    before = own_redis.call("INFO")["total_connections_received"]
    with own_redis.frozen():
        for _ in range(100):
            assert served(rank(server, [1])) == ([-1.0], -1, "defaults", "defaults")
        assert metric(server, "store_breaker_open", store="default") == 1
    assert "no answer in 200 ms" in server.events("degraded")[0]["error"]
    wait_until(lambda: served(rank(server, [1]))[0] == [9.5], "the breaker to close")
    assert own_redis.call("INFO")["total_connections_received"] - before < 30
    assert metric(server, "store_breaker_open", store="default") == 0


@contextmanager
def all_frozen(postgres):
    with postgres.frozen(), ExitStack() as thawing:
        for child in Path(f"/proc/{postgres.pid}/task/{postgres.pid}/children").read_text().split():
            os.kill(int(child), signal.SIGSTOP)
            thawing.callback(os.kill, int(child), signal.SIGCONT)
        yield


def test_postgresql_has_a_deadline_too(tmp_path):
    with installed(), servers.Postgres() as postgres:
        store = repository(tmp_path, online_store=postgres.settings)
        ranker = stock(store, defaults=DEFAULTS, fallback=["defaults"], deadline=QUICK)
        rows = {"user": [7], "item": [1]}
        wait_until(lambda: not store.get_online_features(ranker, rows).degraded, "a read")
        with all_frozen(postgres):
            # The first waits for an answer, and the second for a connection.
            answers = [store.get_online_features(ranker, rows) for _ in range(2)]
        assert [answer.degraded["price"] for answer in answers] == ["defaults"] * 2


def test_requests_share_the_few_connections_that_postgresql_allows(serve, tmp_path):
    with installed(), servers.Postgres() as postgres, ThreadPoolExecutor(120) as pool:
        stock(store := repository(tmp_path, online_store=postgres.settings))
        server = serve(store, "--store-deadline=60000")
        with all_frozen(postgres):
            answers = [pool.submit(rank, server, [1]) for _ in range(120)]
            wait_until(lambda: metric(server, "requests_in_flight") == 120, "the requests")
        assert {answer.result().status for answer in answers} == {200}


def test_overload_reads_only_essential_features_and_then_sheds(serve, own_redis, tmp_path):
    store = repository(tmp_path / "shop", online_stores={"slow": own_redis.settings})
    stock(store, defaults=DEFAULTS, essential=["users:clicks"])
    store.publish(applied(store, table("k ts v", (1, at(0), 1)), online_store="slow"))
    limits = ("--essential-above=1", "--shed-above=2", "--essential-after=60000")
    server = serve(store, *limits, "--store-deadline=60000")
    assert served(rank(server, [1])) == ([9.5], 2, None, None)
    slow = {"features": ["view:v"], "entities": {"k": [1]}}
    with ThreadPoolExecutor() as pool, own_redis.frozen():

        def block(count):
            waiting = pool.submit(server.ask, "/get-online-features", slow)
            wait_until(lambda: metric(server, "requests_in_flight") == count, "the request")
            return waiting

        first = block(1)
        assert served(rank(server, [1])) == ([-1.0], 2, "overload", None)
        second = block(2)
        shed = rank(server, [1])
        assert (shed.status, shed.headers["retry-after"]) == (503, "1")
        assert over_grpc(server, (GET, ranking([1])))[0]["code"] == "RESOURCE_EXHAUSTED"
        assert server.ask("/health").status == 200
    assert first.result().columns()["v"] == second.result().columns()["v"] == [1]
    assert served(rank(server, [1])) == ([9.5], 2, None, None)


def test_a_request_that_has_waited_for_a_core_reads_less_or_is_shed(serve, store):
    stock(store, defaults=DEFAULTS, essential=["users"])

    def after_a_stall(server):
        with closing(server.connect()) as connection:
            ask(connection, "/health")
            with server.frozen():
                body = {"feature_service": "ranker", "entities": {"user": [7], "item": [1]}}
                connection.request("POST", "/get-online-features", json.dumps(body).encode())
                time.sleep(0.3)
            response = connection.getresponse()
            return response.status, response.getheader("featurewell-degraded")

    assert after_a_stall(serve(store, "--shed-after=60000")) == (200, "overload")
    assert after_a_stall(serve(store, "--shed-after=200")) == (503, None)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"fallback": ["spare"]}, "no online store 'spare'"),
        ({"fallback": ["default"]}, "second store of none"),
        ({"fallback": ["defaults", "cache"]}, "Put that one last"),
        ({"fallback": "cache"}, "in brackets"),
        ({"essential": ["items:prize"]}, "Did you mean 'items:price'"),
        ({"deadline": 50}, "Give a timedelta"),
    ],
)
def test_apply_refuses_what_could_never_stand_in(store, options, words):
    with pytest.raises(errors.FeaturewellError, match=words):
        stock(store, **options)


def test_the_registry_keeps_all_that_a_service_declares(store):
    ranker = stock(store, fallback=["cache", "defaults"], essential=["users"], deadline=QUICK)
    assert store.get_feature_service("ranker") == ranker

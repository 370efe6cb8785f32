"""Clients keep asking while stores fail, versions switch, definitions change and servers stop."""

import http.client
import random
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import timedelta

import pyarrow as pa
import pytest

from featurewell import ExpressionView, FeatureService, Field, types
from featurewell.cli.server import binary
from featurewell.on_demand_feature_view import on_demand_feature_view
from hosting import metric, rank, repository, stock
from serving import add, applied
from support import at
from testbed.feature_server import FeatureServer, ask
from testbed.servers import free_port, wait_until

KEYS = 2000


@contextmanager
def asking(server, check, clients=4):
    """Each client calls `check(connection, rng)` until the block ends. It gives a way to wait for
    more of what `check` returns."""
    done, seen = threading.Event(), [Counter() for _ in range(clients)]

    def client(number):
        rng = random.Random(number)
        with closing(server.connect()) as connection:
            while not done.is_set():
                seen[number][check(connection, rng)] += 1

    def wait_for(outcome, count=30):
        def so_far():
            for future in filter(lambda each: each.done(), futures):
                future.result()
            return sum(each[outcome] for each in seen)

        goal = so_far() + count
        wait_until(lambda: so_far() >= goal, f"answers that are {outcome!r}")

    with ThreadPoolExecutor(clients) as pool:
        futures = [pool.submit(client, number) for number in range(clients)]
        try:
            yield wait_for
        finally:
            done.set()
    for future in futures:
        future.result()


def test_no_value_is_wrong_or_unmarked_while_redis_fails_and_versions_switch(
    serve, own_redis, tmp_path
):
    """A value is its version's number and its key. Both views always switch together."""

    def rows(name, number):
        values = [number * KEYS + key for key in range(KEYS)]
        return pa.table({"k": range(KEYS), "ts": [at(number)] * KEYS, name: values})

    store = repository(tmp_path / "shop", online_store=own_redis.settings)
    service = FeatureService(
        name="both",
        features=[applied(store, rows(name, 1), name=name) for name in "ab"],
        defaults={"a:a": -1, "b:b": -1},
        fallback=["cache", "defaults"],
        deadline=timedelta(milliseconds=150),
    )
    store.apply(service)
    store.publish(service)
    versions = {"begun": 1, "done": 1}

    def publish():
        versions["begun"] += 1
        for name in "ab":
            add(store, rows(name, versions["begun"]), name)
        store.publish(service)
        versions["done"] += 1

    def check(connection, rng):
        keys, oldest = rng.sample(range(KEYS), rng.choice([1, 40])), versions["done"]
        body = {"feature_service": "both", "entities": {"k": keys}}
        answer = ask(connection, "/get-online-features", body)
        columns, marks = answer.columns(), answer.json["metadata"].get("degraded", {})
        numbers = set()
        for name in "ab":
            for key, value in zip(keys, columns[name], strict=True):
                if value != -1 or marks.get(name) != "defaults":
                    assert value % KEYS == key
                    numbers.add(value // KEYS)
        assert len(numbers) <= 1
        assert all((1 if marks else oldest) <= number <= versions["begun"] for number in numbers)
        assert bool(marks) == ("featurewell-degraded" in answer.headers)
        return "degraded" if marks else "whole"

    with asking(serve(store), check) as wait_for:
        for _ in range(2):
            for _ in range(4):
                publish()
                wait_for("whole")
            with own_redis.frozen():
                wait_for("degraded")
            wait_for("whole")
            publish()
            own_redis.kill()
            wait_for("degraded")
            own_redis.start()
            wait_for("whole")
            own_redis.call("FLUSHALL")
            wait_for("degraded")
            publish()
            wait_for("whole")


def test_new_definitions_are_served_with_no_failed_request(serve, shop):
    def check(connection, _):
        body = {"feature_service": "ranker", "entities": {"user": [7], "item": [1]}}
        return ask(connection, "/get-online-features", body).columns().get("scaled", [None])[0]

    items = shop.get_feature_view("items")
    with asking(serve(shop), check) as wait_for:
        wait_for(None)
        for factor in (2, 3):
            name = f"times_{factor}"
            view = ExpressionView(
                name=name, sources=[items], features={"scaled": f"price*{factor}"}
            )
            shop.apply([view, FeatureService(name="ranker", features=[view])])
            if factor == 3:
                shop.delete_feature_view("times_2")
            wait_for(9.5 * factor)


@pytest.mark.parametrize("with_python", [False, True])
def test_sigterm_lets_every_request_that_has_arrived_finish(own_redis, tmp_path, with_python):
    store = repository(tmp_path / "shop", online_store=own_redis.settings)
    stock(store)
    options = ("--drain-delay=1", "--store-deadline=60000")
    with (
        FeatureServer(store.repo_path, *options, with_python=with_python) as server,
        closing(server.connect()) as idle,
        ThreadPoolExecutor() as pool,
    ):
        ask(idle, "/health")
        with own_redis.frozen():
            waiting = pool.submit(rank, server, [1])
            wait_until(lambda: metric(server, "requests_in_flight") == 1, "the request")
            stopped = pool.submit(server.stop)
            wait_until(lambda: server.ask("/health").status == 503, "the health check to fail")
            assert idle.sock.recv(1) == b""
            with pytest.raises(ConnectionRefusedError):
                server.ask("/health")
        assert waiting.result().columns()["price"] == [9.5]
        assert waiting.result().headers["connection"] == "close"
        stopped.result()


def test_busy_clients_lose_no_request_to_a_drain(serve, shop):
    def check(connection, _):
        is_new = connection.sock is None
        with suppress(*((ConnectionError, http.client.HTTPException) if is_new else ())):
            return ask(connection, "/v1/services").status
        connection.close()
        return "refused"

    server = serve(shop)
    with asking(server, check) as wait_for:
        wait_for(200, 200)
        server.stop()
        wait_for("refused")


def test_only_requests_that_use_a_function_take_the_gil(serve, shop):
    began = shop.repo_path / "began"

    @on_demand_feature_view(
        sources=[shop.get_feature_view("items")], schema=[Field(name="x", dtype=types.Float64)]
    )
    def hog(rows):
        import ctypes

        began.touch()
        # Unlike CDLL, it keeps the GIL.
        ctypes.PyDLL(None).sleep(3)
        return {"x": rows["price"]}

    shop.apply(hog)
    server = serve(shop, with_python=True)
    with ThreadPoolExecutor() as pool:
        body = {"features": ["hog:x"], "entities": {"item": [1]}}
        hogging = pool.submit(server.ask, "/get-online-features", body)
        wait_until(began.exists, "the function")
        time.sleep(0.1)
        assert rank(server, [1]).status == 200
        assert not hogging.done()
    assert hogging.result().columns()["x"] == [9.5]


def test_the_store_serves_until_it_is_told_to_stop(shop):
    port, until = free_port(), threading.Event()
    with ThreadPoolExecutor() as pool:
        serving = pool.submit(shop.serve, port=port, until=until, max_rows=5, workers=4)
        try:
            wait_until(
                lambda: ask(http.client.HTTPConnection("127.0.0.1", port), "/health"), "the server"
            )
        finally:
            until.set()
    assert serving.result() is None


def test_both_commands_explain_their_options_and_refuse_a_taken_port(server, shop):
    def run(*command):
        done = subprocess.run(
            command, cwd=shop.repo_path, capture_output=True, text=True, timeout=60
        )
        return done.returncode, done.stdout + done.stderr

    for command in ([binary()], [sys.executable, "-m", "featurewell", "serve"]):
        status, text = run(*command, "--help")
        assert (status, "--disk-cache" in text) == (0, True)
        status, text = run(*command, "--cache-size", "lots")
        assert (status, "--cache-size" in text) == (2, True)
        status, text = run(*command, "-p", str(server.port), "-w", "2", "--no-access-log")
        assert (status, "Cannot listen on" in text) == (1, True), text
    assert "libpython" not in run("ldd", binary())[1]

"""Feature logs, metrics and the server's own log."""

import pyarrow.parquet as pq
import pytest

from featurewell import (
    Entity,
    ExpressionView,
    FeatureService,
    FeatureView,
    Field,
    RequestSource,
    types,
)
from featurewell.feature_logging import LoggingConfig
from featurewell.infra.offline_stores.file_source import FileLoggingDestination
from hosting import metric, rank, stock
from serving import add, applied, clock
from support import at, table
from testbed.feature_server import ask
from testbed.servers import wait_until


def logging(sample_rate=1.0):
    return LoggingConfig(FileLoggingDestination(path="logs"), sample_rate)


def test_labels_join_to_what_was_served_by_request_id(serve, store):
    ranker = stock(store, logging_config=logging(), defaults={"items:price": -1.0})
    assert store.get_feature_service("ranker") == ranker
    server = serve(store)
    began = clock()
    rank(server, [1, 2], {"X-Request-Id": "first"})
    add(store, table("item ts price tags", (1, at(9), 5.0, ["x"])), "items")
    store.publish("items")
    rank(server, ["1", "99"], {"X-Request-Id": "second"})
    server.stop()

    log = pq.read_table(store.repo_path / "logs").sort_by("__request_id").to_pydict()
    assert began < log["__log_timestamp"][0] < log["__log_timestamp"][2] < clock()
    assert log["items__price__status"] == [1, 2, 1, 3]
    assert log["items__price__timestamp"][:3] == [at(1), at(2), at(9)]
    assert (log["__items__version"], log["__users__version"]) == ([1, 1, 2, 2], [1] * 4)
    assert log["__degraded"] == [False] * 4

    source = ranker.log_source()
    store.apply(
        FeatureView(name="log", entities=[Entity(name="item")], on=["request_id"], source=source)
    )
    labels = table("request_id item", ("second", 1), ("first", 1), ("first", 2), ("third", 1))
    joined = store.get_historical_features(labels, ["log:items__price", "log:users__clicks"])
    assert joined.to_arrow()["items__price"].to_pylist() == [5.0, 9.5, -1.0, None]


def test_request_fields_are_logged_in_their_declared_types(serve, store):
    view = applied(store, table("k ts v", (1, at(0), 2.0)))
    request = RequestSource(name="r", schema=[Field(name="n", dtype=types.Float64)])
    product = ExpressionView(name="e", sources=[view, request], features={"p": "v * n"})
    service = FeatureService(name="s", features=[product], logging_config=logging())
    store.apply([product, service])
    store.publish(view)
    server = serve(store, "--log-flush=1")
    for key, number in ((1, 3), (1.0, "0.5"), ("1", 1.5)):
        entities = {"k": [key], "n": [number], "password": ["unneeded"]}
        server.ask("/get-online-features", {"feature_service": "s", "entities": entities})
    wait_until(lambda: metric(server, "logged_rows_total") == 3, "the log")
    log = pq.read_table(store.repo_path / "logs").sort_by("n")
    assert log.select(["k", "n", "e__p"]).to_pydict() == {
        "k": [1, 1, 1],
        "n": [0.5, 1.5, 3.0],
        "e__p": [1.0, 3.0, 6.0],
    }
    assert "password" not in log.column_names
    store.write_logged_features(log.drop_columns("log_date"), service)
    assert pq.read_table(store.repo_path / "logs").num_rows == 6


def test_all_servers_sample_the_same_share_of_requests(serve, store):
    stock(store, logging_config=logging(0.25))
    body = {"feature_service": "ranker", "entities": {"user": [7], "item": [1]}}
    for server in (serve(store), serve(store)):
        connection = server.connect()
        for number in range(1000):
            ask(connection, "/get-online-features", body, {"X-Request-Id": str(number)})
        server.stop()
    counts = pq.read_table(store.repo_path / "logs")["__request_id"].value_counts().field("counts")
    assert 200 < len(counts) < 300
    assert set(counts.to_pylist()) == {2}


def test_a_log_that_cannot_be_written_fails_no_request_and_is_tried_again(serve, store):
    stock(store, logging_config=logging())
    (store.repo_path / "logs").write_text("in the way")
    server = serve(store, "--log-flush=1")
    assert rank(server, [1]).status == 200
    wait_until(lambda: server.events("feature_log_delayed"), "the warning")
    (store.repo_path / "logs").unlink()
    wait_until(lambda: metric(server, "logged_rows_total") == 1, "the row")


def test_metrics_count_requests_nulls_and_defaults_and_give_freshness(serve, store):
    stock(store, defaults={"items:price": 0.0})
    server = serve(store)
    rank(server, [1, 2, 3, 99])
    rank(server, ["x"])
    server.ask("/unknown/4711")
    route = {"route": "/get-online-features"}
    assert metric(server, "requests_total", **route, status="200") == 1
    assert metric(server, "requests_total", **route, status="400") == 1
    assert metric(server, "request_seconds_count", **route) == 2
    assert metric(server, "requests_total", route="other", status="404") == 1
    of_items = [f"view_{kind}values_total" for kind in ("", "null_", "default_")]
    assert [metric(server, name, view="items") for name in of_items] == [8, 3, 2]
    assert metric(server, "view_version", view="items") == 1
    for view, newest in (("items", at(3)), ("users", at(2))):
        age = (clock() - newest).total_seconds()
        assert metric(server, "view_freshness_seconds", view=view) == pytest.approx(age, abs=60)
    store.push("users_push", {"user": [7], "ts": [clock()]})
    rank(server, [1])
    assert metric(server, "view_freshness_seconds", view="users") < 60


def test_the_access_log_keeps_a_callers_text_inside_one_line_of_json(serve, shop):
    server = serve(shop, "--access-log")
    forged = 'x\n{"event":"forged"}\n'
    server.ask("/v1/features", {"features": ["items:price"], "entities": {"item": [forged]}})
    server.stop()
    (line,) = server.events("request")
    assert (line["status"], "forged" in line["error"]) == (400, True)
    assert not server.events("forged")

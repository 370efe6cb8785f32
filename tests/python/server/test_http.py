"""Feast's routes, and ours under /v1/."""

import json
import math
from datetime import date, timedelta
from decimal import Decimal

import openapi_spec_validator
import pyarrow as pa
import pytest

from featurewell import ExpressionView, FeatureService, Field, types
from featurewell.on_demand_feature_view import on_demand_feature_view
from hosting import error_of, rank
from serving import add, applied, clock, read, trained
from support import at, table
from testbed.servers import wait_until

ARROW = "application/vnd.apache.arrow.stream"
EPOCH = "1970-01-01T00:00:00Z"


def test_an_answer_has_feasts_form(server):
    body = {"features": ["items:price"], "entities": {"item": [1, 2, 99]}}
    assert server.ask("/get-online-features", body).json == {
        "results": [
            {"values": [1, 2, 99], "statuses": ["PRESENT"] * 3, "event_timestamps": [EPOCH] * 3},
            {
                "values": [9.5, None, None],
                "statuses": ["PRESENT", "NULL_VALUE", "NOT_FOUND"],
                "event_timestamps": ["2026-01-01T01:00:00Z", "2026-01-01T02:00:00Z", EPOCH],
            },
        ],
        "metadata": {"feature_names": ["item", "price"]},
    }


def test_a_column_of_length_one_stands_for_every_row(server):
    assert rank(server, ["3", "1"], full_feature_names=True).columns() == {
        "user": [7, 7],
        "item": [3, 1],
        "items__price": [20.0, 9.5],
        "items__tags": [["c"], ["a", "b"]],
        "users__clicks": [2, 2],
    }
    assert rank(server, []).columns()["price"] == []


def test_arrow_comes_for_those_who_accept_it(server):
    answer = rank(server, [1, 99], {"Accept": ARROW})
    assert answer.headers["content-type"] == ARROW
    assert pa.ipc.open_stream(answer.body).read_all().to_pydict() == rank(server, [1, 99]).columns()
    with_statuses = rank(server, [1, 99], {"Accept": ARROW}, include_statuses=True)
    columns = pa.ipc.open_stream(with_statuses.body).read_all().to_pydict()
    assert (columns["price__status"], columns["price__ts"][0]) == ([1, 3], at(1))


def test_a_request_id_is_kept_or_made(server):
    assert rank(server, [1], {"X-Request-Id": "r-17"}).headers["x-request-id"] == "r-17"
    made = {rank(server, [1], {"X-Request-Id": "a b"}).headers["x-request-id"] for _ in range(2)}
    assert [len(one) for one in made] == [32, 32]


VALUES = {
    "float32": (pa.array([0.1], pa.float32()), 0.10000000149011612),
    "whole": (pa.array([3.0]), 3.0),
    "nan": (pa.array([math.nan]), "NaN"),
    "infinite": (pa.array([[-math.inf, 1e300]]), ["-Infinity", 1e300]),
    "int8": (pa.array([-5], pa.int8()), -5),
    "int64": (pa.array([2**53 + 1]), 2**53 + 1),
    "uint64": (pa.array([2**64 - 1], pa.uint64()), 2**64 - 1),
    "flag": (pa.array([True]), True),
    "text": (pa.array(['"é\\\n\x00</b>'], pa.large_string()), '"é\\\n\x00</b>'),
    "bytes": (pa.array([b"\x00\xff"]), "AP8="),
    "time": (pa.array([at(5)]), 1_767_243_600),
    "day": (pa.array([date(2026, 1, 15)]), "2026-01-15"),
    "decimal": (pa.array([Decimal("1.50")]), "1.50"),
    "gaps": (pa.array([[[1, None], None, []]]), [[1, None], None, []]),
    "struct": (pa.array([{"a": 1, "b": ["x"]}]), {"a": 1, "b": ["x"]}),
    "map": (pa.array([[("a", 1.5)]], pa.map_(pa.string(), pa.float64())), {"a": 1.5}),
    "by_number": (pa.array([[(1, "a")]], pa.map_(pa.int32(), pa.string())), {"1": "a"}),
}


def test_what_json_gives_of_every_type_can_be_pushed_back(serve, store):
    stored = {name: array for name, (array, _) in VALUES.items()}
    store.publish(applied(store, pa.table({"k": [1], "ts": [at(0)]} | stored)))
    server = serve(store)
    references = [f"view:{name}" for name in VALUES]

    given = server.ask("/get-online-features", {"features": references, "entities": {"k": [1]}})
    spelled = {name: [value] for name, (_, value) in VALUES.items()}
    assert json.dumps(given.columns()) == json.dumps({"k": [1]} | spelled)

    rows = spelled | {"k": [2], "ts": ["2026-01-01 00:00:00.000120"]}
    pushed = server.ask("/push", {"push_source_name": "view_push", "df": rows})
    assert (pushed.status, pushed.body) == (200, b"")
    both = store.get_online_features(references, {"k": [1, 2]}).to_dict()
    assert all(repr(both[name][0]) == repr(both[name][1]) for name in VALUES), both
    again = server.ask("/get-online-features", {"features": references, "entities": {"k": [2]}})
    assert again.columns("event_timestamps")["flag"] == ["2026-01-01T00:00:00.000120Z"]


def test_rows_may_come_as_pandas_writes_them(serve, store):
    store.publish(applied(store, table("k ts v note", (1, at(0), 1.0, "a"))))
    server = serve(store)
    rows = {
        "k": {"0": 2, "1": 3},
        "ts": "2026-01-01T00:00:00",
        "v": {"0": math.nan, "1": 2**40},
        "note": {"0": "NaN", "1": math.nan},
    }
    answer = server.ask("/write-to-online-store", {"feature_view_name": "view", "df": rows})
    assert answer.json is None
    assert str(read(store, [2, 3])) == str([math.nan, 2.0**40])
    assert read(store, [2, 3], "view:note") == ["NaN", None]


def test_a_push_counts_once_for_its_idempotency_key(serve, shop):
    server = serve(shop)
    body = {"push_source_name": "users_push", "df": {"user": [7], "ts": [str(at(9))]}}
    for key in ("a", "a", "b"):
        assert server.ask("/push", body, {"Idempotency-Key": key}).status == 200
    assert rank(server, [1]).columns()["clicks"] == [4]


def test_a_push_can_go_to_the_history(serve, store):
    applied(store, table("k ts v", (1, at(0), "a")))
    rows = {"k": [1], "ts": [str(at(1))], "v": ["b"]}
    serve(store).ask("/push", {"push_source_name": "view_push", "df": rows, "to": "offline"})
    assert (read(store, [1]), trained(store, [1], at(2))) == ([None], ["b"])


def test_materializing_publishing_and_rolling_back(serve, store):
    applied(store, table("k ts v", (1, at(0), "a"), (2, at(5), "b"), (3, at(9), "c")))
    server = serve(store)
    assert server.ask("/materialize", {"start_ts": str(at(0)), "end_ts": str(at(1))}).json is None
    assert read(store, [1, 2, 3]) == ["a", None, None]
    server.ask("/materialize-incremental", {"end_ts": str(at(6)), "feature_views": ["view"]})
    assert read(store, [1, 2, 3]) == ["a", "b", None]
    later = server.ask("/materialize?async=true", {"start_ts": str(at(0)), "end_ts": str(at(9))})
    assert (later.status, later.json) == (202, {"status": "accepted", "feature_views": ["view"]})
    wait_until(lambda: read(store, [3]) == ["c"], "the rows")

    add(store, table("k ts v", (1, at(10), "z")))
    (version,) = server.ask("/v1/publish", {"names": ["view"]}).json["versions"]
    assert (version["number"], read(store, [1])) == (2, ["z"])
    server.ask("/v1/rollback", {"name": "view"})
    kept = server.ask("/v1/versions?name=view").json["versions"]
    assert [(each["number"], each["active"]) for each in kept] == [(1, True), (2, False)]
    server.ask("/v1/delete", {"feature_view_name": "view", "keys": {"k": [1]}})
    assert read(store, [1, 2]) == [None, "b"]
    runs = server.ask("/v1/runs?limit=2").json["runs"]
    assert [run["operation"] for run in runs] == ["delete_online", "rollback"]


READ, KEYS = "/get-online-features", {"entities": {"item": [1]}}
PRICE, ROW = {"features": ["items:price"]}, {"item": [1], "ts": [str(at(1))]}
PUSH = {"push_source_name": "items_push"}
SOON = str(clock() + timedelta(days=1))


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        (READ, b"{", 422, "one JSON object"),
        (READ, b"[1]", 422, "one JSON object"),
        (READ, b'{"entities": {"item": ["\xff"]}}', 422, "UTF-8"),
        (READ, PRICE, 422, "lacks 'entities'"),
        (READ, {"features": "items:price"} | KEYS, 422, "'features' must be a list"),
        (READ, PRICE | {"entities": {"item": 1}}, 422, "not a list"),
        (READ, KEYS, 400, "No features"),
        (READ, {"features": ["price"]} | KEYS, 400, "'view:feature'"),
        (READ, {"features": ["item:price"]} | KEYS, 404, "Did you mean 'items'"),
        (READ, {"features": ["items:prize"]} | KEYS, 404, "Did you mean 'price'"),
        (READ, {"features": ["items:price"] * 2} | KEYS, 400, "two columns"),
        (READ, {"features": [{"view": 5}]} | KEYS, 400, "view"),
        (READ, {"features": ['{"view":' + "[" * 10**5 + "]" * 10**5 + "}"]} | KEYS, 404, "view"),
        (READ, {"feature_service": "rank"} | KEYS, 404, "'rank'"),
        (READ, PRICE | {"entities": {"id": [1]}}, 400, "no 'item'"),
        (READ, PRICE | {"entities": {"item": ["x"]}}, 400, "'x'"),
        (READ, PRICE | {"entities": {"item": [1.5]}}, 400, "1.5"),
        (READ, PRICE | {"entities": {"item": [{"a": 1}]}}, 400, "item"),
        (READ, PRICE | {"entities": {"item": [1, 2], "user": [1, 2, 3]}}, 400, "has 2 values"),
        (READ, PRICE | KEYS | {"now": "noon"}, 422, "'now'"),
        ("/v1/features", PRICE | KEYS | {"full_names": True}, 422, "no 'full_names'"),
        ("/push", {"push_source_name": "item", "df": ROW}, 422, "'item'"),
        ("/push", PUSH | {"df": ROW, "to": "both"}, 400, "'to' is 'both'"),
        ("/push", PUSH | {"df": ROW}, 400, "lack 'price', 'tags'"),
        ("/push", PUSH | {"df": ROW | {"price": [1, 2]}}, 400, "has 2"),
        ("/push", PUSH | {"df": ROW | {"price": ["low"], "tags": [[]]}}, 400, "'low'"),
        ("/push", PUSH | {"df": {"item": 1, "ts": SOON, "price": 1, "tags": [[]]}}, 400, "ahead"),
        ("/materialize", {"start_ts": "soon", "end_ts": str(at(1))}, 422, "'start_ts'"),
        ("/materialize", {}, 400, "start_ts and end_ts"),
        ("/search", PRICE | {"top_k": 1, "query_string": "a"}, 400, "by vector"),
        ("/v1/rollback", {"name": "items"}, 400, "version"),
        ("/v1/versions", None, 422, "lacks 'name'"),
        ("/v1/publish", {"names": ["items"], "path": "/etc"}, 422, "no 'path'"),
        ("/nothing", None, 404, "no such route"),
        (READ, None, 405, "takes POST"),
    ],
    ids=lambda value: value if isinstance(value, str | int) else "",
)
def test_a_callers_mistake_is_a_4xx_that_names_it(server, path, body, status, words):
    answer = server.ask(path, body)
    assert (answer.status, words in error_of(answer)) == (status, True), answer.body


def test_errors_have_the_form_of_their_route(server):
    body = {"features": ["none:price"]} | KEYS
    feasts = json.loads(server.ask(READ, body).json)
    assert (feasts["module"], feasts["class"]) == ("feast.errors", "FeatureViewNotFoundException")
    assert server.ask("/v1/features", body).json["error"]["class"] == feasts["class"]
    assert server.ask(READ, PRICE).json["detail"][0]["loc"] == ["body", "entities"]


def test_like_works_beside_the_copy_of_re2_that_grpc_brings(serve, store):
    view = applied(store, table("k ts v", (1, at(0), "brand-17")))
    features = {"fits": "v LIKE 'b%d_1_'"}
    store.apply(ExpressionView(name="e", sources=[view], features=features))
    store.publish(view)
    answer = serve(store).ask(READ, {"features": ["e:fits"], "entities": {"k": [1]}})
    assert answer.columns()["fits"] == [True]


def test_the_openapi_document_is_valid_and_every_route_in_it_exists(server):
    document = server.ask("/v1/openapi.json").json
    openapi_spec_validator.validate(document)
    assert len(document["paths"]) > 15
    for path, methods in document["paths"].items():
        assert server.ask(path, {} if "post" in methods else None).status in (200, 400, 422), path


@pytest.fixture
def with_function(shop):
    items = shop.get_feature_view("items")

    @on_demand_feature_view(sources=[items], schema=[Field(name="root", dtype=types.Float64)])
    def roots(rows):
        if rows["price"].isna().any():
            raise ValueError("no price")
        return {"root": rows["price"] ** 0.5}

    shop.apply([roots, FeatureService(name="rooted", features=[roots])])
    return shop


def test_the_binary_refuses_by_name_only_services_that_need_python(serve, with_function):
    server = serve(with_function)
    refused = server.ask(READ, {"feature_service": "rooted"} | KEYS)
    assert refused.status == 501
    assert "service 'rooted': Feature view 'roots'" in error_of(refused)
    assert rank(server, [1]).status == 200


def test_serve_runs_python_functions_and_outlives_their_failures(serve, with_function):
    server = serve(with_function, with_python=True)
    failed = server.ask(READ, {"feature_service": "rooted", "entities": {"item": [2]}})
    assert (failed.status, "ValueError: no price" in error_of(failed)) == (500, True)
    assert server.ask(READ, {"feature_service": "rooted"} | KEYS).columns()["root"] == [9.5**0.5]

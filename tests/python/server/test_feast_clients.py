"""Feast's remote store and a stock gRPC client, unchanged."""

import pyarrow as pa

import featurewell
from featurewell import ExpressionView, FeatureService, Field, RequestSource, types
from hosting import GET, in_feast, over_grpc, ranking, repository
from serving import applied, read
from support import at, table


def test_feasts_remote_store_reads_writes_and_searches(serve, tmp_path):
    store = repository(tmp_path / "shop")
    goods = table(
        "item ts price tags seen size vector",
        (1, at(1), 10.0, ["a"], at(2), {"width": 10}, [1.0, 0.0]),
    )
    schema = [
        Field(name="price", dtype=types.Float64),
        Field(name="tags", dtype=types.Array(types.String)),
        Field(name="seen", dtype=types.UnixTimestamp),
        Field(name="size", dtype=types.Struct({"width": types.Int64})),
        Field(name="vector", dtype=types.Array(types.Float32), vector_index=True),
    ]
    view = applied(store, goods, ["item"], name="goods", schema=schema)
    store.apply(FeatureService(name="shelf", features=[view]))
    store.publish(view)

    found = in_feast("remote_store.py", serve(store).url, str(store.repo_path), folder=tmp_path)

    assert found["service"] == {
        "item": [1, 4, 99],
        "price": [10.0, 4.0, None],
        "tags": [["a"], ["new"], None],
        "seen": [at(2).timestamp(), at(12).timestamp(), None],
        "size": [{"width": 10}, {"width": 40}, None],
        "vector": [[1.0, 0.0], [0.0, 1.0], None],
    }
    assert isinstance(found["service"]["price"][0], float)
    assert found["full"]["goods__price__ts"] == [at(1).timestamp(), at(24).timestamp(), 0]
    assert found["nearest"] == [4.0]
    assert "'nothing'" in found["error"]
    assert store.get_online_features(["goods:seen"], {"item": [4]}).to_dict()["seen"] == [at(12)]


def test_a_stock_grpc_client_reads_under_both_names(server):
    versioned = ranking([1, 2, 99]) | {"include_feature_view_version_metadata": True}
    first, second, info, *healths, unknown = over_grpc(
        server,
        (GET, versioned, {"x-request-id": "r-1"}),
        ("/GrpcFeatureServer/GetOnlineFeatures", versioned, {"x-request-id": "r-1"}),
        ("/feast.serving.ServingService/GetFeastServingInfo", {}),
        *(
            ("/grpc.health.v1.Health/Check", {"service": name})
            for name in ("", "feast.serving.ServingService", "GrpcFeatureServer", "other")
        ),
    )

    assert first == second
    assert first["headers"] == {"x-request-id": "r-1"}
    assert first["metadata"] == {
        "feature_names": {"val": ["item", "user", "price", "tags", "clicks"]},
        "feature_view_metadata": [{"name": "items", "version": 1}, {"name": "users", "version": 1}],
    }
    _, user, price, tags, clicks = first["results"]
    assert user["values"] == [{"int64_val": "7"}] * 3
    assert price == {
        "values": [{"double_val": 9.5}, {}, {}],
        "statuses": ["PRESENT", "NULL_VALUE", "NOT_FOUND"],
        "event_timestamps": [f"{day}T0{hour}:00:00Z" for day, hour in TIMES],
    }
    assert tags["values"] == [{"string_list_val": {"val": ["a", "b"]}}, {"string_list_val": {}}, {}]
    assert clicks["values"] == [{"int64_val": "2"}] * 3
    assert info["version"] == featurewell.__version__
    assert [health["status"] for health in healths] == ["SERVING"] * 3
    assert unknown["code"] == "NOT_FOUND"


TIMES = [("2026-01-01", 1), ("2026-01-01", 2), ("1970-01-01", 0)]


def test_grpc_takes_request_fields_and_writes_and_names_mistakes(serve, store):
    view = applied(store, table("k ts v", (1, at(0), 1.5)))
    lists = pa.table({"k": [1], "ts": [at(0)], "gaps": [[1, None]], "raw": [b"\x00\xff"]})
    store.publish(applied(store, lists, name="odd"))
    request = RequestSource(name="r", schema=[Field(name="n", dtype=types.Array(types.Int64))])
    total = {"total": "v * list_sum(n)"}
    store.apply(ExpressionView(name="sum", sources=[view, request], features=total))
    store.publish(view)
    one = {"entities": {"k": {"val": [{"string_val": "1"}]}}}
    context = {"request_context": {"n": {"val": [{"int64_list_val": {"val": [1, 3]}}]}}}
    typed = {"k": {"int64_val": 3}, "ts": {"unix_timestamp_val": 9}, "v": {"double_val": 3.5}}
    texts = {"k": "2", "ts": "2026-01-01T05:00:00Z", "v": "2.5"}

    computed, odd, pushed, written, *failures = over_grpc(
        serve(store),
        (GET, {"features": {"val": ["sum:total"]}} | one | context),
        (GET, {"features": {"val": ["odd:gaps", "odd:raw"]}} | one),
        ("/GrpcFeatureServer/Push", {"stream_feature_view": "view_push", "features": texts}),
        (
            "/GrpcFeatureServer/WriteToOnlineStore",
            {"feature_view_name": "view", "typed_features": typed},
        ),
        (GET, {"features": {"val": ["sum:total"]}} | one),
        (GET, {"features": {"val": ["view:w"]}} | one),
        (GET, "1aff01"),
        (GET, ""),
        ("/GrpcFeatureServer/Push", {"stream_feature_view": "view_push", "features": {"k": "2"}}),
    )

    assert computed["results"][1]["values"] == [{"double_val": 6.0}]
    assert [result["values"][0] for result in odd["results"][1:]] == [
        {"list_val": {"val": [{"int64_val": "1"}, {}]}},
        {"bytes_val": "AP8="},
    ]
    assert pushed["status"]
    assert written["status"]
    assert read(store, [2, 3]) == [2.5, 3.5]
    assert [failure["code"] for failure in failures] == [
        "INVALID_ARGUMENT",
        "NOT_FOUND",
        *["INVALID_ARGUMENT"] * 3,
    ]
    assert "'n'" in failures[0]["details"]
    assert "lack" in failures[-1]["details"]

"""Requests and responses."""

import asyncio
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from featurewell import ExpressionView, FeatureService, FeatureStore, Field, RequestSource, errors
from featurewell.on_demand_feature_view import on_demand_feature_view
from featurewell.online_response import FieldStatus
from featurewell.types import Array, Float64, Int64, String
from serving import applied, read
from support import DAY, at, table


@pytest.fixture
def ranker(store):
    users = applied(store, table("user ts age", (7, at(0), 30)), ["user"], name="users")
    history = table("item ts price kind", ("a", at(0), 2.0, "toy"), ("b", at(1), None, "book"))
    items = applied(store, history, ["item"], name="items")
    cross = applied(
        store, table("user item ts clicks", (7, "b", at(0), 3)), ["user", "item"], name="cross"
    )
    kinds = applied(store, table("kind ts share", ("toy", at(0), 0.5)), ["kind"], name="kinds")
    request = RequestSource(name="request", schema=[Field(name="budget", dtype=Float64)])
    fit = ExpressionView(
        name="fit",
        sources=[users, items, request],
        features={"left": "budget - price", "months": "age * 12"},
    )
    service = FeatureService(
        name="ranker",
        features=[
            users,
            items[["price"]],
            cross,
            kinds.with_join_key_map({"kind": "items:kind"}),
            fit,
        ],
        defaults={"cross:clicks": 0},
    )
    store.apply([fit, service])
    store.publish(service)
    return service


REQUEST = {"user": [7], "item": ["a", "b", "c"], "budget": [10]}
ANSWER = {
    "user": [7, 7, 7],
    "item": ["a", "b", "c"],
    "age": [30, 30, 30],
    "price": [2.0, None, None],
    "clicks": [0, 3, 0],
    "share": [0.5, None, None],
    "left": [8.0, None, None],
    "months": [360, 360, 360],
}


def test_one_user_and_many_candidates_give_what_training_does(store, ranker):
    response = store.get_online_features(ranker, REQUEST)
    labels = {
        "user": [7] * 3,
        "item": REQUEST["item"],
        "budget": [10] * 3,
        "event_timestamp": [at(9)] * 3,
    }
    training = store.get_historical_features(labels, ranker).to_arrow()

    assert list(response.to_dict().items()) == list(ANSWER.items())
    assert response.to_arrow() == training.drop_columns(["budget", "event_timestamp"])
    assert response.to_df().equals(response.to_arrow().to_pandas())


@pytest.mark.parametrize("form", [list, tuple, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist])
def test_rows_may_be_dicts_or_a_table(store, ranker, form):
    rows = [{"user": 7, "item": item, "budget": 10} for item in "abc"]

    assert store.get_online_features(ranker, form(rows)).to_dict() == ANSWER


def test_a_status_tells_of_the_value_before_its_default(store, ranker):
    response = store.get_online_features(ranker, REQUEST)
    present, null, absent = FieldStatus.PRESENT, FieldStatus.NULL_VALUE, FieldStatus.NOT_FOUND

    assert response.statuses()["price"] == [present, null, absent]
    assert response.statuses()["clicks"] == [absent, present, absent]
    assert response.statuses()["left"] == [present, null, null]
    assert response.proto.metadata.feature_names.val == list(ANSWER)
    assert response.proto.results[3].event_timestamps[:2] == [at(0), at(1)]


def test_event_timestamps_follow_each_column(store, ranker):
    response = store.get_online_features(
        ["items:price"], {"item": ["b", "c"]}, full_feature_names=True
    )
    expected = {"item": ["b", "c"], "item__ts": [0, 0], "items__price": [None, None]}
    expected["items__price__ts"] = [int(at(1).timestamp()), 0]

    assert list(response.to_dict(include_event_timestamps=True).items()) == list(expected.items())
    assert response.to_arrow(include_event_timestamps=True) == pa.table(
        expected, response.to_arrow(True).schema
    )


def test_the_shared_row_can_be_had_apart(store, ranker):
    shared, candidates = store.get_online_features(ranker, REQUEST).to_arrow(broadcast=False)

    assert shared.to_pylist() == [{"user": 7, "age": 30, "months": 360}]
    assert candidates.to_pydict() == {
        name: ANSWER[name] for name in ("item", "price", "clicks", "share", "left")
    }


@pytest.mark.parametrize("rows", [REQUEST | {"item": []}, []])
def test_no_candidates_give_no_rows(store, ranker, rows):
    assert store.get_online_features(ranker, rows).to_dict() == {name: [] for name in ANSWER}


def test_to_numpy_is_a_float_matrix_unless_that_would_lose_something(store, ranker):
    numbers = store.get_online_features(["items:price", "users:age"], REQUEST)
    applied(store, table("k ts v", (1, at(0), 2**53 + 1)))
    store.publish("view")

    np.testing.assert_array_equal(numbers.to_numpy(), [[2, 30], [np.nan, 30], [np.nan, 30]])
    assert numbers.to_numpy(np.float32).dtype == np.float32
    assert store.get_online_features(["items:kind"], REQUEST).to_numpy().tolist() == [
        ["toy"],
        ["book"],
        [None],
    ]
    assert store.get_online_features(["view:v"], {"k": [1]}).to_numpy().tolist() == [[2**53 + 1]]


def test_a_list_of_keys_gives_lists(store, ranker):
    request = RequestSource(name="cart", schema=[Field(name="cart", dtype=Array(String))])
    prices = store.get_feature_view("items").with_join_key_map({"item": "cart"})
    store.apply(
        ExpressionView(
            name="total", sources=[prices, request], features={"total": "list_sum(price)"}
        )
    )

    response = store.get_online_features(
        [prices[["kind"]], "total:total"], {"cart": [["a", "z", "a"], [], None]}
    )

    assert response.to_dict()["kind"] == [["toy", None, "toy"], [], None]
    assert response.to_dict()["total"][0] == 4.0


@pytest.mark.parametrize("mode", ["pandas", "python"])
def test_a_python_function_runs_on_each_request(store, ranker, mode):
    @on_demand_feature_view(
        sources=[store.get_feature_view("users")],
        schema=[Field(name="next", dtype=Int64)],
        mode=mode,
    )
    def birthday(rows):
        return {"next": [age + 1 for age in rows["age"]]}

    store.apply(birthday)

    assert store.get_online_features(["birthday:next"], [{"user": 7}], True).to_dict() == {
        "user": [7],
        "birthday__next": [31],
    }


def test_a_failure_of_a_python_function_names_its_view(store, ranker):
    @on_demand_feature_view(
        sources=[store.get_feature_view("users")], schema=[Field(name="x", dtype=Int64)]
    )
    def broken(rows):
        return {"x": [1 / 0]}

    store.apply(broken)

    with pytest.raises(errors.TransformError, match="view 'broken' failed: ZeroDivisionError"):
        store.get_online_features(["broken:x"], [{"user": 7}])


@pytest.mark.parametrize(
    "keys", [["7"], [7.0], np.array([7], np.uint8), pa.array([7], pa.uint64()), range(7, 8)]
)
def test_an_integer_key_is_found_in_any_form(store, ranker, keys):
    assert store.get_online_features(["users:age"], {"user": keys}).to_dict() == {
        "user": [7],
        "age": [30],
    }


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (
            {"usr": [7], "item": ["a"], "budget": [1]},
            KeyError,
            "no 'user', a key of the view 'users'.*Did you mean 'usr'",
        ),
        (
            {"user": [7], "item": ["a"]},
            errors.RequestDataNotFoundInEntityRowsException,
            "no 'budget', a field",
        ),
        (REQUEST | {"user": [7, 8]}, ValueError, "'user' has 2 values and 'item' has 3"),
        (REQUEST | {"user": ["seven"]}, errors.DataError, "key 'user'.*seven"),
        (REQUEST | {"user": [7.5]}, errors.DataError, "7.5"),
        (
            REQUEST | {"item": [1]},
            errors.SchemaError,
            "'item' is string in the view, and int64 here",
        ),
        (REQUEST | {"user": 7}, errors.ArgumentError, r"Write \[7\]"),
        (REQUEST | {"user": [7, "x", 9]}, errors.DataError, "Give them all one type"),
        ([{"user": 7}, {"item": "a"}], errors.ArgumentError, "Row 0 of entity_rows lacks 'item'"),
        (REQUEST | {"item": ["a"] * 1_000_001}, errors.ArgumentError, "may have 1,000,000 rows"),
        (None, errors.ArgumentError, "entity_rows must be"),
    ],
)
def test_a_bad_request_names_its_cause(store, ranker, rows, error, message):
    with pytest.raises(error, match=message):
        store.get_online_features(ranker, rows)


def test_a_row_is_served_through_its_ttl(store):
    applied(store, table("k ts v", (1, at(0), 1)), ttl=DAY)
    store.publish("view")

    assert read(store, [1], now=at(24)) == [1]
    assert read(store, [1], now=at(24) + timedelta(microseconds=1)) == [None]


@pytest.mark.parametrize("options", [{"match": "exact"}, {"on": ["request"]}])
def test_some_views_are_offline_only(store, options):
    applied(store, table("k request ts v", (1, 1, at(0), 1)), **options)

    for use in (lambda: read(store, [1]), lambda: store.publish("view")):
        with pytest.raises(ValueError, match="offline only"):
            use()
    assert store.materialize(at(0), at(1)) == {}


def test_reads_work_from_coroutines_and_threads(store, ranker):
    async def gather():
        return await asyncio.gather(
            *(store.get_online_features_async(ranker, REQUEST) for _ in range(20))
        )

    with ThreadPoolExecutor(8) as threads:
        publishes = [threads.submit(store.publish, ranker) for _ in range(3)]
        responses = list(
            threads.map(lambda _: store.get_online_features(ranker, REQUEST), range(2000))
        )

    assert all(response.to_dict() == ANSWER for response in [*responses, *asyncio.run(gather())])
    assert max(publish.result().number for publish in publishes) == 4


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_and_its_parent_read_side_by_side(each_kind):
    applied(each_kind, table("k ts v", *((k, at(0), k) for k in range(50))))
    each_kind.publish("view")

    def read_many(key):
        return all(read(each_kind, [key]) == [key] for _ in range(100))

    with ThreadPoolExecutor(2) as threads:
        in_parent = [threads.submit(read_many, key) for key in range(10)]
        children = []
        for key in range(10, 15):
            if (pid := os.fork()) == 0:
                is_right = False
                try:
                    is_right = read_many(key)
                finally:
                    os._exit(0 if is_right else 1)
            children.append(pid)

    assert [os.waitpid(pid, 0)[1] for pid in children] == [0] * 5
    assert all(reader.result() for reader in in_parent)


def test_a_publish_by_another_process_is_seen_by_the_next_read(store):
    applied(store, table("k ts v", (1, at(0), 1)))
    assert read(store, [1]) == [None]

    subprocess.run(
        [sys.executable, "-m", "featurewell", "-c", store.repo_path, "publish", "view"], check=True
    )

    assert read(store, [1]) == read(FeatureStore(store.repo_path), [1]) == [1]

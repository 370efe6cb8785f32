"""What every back end must do."""

import math
import threading
from datetime import date, timedelta
from decimal import Decimal

import pyarrow as pa
import pytest

from featurewell import Aggregation, FeatureService
from featurewell.online_response import FieldStatus
from serving import add, applied, clock, read, reopened
from support import DAY, HOUR, at, table

COUNT = Aggregation(name="v", function="count", time_window=DAY)


def test_a_read_gives_each_keys_newest_row_and_says_why_it_has_none(any_store):
    history = table("k ts v", (1, at(30), 1), (1, at(31), 2), (2, at(31), None), (3, at(0), 3))
    applied(any_store, history, ttl=DAY)

    version = any_store.publish("view")
    response = any_store.get_online_features(["view:v"], {"k": [1, 2, 3, 4, None, 1]}, now=at(32))

    assert (version.number, version.rows) == (1, 3)
    assert response.to_dict() == {"k": [1, 2, 3, 4, None, 1], "v": [2, None, None, None, None, 2]}
    assert [status.name for status in response.statuses()["v"]] == [
        *("PRESENT", "NULL_VALUE", "OUTSIDE_MAX_AGE", "NOT_FOUND", "NOT_FOUND", "PRESENT")
    ]


def test_values_keep_their_type_and_bits(any_store):
    point = pa.struct([("x", pa.float32()), ("tags", pa.list_(pa.string()))])
    columns = {
        "flag": pa.array([True, False, None]),
        "tiny": pa.array([-128, 127, None], pa.int8()),
        "narrow": pa.array([-(2**31), 2**31 - 1, None], pa.int32()),
        "wide": pa.array([-(2**63), 2**53 + 1, None]),
        "unsigned": pa.array([2**64 - 1, 0, None], pa.uint64()),
        "real": pa.array([math.inf, -0.0, None]),
        "text": pa.array(["", "é\0\r\n" * 99, None]),
        "long_text": pa.array(["a", "", None], pa.large_string()),
        "blob": pa.array([b"", b"\0\xff", None]),
        "day": pa.array([date(1, 1, 1), date(9999, 12, 31), None]),
        "instant": pa.array([1, -1, None], pa.timestamp("ns", "Asia/Kathmandu")),
        "money": pa.array([Decimal("1.50"), Decimal("-0.01"), None]),
        "list": pa.array([[], [1, None, 3], None]),
        "flags": pa.array([[True, None, False], [], None]),
        "nested": pa.array([[["a"], [], None], [[None, ""]], None]),
        "fixed": pa.array([[1, 2], [3, None], [5, 6]], pa.list_(pa.float32(), 2)),
        "map": pa.array([[("a", 1), ("b", None)], [], None], pa.map_(pa.string(), pa.int64())),
        "point": pa.array([{"x": 0.5, "tags": ["t"]}, {"x": None, "tags": None}, None], point),
    }
    view = applied(any_store, pa.table({"k": [1, 2, 3], "ts": [at(0)] * 3} | columns))
    any_store.publish(view)
    any_store.push("view_push", pa.table({"k": [4, 5, 6], "ts": [at(0)] * 3} | columns))
    labels = {"k": [1, 2, 3, 1, 2, 3, 9], "event_timestamp": [at(1)] * 7}
    expected = any_store.get_historical_features(labels, [view]).to_arrow().select(list(columns))

    response = any_store.get_online_features([view], {"k": [1, 2, 3, 4, 5, 6, 9]})

    response.to_arrow().validate(full=True)
    for name in columns:
        assert response.to_arrow()[name] == expected[name], name
    for name in ("point", "nested", "text"):
        assert read(any_store, [5, 1], f"view:{name}") == columns[name].take([1, 0]).to_pylist()


def test_nan_is_not_null(any_store):
    applied(any_store, table("k ts v", (1, at(0), math.nan)))
    any_store.publish("view")

    response = any_store.get_online_features(["view:v"], {"k": [1]})

    assert math.isnan(response.to_dict()["v"][0])
    assert response.statuses()["v"] == [FieldStatus.PRESENT]


def test_keys_may_be_empty_long_or_any_bytes(any_store):
    keys = ["", "{a}", "*", "\0", "a b\r\n", "x" * 5000, "x" * 5000 + "y"]
    applied(any_store, pa.table({"k": keys, "ts": [at(0)] * 7, "v": range(7)}))
    any_store.publish("view")
    assert read(any_store, keys) == list(range(7))

    any_store.push("view_push", {"k": keys, "ts": [at(1)] * 7, "v": list(range(10, 17))})
    any_store.delete_online("view", {"k": keys[-1:]})
    any_store.publish("view")

    assert read(any_store, keys) == [*range(10, 16), None]


def test_many_keys_all_come_back(any_store):
    keys = list(range(-20_000, 20_000, 2))
    applied(any_store, pa.table({"k": keys, "ts": [at(0)] * len(keys), "v": keys}))

    any_store.publish("view", memory_limit="1MB")

    assert read(any_store, list(range(-20_000, 20_000))) == [v for k in keys for v in (k, None)]


def test_the_last_three_versions_stay_and_pushes_outlive_them(any_store):
    applied(any_store, table("k ts v", *((1, at(hour), hour) for hour in range(1, 6))))
    reader = reopened(any_store)
    any_store.push("view_push", table("k ts v", (2, at(0), 77)))

    for hour in range(1, 6):
        any_store.publish("view", as_of=at(hour))
        assert read(reader, [1, 2]) == [hour, 77]

    assert [(v.number, v.active) for v in reader.versions("view")] == [(3, 0), (4, 0), (5, 1)]
    for number in (4, 3):
        assert any_store.rollback("view").number == number
        assert read(reader, [1, 2]) == [number, 77]
    with pytest.raises(ValueError, match=r"no version before the active one\. It keeps 3, 4, 5"):
        any_store.rollback("view")


def test_the_newest_write_wins_whatever_the_order(any_store):
    history = table("k ts created v", (1, at(5), at(5), "batch"))
    applied(any_store, history, created_timestamp_column="created")
    any_store.publish("view")

    for time, created, value, served in [
        (at(4), at(9), "older", "batch"),
        (at(5), None, "no created time", "batch"),
        (at(5), at(6), "created later", "created later"),
        (at(5), at(6), "a correction", "a correction"),
        (at(6), None, None, None),
        (at(5), at(9), "too late", None),
    ]:
        any_store.push("view_push", table("k ts created v", (1, time, created, value)))
        assert read(any_store, [1]) == [served]


def test_writers_that_race_lose_nothing(any_store):
    applied(any_store, table("k ts v", (0, at(0), 0)), name="latest")
    applied(any_store, table("k ts", (0, at(0))), aggregations=[COUNT])
    any_store.publish("view")

    def write(writer):
        for step in range(1 + writer, 81, 4):
            time = at(0) + timedelta(seconds=step)
            any_store.push("view_push", {"k": [1, 2, 1], "ts": [time] * 3})
            any_store.push("latest_push", {"k": [1], "ts": [time], "v": [step]})

    threads = [threading.Thread(target=write, args=(writer,)) for writer in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert read(any_store, [1, 2], now=at(1)) == [160, 80]
    assert read(any_store, [1], "latest:v") == [80]


def test_materialize_adds_to_the_active_version(any_store):
    applied(any_store, table("k ts v", *((k, at(1), 1) for k in range(100)), (0, at(3), 3)))
    any_store.materialize(at(1), at(2))
    add(any_store, table("k ts v", (1, at(0), 0), (200, at(0), 0), (201, at(4), 4)))

    any_store.materialize(at(0), at(0))
    assert read(any_store, [0, 1, 200, 201]) == [1, 1, 0, None]
    any_store.materialize(at(3), at(4))

    assert read(any_store, [0, 1, 200, 201]) == [3, 1, 0, 4]
    assert [version.number for version in any_store.versions("view")] == [1]


def test_a_deleted_key_stays_hidden_until_it_has_a_newer_row(any_store):
    latest = applied(any_store, table("k ts v", (1, at(0), 1), (2, at(0), 2)), name="latest")
    all_time = Aggregation(name="v", function="count")
    counted = applied(any_store, table("k ts", (1, at(0)), (2, at(0))), aggregations=[all_time])
    service = FeatureService(name="both", features=[latest, counted])

    def push(time):
        any_store.push("latest_push", table("k ts v", (1, time, 7)))
        any_store.push("view_push", table("k ts", (1, time)), idempotency_key="same")

    def served():
        return read(any_store, [1, 2], "latest:v"), read(any_store, [1, 2])

    any_store.publish(service)
    push(at(1))
    for view in (latest, counted):
        any_store.delete_online(view, {"k": [1]})

    for change in (lambda _: push(at(1)), any_store.publish, any_store.rollback):
        change(service)
        assert served() == ([None, 2], [0, 1])
    push(clock())
    assert served() == ([7, 2], [1, 1])


def test_windows_take_pushes_and_slide_with_the_clock(any_store):
    applied(
        any_store, table("k ts", *((1, at(hour / 10)) for hour in range(100))), aggregations=[COUNT]
    )
    any_store.publish("view")
    any_store.push("view_push", table("k ts", *((1, at(10 + hour / 10)) for hour in range(100))))

    counts = [read(any_store, [1, 2], now=at(hour)) for hour in (20, 25, 39, 44)]

    assert counts == [[200, 0], [190, 0], [50, 0], [0, 0]]


def test_a_view_with_no_keys_has_one_row(any_store):
    applied(any_store, table("ts v", (at(0), 1)), keys=())
    any_store.publish("view")
    any_store.push("view_push", table("ts v", (at(0) + HOUR, 2)))

    assert any_store.get_online_features(["view:v"], [{}, {}]).to_dict() == {"v": [2, 2]}


def test_teardown_leaves_nothing_to_serve(any_store):
    history = table("k ts v", (1, at(0), 1))
    applied(any_store, history)
    any_store.publish("view")
    any_store.push("view_push", table("k ts v", (2, at(0), 2)))

    any_store.teardown()
    applied(any_store, history)

    assert read(any_store, [1, 2]) == [None, None]
    assert any_store.versions("view") == []

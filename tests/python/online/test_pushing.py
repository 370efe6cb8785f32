"""Pushes, the archive, and the cut between batch and live events."""

import asyncio
from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pytest

from featurewell import (
    Aggregation,
    BatchFeatureView,
    Entity,
    FeatureView,
    Field,
    FileSource,
    PushMode,
    PushSource,
    errors,
)
from featurewell.types import Int64
from serving import add, applied, clock, read, reopened, trained
from support import DAY, HOUR, at, save, table

COUNT = [Aggregation(name="v", function="count")]
MINUTE = timedelta(minutes=1)


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"k": [1, 2], "ts": [at(1)] * 2}, "the rows lack 'v', 'w'"),
        (
            {"k": [1, None], "ts": [at(1)] * 2, "v": [5, 5], "w": [5, 5]},
            "1 of the rows has a null key or time",
        ),
        (
            {"k": [1, 2], "ts": [at(1), None], "v": [5, 5], "w": [5, 5]},
            "1 of the rows has a null key or time",
        ),
        (
            {"k": [1, 2], "ts": [at(1)] * 2, "v": [5, 5], "w": [5, 5.5]},
            "Column 'w' of 'the batch'.*5.5",
        ),
        (
            {"k": [1, 2], "ts": [at(1), clock() + DAY], "v": [5, 5], "w": [5, 5]},
            "over five minutes ahead",
        ),
        ({"k": [1, 2], "ts": [1, 2], "v": [5, 5], "w": [5, 5]}, "timestamp_format"),
    ],
)
def test_a_batch_is_checked_whole_before_any_of_it_is_written(store, bad, message):
    applied(store, table("k ts v w", (1, at(0), 0, 0)))
    store.publish("view")

    with pytest.raises(ValueError, match=message):
        store.push("view_push", bad, to=PushMode.ONLINE_AND_OFFLINE)

    assert read(store, [1]) == trained(store, [1], at(2)) == [0]


def test_a_row_may_be_a_little_ahead_of_the_clock(store):
    applied(store, table("k ts v", (1, at(0), 0)))

    store.push("view_push", table("k ts v", (1, clock() + 4 * MINUTE, 1)))

    assert read(store, [1]) == [1]


@pytest.mark.parametrize(
    ("to", "online", "offline"),
    [(PushMode.ONLINE, 1, 0), (PushMode.OFFLINE, 0, 1), (PushMode.ONLINE_AND_OFFLINE, 1, 1)],
)
def test_a_push_goes_where_it_is_told(store, to, online, offline):
    applied(store, table("k ts v", (1, at(0), 0)))
    store.publish("view")
    files = {file: file.read_bytes() for file in store.repo_path.glob("view/*")}

    store.push(
        "view_push",
        pd.DataFrame({"k": [1], "ts": [pd.Timestamp("2026-01-01 01:00")], "v": [1], "more": "x"}),
        to=to,
    )

    assert (read(store, [1]), trained(store, [1], at(1))) == ([online], [offline])
    assert trained(store, [1], at(0.5)) == [0]
    assert {file: file.read_bytes() for file in store.repo_path.glob("view/*")} == files
    store.publish("view")
    assert read(store, [1]) == [1]


def test_feasts_other_ways_to_write(store):
    applied(store, table("key ts v", (1, at(0), 0)), field_mapping={"key": "k"})

    store.write_to_online_store("view", inputs={"k": 2, "ts": at(0), "v": 2})
    store.write_to_online_store("view", inputs={"key": [3], "ts": [at(0)], "v": [3]})
    asyncio.run(store.push_async("view_push", table("k ts v", (4, at(0), 4))))
    asyncio.run(store.write_to_online_store_async("view", table("k ts v", (5, "2026-01-01", 5))))
    store.write_to_offline_store("view", table("v key ts", (6, 6, at(0))))

    assert read(store, [2, 3, 4, 5, 6]) == [2, 3, 4, 5, None]
    assert trained(store, [1, 2, 6], at(0)) == [0, None, 6]
    with pytest.raises(errors.PushSourceNotFoundException, match="Did you mean 'view_push'"):
        store.push("view_psh", table("k", (1,)))


def test_archived_rows_keep_their_own_time_unit_and_form(store):
    save("k,ts,v\n1,20260101,1\n", store.repo_path / "view" / "rows.csv")
    applied(store, None, timestamp_format="%Y%m%d")
    instant = int(at(1).timestamp()) * 10**9 + 1
    store.write_to_offline_store(
        "view", {"k": [1], "ts": pa.array([instant], pa.timestamp("ns")), "v": [2]}
    )

    labels = {"k": [1, 1], "event_timestamp": pa.array([instant - 1, instant], pa.timestamp("ns"))}
    result = store.get_historical_features(
        labels, ["view:v"], include_event_timestamps=True
    ).to_arrow()

    assert result["v"].to_pylist() == [1, 2]
    assert result["v__ts"].cast(pa.int64()).to_pylist() == [int(at(0).timestamp()) * 10**9, instant]


def test_a_batch_views_function_is_applied_to_pushed_rows(store):
    save(table("k ts cents", (1, at(0), 100)), store.repo_path / "prices.parquet")
    view = BatchFeatureView(
        name="view",
        entities=[Entity(name="k")],
        source=FileSource(path="prices.parquet"),
        udf=lambda rows: rows[["k", "ts"]].assign(v=rows["cents"] / 100),
        online=True,
    )
    store.apply(view)
    store.publish(view)

    store.write_to_online_store("view", table("k ts cents", (2, at(0), 250)))
    store.write_to_online_store("view", table("k ts v", (3, at(0), 3.5)), transform_on_write=False)

    assert read(store, [1, 2, 3]) == [1.0, 2.5, 3.5]


def test_an_hours_sum_is_the_same_offline_and_online(store):
    total = Aggregation(column="x", function="sum", time_window=HOUR, name="v")
    applied(store, table("k ts x", (1, at(0), 1), (1, at(0.1), 2)), aggregations=[total])
    store.publish("view")

    store.push("view_push", table("k ts x", (1, at(0.2), 4)))

    assert read(store, [1], now=at(0.5)) == trained(store, [1], at(0.5)) == [7]


def test_a_window_view_with_unpublished_events_is_an_error(store):
    applied(store, table("k ts", (1, at(0))), aggregations=COUNT)
    store.push("view_push", table("k ts", (1, at(1))))

    with pytest.raises(errors.NotPublishedError, match="Run `featurewell publish view`"):
        read(store, [1])
    store.publish("view")

    assert read(store, [1]) == [2]


def test_a_window_view_with_an_empty_source_needs_no_publish(store):
    applied(store, table("k ts", (1, at(0))).slice(0, 0), aggregations=COUNT)
    assert read(store, [1]) == [0]

    store.push("view_push", table("k ts", (1, at(1))))

    assert read(store, [1]) == trained(store, [1], at(2)) == [1]


def test_the_batch_takes_over_with_no_gap_and_no_double_count(store):
    applied(store, table("k ts", (1, at(0))), aggregations=COUNT)
    store.publish("view")
    store.push("view_push", table("k ts", (1, at(1)), (1, at(2)), (1, at(3))))
    add(store, table("k ts", (1, at(1)), (1, at(2))))

    for change in (store.publish, store.rollback, store.publish, store.publish, store.publish):
        change("view")
        assert read(store, [1]) == trained(store, [1], at(9)) == [4]


def test_a_publish_stops_if_the_batch_lacks_pushed_events(store):
    applied(store, table("k ts", (1, at(0))), aggregations=COUNT)
    store.publish("view")
    store.push("view_push", table("k ts", (1, at(1)), (1, at(2))))
    add(store, table("k ts", (1, at(2))))

    with pytest.raises(errors.PublishStoppedError, match="has 1 events and 2 were pushed"):
        store.publish("view")
    assert read(store, [1]) == [3]
    store.publish("view", force=True)

    assert read(store, [1]) == trained(store, [1], at(9)) == [2]


def test_before_the_cut_an_event_counts_only_if_it_is_new_and_within_the_lateness(store):
    history = table("k ts id", (1, at(0), "old"), (1, at(5), "newest"))
    applied(store, history, aggregations=COUNT, event_id_column="id")
    store.publish("view")

    store.push("view_push", history)
    store.push("view_push", table("k ts id", (1, at(4.5), "late"), (1, at(4.5), "late")))
    for time, event_id in [(at(3.5), "too late"), (at(4.5), None)]:
        with pytest.raises(errors.DataError, match="1 of the events is late"):
            store.push("view_push", table("k ts id", (1, at(6), "fine"), (1, time, event_id)))

    assert read(store, [1]) == trained(store, [1], at(9)) == [3]


def test_an_idempotency_key_makes_a_repeat_count_once_but_hides_no_other_rows(store):
    applied(store, table("k ts", (1, at(0))), aggregations=COUNT)
    store.publish("view")
    rows = table("k ts", (1, at(1)), (1, at(1)))

    store.push("view_push", rows, idempotency_key="a")
    reopened(store).push("view_push", rows, idempotency_key="a")
    assert read(store, [1]) == trained(store, [1], at(9)) == [3]
    store.push("view_push", rows.slice(1), idempotency_key="a")
    store.push("view_push", rows, idempotency_key="b")

    assert read(store, [1]) == trained(store, [1], at(9)) == [6]


def test_a_delay_applies_to_batch_rows_only(store):
    applied(store, table("k ts", (1, at(0))), aggregations=COUNT, delay=DAY)
    store.push("view_push", table("k ts", (1, at(1))))

    assert [trained(store, [1], at(hour)) for hour in (1, 2, 23, 24)] == [[0], [1], [1], [2]]


def test_training_can_wait_for_the_arrival_of_live_rows(store):
    applied(store, table("k ts", (1, at(0))), aggregations=COUNT, available_at_column="_arrived_at")
    store.publish("view")
    before = clock()

    store.push("view_push", table("k ts", (1, at(1))))

    assert trained(store, [1], before) == [1]
    assert trained(store, [1], clock()) == read(store, [1]) == [2]


def test_a_window_with_a_precision_keeps_a_bounded_state(store):
    def stored_bytes(count):
        times = pa.array(
            [*range(0, 36_000_000, 36_000_000 // count), 40_000_000], pa.timestamp("ms")
        )
        tiled = Aggregation(name="v", function="count", time_window=DAY, precision=HOUR)
        applied(store, pa.table({"k": [1] * len(times), "ts": times}), aggregations=[tiled])
        return store.publish("view").bytes

    assert stored_bytes(100_000) < 1.5 * stored_bytes(1_000) < 2_000


def test_a_read_before_the_newest_published_event_is_an_error_where_it_cannot_be_exact(store):
    applied(store, table("k ts", *((1, at(hour)) for hour in range(9))), aggregations=COUNT)
    store.publish("view")

    with pytest.raises(ValueError, match="is before the newest event that was published"):
        read(store, [1], now=at(3))


def test_a_push_source_needs_no_batch_source(store):
    schema = [Field(name="k", dtype=Int64), Field(name="x", dtype=Int64)]
    total = Aggregation("x", "sum", name="v")
    options = {"entities": [Entity(name="k")], "source": PushSource(name="live")}
    store.apply(FeatureView(name="view", schema=schema, aggregations=[total], **options))

    store.push("live", table("k event_timestamp x", (1, at(0), 1), (1, at(1), 2)))

    assert read(store, [1]) == trained(store, [1], at(2)) == [3]
    assert read(store, [1], "view:x") == [2]
    assert not store.plan(store.get_feature_view("view")).changes
    with pytest.raises(errors.DefinitionError, match="nothing says what type 'k' has"):
        store.apply(FeatureView(name="other", schema=schema[1:], **options))

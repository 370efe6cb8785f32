"""Versions, revisions and materializing."""

from datetime import timedelta

import pyarrow as pa
import pytest

from featurewell import Aggregation, FeatureService, Field, errors
from featurewell.types import Float64, Int64, String
from serving import add, applied, clock, open_store, read, trained
from support import DAY, HOUR, at, save, table


@pytest.mark.filterwarnings("ignore:.*matched no label")
def test_a_publish_takes_only_what_was_visible(store):
    history = table("k ts seen v", (1, at(0), None, 0), (1, at(1), at(5), 1), (1, at(6), None, 6))
    applied(store, history, available_at_column="seen", delay=HOUR)

    for hour, expected in [(0.5, None), (1, 0), (4, 0), (5, 1), (6.5, 1), (7, 6)]:
        store.publish("view", as_of=at(hour))
        assert read(store, [1]) == trained(store, [1], at(hour)) == [expected]


def test_rows_from_the_future_are_not_served(store):
    applied(store, table("k ts v", (1, at(0), 1), (1, clock() + DAY, 2)))

    store.materialize(at(0), clock() + 2 * DAY)

    assert read(store, [1]) == [1]


@pytest.fixture
def catalog(store):
    for day, rows in {"20260101": [(1, "old"), (2, "gone")], "20260102": [(1, "new")]}.items():
        save(table("k v", *rows), store.repo_path / "view" / f"dt={day}" / "part.parquet")
    applied(store, None, timestamp_field="dt", timestamp_format="%Y%m%d", snapshot=True)


def test_only_the_newest_copy_of_a_snapshot_is_served(store, catalog):
    store.materialize(at(0), at(1))
    assert read(store, [1, 2]) == ["old", "gone"]

    store.materialize_incremental(at(48))

    assert read(store, [1, 2]) == ["new", None]
    with pytest.raises(ValueError, match="a snapshot view takes no pushes"):
        store.write_to_online_store("view", table("k dt v", (1, at(50), "pushed")))


@pytest.mark.parametrize(
    "partition", [{"dt": "20260101"}, {"dt": 20260101}, "dt=20260101", "20260101"]
)
def test_one_partition_can_be_published(store, catalog, partition):
    assert store.publish("view", partition=partition).rows == 2
    assert read(store, [1, 2]) == ["old", "gone"]


def test_an_unknown_partition_is_an_error_and_not_an_empty_version(store, catalog):
    with pytest.raises(ValueError, match="no rows in the partition 'dt=20260109'"):
        store.publish("view", partition={"dt": "20260109"})


def test_a_service_switches_and_rolls_back_together(store):
    views = [
        applied(store, table("k ts v", (1, at(0), 0), (1, at(1), 1)), name=name) for name in "ab"
    ]
    store.apply(FeatureService(name="both", features=views))
    store.publish("both", as_of=at(0))
    add(store, table("k ts v", (2, at(1), 1.5)), "b")

    with pytest.raises(errors.DataError, match=r"view 'b'.*1\.5"):
        store.publish("both")
    assert read(store, [1], "a:v") == [0]
    assert len(list(store.repo_path.glob("data/*/*/*.segment"))) == 2
    (store.repo_path / "b" / "0001.parquet").unlink()
    assert {name: version.number for name, version in store.publish("both").items()} == {
        "a": 2,
        "b": 2,
    }
    store.rollback("both")

    assert read(store, [1], "a:v") == read(store, [1], "b:v") == [0]


def test_a_rollback_skips_a_version_that_was_rolled_back(store):
    applied(store, table("k ts v", (1, at(0), 0)))
    store.publish("view")
    store.publish("view")
    store.rollback("view")
    store.publish("view")

    assert store.rollback("view").number == 1
    assert store.rollback("view", to=3).number == 3


def test_incremental_materializing_misses_no_late_row_and_reads_only_what_is_new(store):
    applied(store, table("k ts v", *((k, at(10), 10) for k in range(100))), ttl=HOUR)
    store.materialize_incremental(at(10))
    add(store, table("k ts v", (200, at(9.5), 9), (201, at(10.5), 11)))

    store.materialize_incremental(at(10.2))
    assert (store.runs()[0].counts["rows_read"], store.runs()[0].counts["rows_loaded"]) == (2, 1)
    assert read(store, [1, 200, 201], now=at(10.5)) == [10, 9, None]
    store.materialize_incremental(at(11))

    assert read(store, [1, 200, 201], now=at(10.5)) == [10, 9, 11]


def test_incremental_progress_belongs_to_the_version(store):
    applied(store, table("k ts v", (1, at(0), 0), (2, at(5), 5)))
    store.publish("view", as_of=at(1))
    store.publish("view")
    store.rollback("view")

    store.materialize_incremental(at(6))

    assert read(store, [1, 2]) == [0, 5]


def test_many_small_additions_leave_few_segments(store):
    applied(store, table("k ts v", *((k, at(k / 100), k) for k in range(1000))))
    store.materialize(at(0), at(9))

    for k in range(901, 960):
        store.materialize(at(k / 100), at(k / 100))

    assert read(store, list(range(961))) == [*range(960), None]
    assert len(list(store.repo_path.glob("data/*/*/*.segment"))) <= 4


def test_event_timestamps_can_be_disabled(store):
    applied(store, table("k ts v", (1, at(1), "newer"), (1, at(0), "older")), ttl=HOUR)

    store.materialize(at(5), at(6), disable_event_timestamp=True)

    assert read(store, [1]) == ["newer"]


def test_a_changed_view_serves_as_it_was_until_it_is_published(store):
    history = table("k ts v w", (1, at(0), 1, "w"))
    applied(store, history, schema=[Field(name="v", dtype=Int64)])
    store.publish("view")
    applied(store, None, schema=[Field(name="v", dtype=String), Field(name="w", dtype=String)])
    store.push("view_push", table("k ts v w", (2, at(0), 2, "pushed")))

    assert read(store, [1, 2]) == [1, 2]
    with pytest.raises(
        KeyError, match="serves as it was before its last change, until it is published"
    ):
        read(store, [1], "view:w")
    store.publish("view")
    assert (read(store, [1, 2]), read(store, [1, 2], "view:w")) == (["1", "2"], ["w", "pushed"])
    store.rollback("view")
    assert read(store, [1, 2]) == [1, 2]


def test_pushed_rows_follow_a_view_into_a_revision_that_they_fit(store):
    applied(store, table("k ts v w", (1, at(0), 1, 1)))
    store.push("view_push", table("k ts v w", (2, at(0), 2, 2)))

    applied(store, None, schema=[Field(name="v", dtype=Float64)])
    store.publish("view")
    assert read(store, [1, 2]) == [1.0, 2.0]

    store.push("view_push", table("k ts v", (3, at(0), 3)))
    applied(store, None, schema=[Field(name="v", dtype=Float64), Field(name="w", dtype=Float64)])
    with pytest.warns(errors.FeaturewellWarning, match="do not fit it now"):
        store.publish("view")
    store.rollback("view")
    assert read(store, [3]) == [3.0]


def test_a_new_aggregation_counts_the_events_that_were_pushed_before_it(store):
    count = Aggregation(name="n", function="count")
    applied(store, table("k ts x", (1, at(0), 1)), aggregations=[count])
    store.publish("view")
    store.push("view_push", table("k ts x", (1, at(1), 10)))

    applied(store, None, aggregations=[count, Aggregation(name="v", function="sum", column="x")])
    store.push("view_push", table("k ts x", (1, at(2), 100)))
    assert read(store, [1], "view:n") == [3]
    store.publish("view")

    assert read(store, [1]) == [111]


def test_a_new_ttl_or_derived_feature_holds_at_once(store):
    applied(store, table("k ts v", (1, at(0), 1)))
    store.publish("view")
    assert read(store, [1], now=at(2)) == [1]

    applied(store, None, ttl=timedelta(hours=1), derived={"twice": "v * 2"})

    assert read(store, [1], now=at(2)) == [None]
    assert read(store, [1], "view:twice", now=at(1)) == [2]


def test_every_store_of_a_view_gets_every_write(tmp_path, settings_of):
    stores = {"near": {"type": "sqlite"}, "far": settings_of("redis")}
    store = open_store(tmp_path, online_stores=stores)
    history = table("k ts v", (1, at(0), 0), (1, at(1), 1), (3, at(0), 3))
    applied(store, history, online_store=["near", "far"])
    store.publish("view", as_of=at(0))
    store.publish("view")
    store.rollback("view")
    store.push("view_push", table("k ts v", (2, at(0), 2)))
    store.delete_online("view", {"k": [3]})

    for name, expected in [("near", [0, 2, None]), ("far", [0, 2, None]), ("default", [None] * 3)]:
        applied(store, None, online_store=name)
        assert read(store, [1, 2, 3]) == expected
    with pytest.raises(errors.ConfigError, match=r"no online store 'fra'.*Did you mean 'far'"):
        applied(store, None, online_store="fra")


def test_a_static_source_takes_pushes_as_they_come(store):
    applied(
        store, table("k v", (1, "first"), (1, "last"), (2, "other")), timestamp_field="", ttl=HOUR
    )
    store.publish("view")
    store.push("view_push", table("k v", (2, "pushed")))

    assert read(store, [1, 2]) == ["last", "pushed"]


def test_text_files_are_served_as_training_reads_them(store):
    save("k,ts,v\n007,1767225600,1.5\n8,1767225600,\n", store.repo_path / "view" / "rows.csv")
    applied(store, None, timestamp_format="s", schema=[Field(name="k", dtype=String)])
    store.publish("view")
    store.push("view_push", pa.table({"k": ["9"], "ts": [1767225600], "v": [2]}))

    assert read(store, ["007", "7", "8", "9"]) == [1.5, None, None, 2.0]


def test_each_change_is_a_run_with_its_plan_counts_and_error(store):
    applied(store, table("k ts v", (1, at(0), 0), (None, at(0), 0)))
    store.publish("view", as_of=at(3))
    with pytest.raises(ValueError, match="lack"):
        store.push("view_push", {"k": [1]})

    failed, published = store.runs()

    assert (published.number, published.operation, published.subject) == (1, "publish", "view")
    assert published.plan == [
        "view in default: make a version of the newest rows of 'view' as of 2026-01-01 03:00:00"
    ]
    assert published.counts == {"rows_read": 2, "rows_loaded": 1, "rows_with_null_key_or_time": 1}
    assert (published.state, failed.state) == ("succeeded", "failed")
    assert 0 < published.seconds < (clock() - published.started).total_seconds()
    assert "the rows lack 'v', 'ts'" in failed.error


def test_hot_ids_are_versioned_and_can_come_from_recent_labels(store):
    applied(store, table("k ts v", (1, at(0), 0)))
    labels = table(
        "k event_timestamp", *[(9, at(0))] * 5, (1, at(30)), (2, at(30)), (2, at(31)), (3, None)
    )
    assert store.get_hot_ids("k") is None

    assert store.set_hot_ids("k", [5, None, 5, 6]).ids.to_pylist() == [5, 6]
    assert store.set_hot_ids("k", labels=labels, top=2).ids.to_pylist() == [9, 2]
    assert store.set_hot_ids("k", labels=labels, within=DAY).ids.to_pylist() == [2, 1]

    assert (store.get_hot_ids("k").number, store.get_hot_ids("k", 1).ids.to_pylist()) == (3, [5, 6])
    store.set_hot_ids("k", [])
    with pytest.raises(ValueError, match="Only its last three are kept"):
        store.get_hot_ids("k", 1)

"""The lookup rules, each on rows that a reader can check by eye."""

from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pytest

from featurewell import FeatureService, errors, join
from support import DAY, HOUR, at, labels, save, table, values, view

HISTORY = table("k ts v", (1, at(1), "one"), (1, at(2), "two"), (2, at(1), "other"))


def test_before_excludes_the_labels_own_time():
    assert values(labels((1, at(1)), (1, at(2))), view(HISTORY, match="before")) == [None, "one"]


def test_exact_takes_only_the_labels_own_time():
    assert values(labels((1, at(2)), (1, at(2.5))), view(HISTORY, match="exact")) == ["two", None]


def test_on_adds_columns_that_must_be_equal():
    log = table("k request ts v", (1, "a", at(1), "for a"), (1, "b", at(2), "for b"))
    asked = table("k request event_timestamp", (1, "a", at(3)), (1, "c", at(3)))

    result = join(asked, [view(log, on=["request"])]).to_arrow()

    assert result.column_names == ["k", "request", "event_timestamp", "v"]
    assert result["v"].to_pylist() == ["for a", None]


def test_a_row_is_hidden_until_it_arrives_and_an_older_one_serves_meanwhile():
    history = table("k ts seen v", (1, at(1), None, "old"), (1, at(2), at(5), "late"))

    found = values(labels((1, at(4)), (1, at(5))), view(history, available_at_column="seen"))

    assert found == ["old", "late"]


def test_ttl_counts_from_the_event_time_not_from_the_delay():
    delayed = view(HISTORY, delay=HOUR, ttl=2 * HOUR)

    assert values(labels((2, at(1.5)), (2, at(3)), (2, at(3.5))), delayed) == [None, "other", None]


def test_created_time_hides_a_row_only_on_request():
    history = table("k ts made v", (1, at(1), at(1), "first"), (1, at(1), at(9), "corrected"))
    corrected = view(history, created_timestamp_column="made")

    assert values(labels((1, at(2))), corrected) == ["corrected"]
    assert values(labels((1, at(2))), corrected, filter_by_created_timestamp=True) == ["first"]


def test_a_key_that_left_the_newest_snapshot_is_null(tmp_path):
    save(table("k v", (1, "a"), (2, "b")), tmp_path / "dt=20260101" / "0.parquet")
    save(table("k v", (3, "c")), tmp_path / "dt=20260102" / "0.parquet")
    daily = view(
        tmp_path, timestamp_field="dt", timestamp_format="%Y%m%d", snapshot=True, delay=DAY
    )

    found = values(labels((1, at(9, day=1)), (1, at(9, day=2)), (1, at(9, day=3))), daily)

    assert found == [None, "a", None]


def test_scoring_takes_the_newest_row_whatever_the_labels_time():
    assert values(labels((1, at(0))), view(HISTORY), strict_pit=False) == ["two"]


def test_labels_without_a_time_need_scoring_and_are_then_at_the_present():
    now = datetime.now(UTC)
    history = view(table("k ts v", (1, now - HOUR, "fresh"), (2, now - 2 * DAY, "stale")), ttl=DAY)
    keys = pa.table({"k": [1, 2]})

    assert values(keys, history, strict_pit=False) == ["fresh", None]
    with pytest.raises(errors.EntityTimestampInferenceException, match="strict_pit=False"):
        join(keys, [history])


def test_a_source_without_a_time_column_holds_at_every_time():
    static = view(table("k v", (1, "a"), (1, "b")), timestamp_field=None, ttl=HOUR)

    assert values(labels((1, at(-99_999)), (1, at(99_999))), static) == ["b", "b"]
    assert values(pa.table({"k": [1]}), static) == ["b"]


@pytest.mark.parametrize("time", [at(5), "2026-01-01T05:00:00Z"])
def test_an_unnamed_time_column_is_found_rather_than_taken_for_static(time):
    history = table("k when v", (1, time, "future"))
    asked = labels((1, at(4)), (1, at(5)))

    assert values(asked, view(history, timestamp_field=None)) == [None, "future"]
    assert values(asked, view(history, timestamp_field=None, static=True)) == ["future", "future"]


def test_several_candidate_time_columns_are_an_error():
    with pytest.raises(errors.DefinitionError, match=r"'a', 'b'. Set timestamp_field"):
        join(labels((1, at(1))), [view(table("k a b", (1, at(1), at(2))), timestamp_field=None)])
    with pytest.raises(errors.EntityTimestampInferenceException, match="'a', 'b'"):
        join(table("k a b", (1, at(1), at(2))), [view(HISTORY)])


def test_the_labels_only_timestamp_column_is_their_time():
    assert values(table("k bought", (1, at(1.5))), view(HISTORY)) == ["one"]


def test_units_compare_exactly_over_their_whole_ranges():
    far = 2**63 - 1
    history = pa.table(
        {
            "k": [1, 1, 1],
            "ts": pa.array([-far, 0, far], pa.timestamp("s")),
            "v": ["min", "0", "max"],
        }
    )
    asked = pa.table(
        {"k": [1] * 3, "event_timestamp": pa.array([-far, -1, far], pa.timestamp("ns"))}
    )

    assert values(asked, view(history)) == ["min", "min", "0"]
    assert values(asked, view(history, ttl=timedelta.max)) == [None, None, "0"]


def test_a_date_is_its_midnight():
    history = view(table("k ts v", (1, date(2026, 1, 2), "a")))

    assert values(labels((1, at(23.9)), (1, at(24))), history) == [None, "a"]


@pytest.mark.parametrize(
    ("stored", "spelling"),
    [
        (1767229200, "s"),
        (1767229200.0, "s"),
        ("1767229200000", "ms"),
        (2026010101, "%Y%m%d%H"),
        ("01/01/2026 02:00:00.000 +0100", "%d/%m/%Y %H:%M:%S.%f %z"),
        ("2026-01-01 01:00:00 UTC", None),
        ("2026-01-01T06:45:00+05:45", None),
    ],
)
def test_times_stored_as_numbers_or_text(stored, spelling):
    history = view(table("k ts v", (1, stored, "a")), timestamp_format=spelling)

    assert values(labels((1, at(1) - timedelta(microseconds=1)), (1, at(1))), history) == [
        None,
        "a",
    ]


@pytest.mark.parametrize("stored", [1767229200, "20260101", 1.5])
def test_numeric_and_compact_times_need_a_format(stored):
    with pytest.raises(errors.FeaturewellError, match=r"Time column 'ts'.*Set timestamp_format"):
        join(labels((1, at(1))), [view(table("k ts v", (1, stored, "a")))])


def test_label_times_take_a_format_too():
    assert values(labels((1, 1767229200)), view(HISTORY), timestamp_format="s") == ["one"]


def test_aliases_and_key_maps_use_one_view_twice():
    people = view(HISTORY)
    service = FeatureService(
        name="deal",
        features=[
            people.with_name("buyer").with_join_key_map({"k": "b"}),
            people[["v"]].with_join_key_map({"k": "s"}).with_name("seller"),
        ],
    )

    result = join(table("b s event_timestamp", (1, 2, at(3))), service, full_feature_names=True)

    assert result.to_arrow().select([3, 4]).to_pylist() == [
        {"buyer__v": "two", "seller__v": "other"}
    ]


def test_features_follow_the_order_asked_for(store):
    store.apply([view(table("k ts a b", (1, at(1), 1, 2)), name="x"), view(HISTORY, name="y")])

    job = store.get_historical_features(labels((1, at(1))), ["x:b", "y:v", "x:a"])

    assert job.to_arrow().column_names == ["k", "event_timestamp", "b", "v", "a"]


def test_two_columns_of_one_name_suggest_full_feature_names():
    with pytest.raises(
        errors.FeatureNameCollisionError, match=r"'a:v' and 'b:v'.*full_feature_names"
    ):
        join(labels((1, at(1))), [view(HISTORY, name="a"), view(HISTORY, name="b")])
    with pytest.raises(errors.FeatureNameCollisionError, match="the labels and 'view:v'"):
        join(table("k event_timestamp v", (1, at(1), 0)), [view(HISTORY)])


def test_matched_rows_own_times_come_on_request():
    views = [view(HISTORY), view(table("k w", (1, 5)), name="static", timestamp_field=None)]

    result = join(labels((1, at(1.5)), (1, at(0))), views, include_event_timestamps=True).to_arrow()

    assert result.select([2, 3, 4, 5]).to_pydict() == {
        "v": ["one", None],
        "v__ts": [at(1), None],
        "w": [5, 5],
        "w__ts": [None, None],
    }


def test_field_mapping_renames_keys_times_and_features():
    history = table("id when value", (1, at(1), "a"))
    renamed = view(history, field_mapping={"id": "k", "when": "ts", "value": "v"})

    assert values(labels((1, at(1))), renamed) == ["a"]


def test_dozens_of_views_in_one_call():
    views = [view(table(f"k ts f{i}", (1, at(i), i)), name=f"v{i}") for i in range(60)]

    (row,) = join(labels((1, at(29)), (1, at(99))), views).to_arrow().slice(0, 1).to_pylist()

    assert [row[f"f{i}"] for i in range(60)] == [*range(30), *[None] * 30]


def test_a_date_range_gives_each_key_seen_in_it_as_of_its_end():
    history = table(
        "k ts v", (3, at(2), "c"), (1, at(3), "b"), (1, at(2), "a"), (1, at(9), "future"),
        (2, at(1), "earlier"), (None, at(2), "no key"),
    )  # fmt: skip

    job = join(None, [view(history)], start_date=at(2), end_date="2026-01-01T04:00:00")

    assert job.to_arrow().to_pydict() == {
        "k": [1, 3],
        "event_timestamp": [at(4)] * 2,
        "v": ["b", "c"],
    }


def test_a_date_range_over_views_with_different_keys_keeps_every_key():
    views = [view(HISTORY), view(table("j ts w", ("x", at(1), 7)), ["j"], name="other")]

    result = join(None, views, end_date=at(3)).to_arrow().drop_columns("event_timestamp")

    assert result.to_pydict() == {
        "k": [1, 2, None],
        "j": [None, None, "x"],
        "v": ["two", "other", None],
        "w": [None, None, 7],
    }

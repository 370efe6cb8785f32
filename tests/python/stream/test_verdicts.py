"""What becomes of each message. A file goes the same way as a topic, so these need no broker."""

import json
from datetime import timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featurewell import Aggregation, Entity, FeatureView, Field, FileSource, KafkaSource, types
from featurewell.data_format import JsonFormat
from featurewell.errors import PublishStoppedError
from serving import add, clock
from streaming import (
    FOR_EVER,
    archived_files,
    as_table,
    event,
    feed,
    letters,
    served,
    streamed,
    topic_source,
    view_of,
)
from support import DAY, HOUR, at, save

LATEST = {"schema": [Field(name="v", dtype=types.Float64), Field(name="note", dtype=types.String)]}


def reasons(store):
    return [letter["reason"] for letter in letters(store)]


def test_an_event_is_late_only_beyond_the_allowed_lateness_of_the_watermark(store):
    streamed(store, allowed_lateness=2 * HOUR)

    report = feed(store, [event(10), event(10), event(8), event(7.999)])

    assert (report.messages, report.archived, report.dead_letters) == (4, 3, {"late": 1})
    assert served(store) == [3]
    (letter,) = letters(store)
    assert (letter["offset"], json.loads(letter["value"])["ts"]) == (3, str(at(7.999)))
    assert "allowed_lateness is 2h" in letter["detail"]


def test_one_event_from_the_future_does_not_drag_the_watermark(store):
    streamed(store)
    strays = [event(24 * 200), {"k": 1, "ts": clock() + DAY}]

    feed(
        store, [strays[0], event(1), event(1), strays[0], event(1), strays[1], strays[1], event(1)]
    )

    assert reasons(store) == ["future", "future"]
    assert served(store) == [6]


def test_the_watermark_never_passes_the_clock(store):
    streamed(store, allowed_lateness=timedelta(minutes=1))
    ahead, now = {"k": 1, "ts": clock() + timedelta(minutes=4)}, {"k": 1, "ts": clock()}

    assert feed(store, [ahead, ahead, ahead, now]).dead_letters == {}


@pytest.mark.parametrize(
    ("message", "reason", "detail"),
    [
        ("{broken", "undecodable", "not JSON"),
        ("[1, 2]", "undecodable", "not one object"),
        ('{"k": 1}\0', "undecodable", "not JSON"),
        ('{"k": ' + "[" * 10_000, "undecodable", "nested over 32"),
        (r'{"k": 1, "ts": "2026-01-01", "note": "\udc00"}', "undecodable", "UTF-8"),
        (event(1, k="one"), "undecodable", "'k'"),
        (event(1, k=1.5), "undecodable", "1.5"),
        (event(1, k=2**64), "undecodable", "'k'"),
        (event(1, v={"a": 1}), "undecodable", "'v'"),
        ({"k": 1, "ts": "yesterday"}, "undecodable", "'yesterday' is not a time"),
        ({"k": 1, "ts": 1_700_000_000}, "undecodable", "timestamp_format"),
        ({"k": 1, "ts": "1500-01-01"}, "undecodable", "'ts'"),
        ({"k": 1}, "incomplete", "no time in 'ts'"),
        (event(1, k=None), "incomplete", "key 'k'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_message_becomes_a_dead_letter_and_its_neighbours_count(
    store, message, reason, detail
):
    streamed(store)

    feed(store, [event(1), message, event(2)])

    assert served(store) == [2]
    (letter,) = letters(store)
    assert letter["reason"] == reason
    assert detail in letter["detail"]


def test_an_event_that_an_expression_fails_on_reaches_no_view_and_no_training_set(store):
    source = topic_source(store)
    parsed = [
        Aggregation(name="n", function="sum", column="CAST(note AS bigint)", time_window=FOR_EVER)
    ]
    store.apply([view_of(source), view_of(source, "parsed", aggregations=parsed)])

    feed(store, [event(1, note="5"), event(2, note="five"), event(3, note="7")])

    assert served(store, feature="parsed:n") == [12]
    assert served(store) == [2]
    assert "five" in letters(store)[0]["detail"]


def test_a_lookup_view_keeps_the_newest_row_and_refuses_one_that_leaves_a_feature_out(store):
    streamed(store, view=LATEST)

    feed(store, [event(2, v=2.0, note=None), event(1.5, v=1.0, note="older"), event(3, v=3.0)])

    assert served(store, feature="view:v") == [2.0]
    assert served(store, feature="view:note") == [None]
    assert "It lacks 'note'" in letters(store)[0]["detail"]


def test_messages_that_the_filter_drops_need_no_key_or_features(store):
    streamed(store, view=LATEST, where="v > 0")

    report = feed(store, [event(1, note="kept"), {"ts": at(2), "v": -1}, {"ts": at(2), "v": 1}])

    assert report.dead_letters == {"incomplete": 1}
    assert served(store, feature="view:note") == ["kept"]


def test_a_null_key_of_one_view_does_not_keep_an_event_from_another(store):
    source = topic_source(store)
    store.apply([view_of(source), view_of(source, "notes", key="note")])

    report = feed(store, [event(1), event(2, note="a"), event(3, k=None)])

    assert (report.archived, report.dead_letters) == (2, {"incomplete": 1})
    assert served(store) == [2]


def test_a_column_that_no_view_reads_is_archived_for_a_later_view(store):
    source = streamed(store)
    feed(store, [event(1, id=7, note="a", unknown=1), event(2, id="not a number", note="b")])

    notes = [Aggregation(name="notes", function="last_k", k=5, column="note")]
    store.apply(view_of(source, "later", aggregations=notes))
    store.publish("later")

    assert served(store, feature="later:notes") == [["b", "a"]]
    assert pq.read_table(archived_files(store)[0])["id"].to_pylist() == [7, None]


def test_repeats_count_once_only_with_an_event_id(store):
    with_ids = topic_source(store, event_id_column="id")
    store.apply([view_of(with_ids), view_of(topic_source(store, name="plain"), "plain")])

    for source in ("events", "plain"):
        feed(store, [event(1, id=1), event(1, id=2), event(1, id=1)], source)

    assert served(store) == [2]
    assert served(store, feature="plain:n") == [3]


def test_messages_have_names_and_a_time_format_of_their_own(store):
    mapping = {"user": "k", "amount": "v"}
    streamed(store, timestamp_field="sent", timestamp_format="ms", field_mapping=mapping)
    sent = int(at(1).timestamp() * 1000)

    feed(
        store,
        [
            {"user": "1", "sent": sent, "amount": 2, "ts": "no"},
            {"user": 1.0, "sent": at(1.5), "amount": "0.5"},
        ],
    )

    assert served(store, feature="view:total") == [2.5]
    assert served(store, now=at(1) + timedelta(milliseconds=1)) == [1]


def test_values_keep_their_bits(store):
    kinds = {
        "big": pa.int64(),
        "real": pa.float64(),
        "blob": pa.binary(),
        "tags": pa.list_(pa.string()),
        "when": pa.timestamp("us", "UTC"),
        "pair": pa.struct({"a": pa.int64()}),
    }
    schema = pa.schema({"k": pa.string(), "ts": pa.timestamp("us", "UTC")} | kinds)
    history = FileSource(
        path=save(schema.empty_table(), store.repo_path / "h.parquet"), timestamp_field="ts"
    )
    source = KafkaSource(
        name="events", timestamp_field="ts", message_format=JsonFormat(), batch_source=history
    )
    store.apply(FeatureView(name="view", entities=[Entity(name="k")], source=source))
    row = {
        "big": 2**63 - 1,
        "real": 0.1 + 0.2,
        "blob": "AP8=",
        "tags": [],
        "when": at(5),
        "pair": {"a": 1},
    }

    feed(
        store,
        [
            {"k": "007", "ts": "2026-01-01T00:00:00.000000001Z"} | row,
            {"k": "nan", "ts": at(0)} | row | {"real": float("nan"), "big": float("nan")},
        ],
    )

    for name, value in (row | {"blob": b"\0\xff"}).items():
        assert served(store, ["007"], f"view:{name}") == [value]
    found = store.get_online_features(["view:real", "view:big"], {"k": ["nan"]}).to_dict()
    assert (str(found["real"]), found["big"]) == ("[nan]", [None])


def test_before_the_cut_an_event_is_a_repeat_or_late_or_counts_by_its_id(store):
    batch = [event(1, id=1), event(9.5, id=2), event(10, id=3)]
    streamed(store, batch=batch, event_id_column="id")

    report = feed(store, [batch[0], event(2, id=4), batch[1], event(9.6, id=5), event(11, id=6)])

    assert served(store) == [5]
    assert (report.repeats, reasons(store)) == (1, ["before_the_cut"])
    assert json.loads(letters(store)[0]["value"])["id"] == 4


def test_a_publish_takes_over_the_past_with_no_gap_and_no_double_count(store):
    streamed(store, batch=[event(0)])
    events = [event(hour) for hour in range(1, 7)]
    feed(store, events[:4])

    add(store, as_table([events[0], events[2]]), "events")
    with pytest.raises(PublishStoppedError, match="has 2 events and 3 were pushed or streamed"):
        store.publish("view")
    add(store, as_table([events[1]]), "events")
    store.publish("view")
    feed(store, events[4:])

    assert served(store) == [7]
    store.rollback("view")
    assert served(store) == [7]


def test_training_can_replay_what_serving_knew(store):
    streamed(store, available_at_column="_arrived_at")
    before = clock()
    feed(store, [event(1)])

    labels = {"k": [1, 1], "event_timestamp": [before, clock()]}

    assert store.get_historical_features(labels, ["view:n"]).to_arrow()["n"].to_pylist() == [0, 1]


def test_a_replay_takes_each_late_or_mended_letter_once(store):
    streamed(store)
    feed(store, [event(10), event(10), event(1), event(10, k="one"), "{broken"])
    (file,) = store.repo_path.rglob("dead-letters/*/*.jsonl")
    # As after a crash between writing a letter and archiving its batch.
    file.write_text(2 * file.read_text().replace(r"\"one\"", "1"))

    first, second = store.replay_dead_letters(), store.replay_dead_letters("events")

    assert (first.archived, first.dead_letters) == (2, {"undecodable": 1})
    assert (second.archived, second.messages) == (0, 1)
    assert served(store) == [4]
    assert store.jobs()[0].sources[0].dead_letters == 1


def test_a_replay_never_brings_back_a_deleted_key(store):
    streamed(store)
    feed(store, [event(10), event(10), event(1)])
    store.delete_online("view", {"k": [1]})

    assert store.replay_dead_letters().archived == 1
    assert store.get_online_features(["view:n"], {"k": [1]}).to_dict()["n"] == [0]


def test_the_state_of_a_key_that_has_gone_quiet_expires_with_its_longest_window(
    open_repository, own_redis
):
    store = open_repository(online_store=own_redis.settings)
    hourly = [Aggregation(name="n", function="count", time_window=HOUR)]
    streamed(store, view={"aggregations": hourly})
    feed(store, [event(1, k=k) for k in range(500)])
    full = own_redis.call("DBSIZE")

    feed(store, [event(2.5), event(2.5)])

    assert full - own_redis.call("DBSIZE") >= 498
    assert served(store, [1, 2], now=at(3)) == [2, 0]

"""Kafka sources and pipelines in the registry, and the jobs that they make."""

import json
from datetime import timedelta

import pytest

from featurewell import (
    Entity,
    FeatureView,
    Field,
    FileSource,
    KafkaSink,
    KafkaSource,
    Pipeline,
    SearchSink,
    types,
)
from featurewell.data_format import AvroFormat, JsonFormat, ProtoFormat
from featurewell.errors import ArgumentError, DefinitionError, FeatureViewNotFoundException
from featurewell.stream_feature_view import stream_feature_view
from streaming import as_table, event, feed, served, streamed, topic_source, view_of
from support import save


def members(store):
    return {job.name: sorted(f"{p.view}/{p.sink}" for p in job.pipelines) for job in store.jobs()}


def test_feasts_example_applies_with_no_broker_beside_another_view_of_its_batch_source(store):
    path = save(as_table([event(1)]), store.repo_path / "stats.parquet")
    batch = FileSource(name="stats", path=path, timestamp_field="ts")
    source = KafkaSource(
        name="stream",
        kafka_bootstrap_servers="localhost:1",
        topic="drivers",
        timestamp_field="ts",
        batch_source=batch,
        message_format=JsonFormat(schema_json="k integer, ts timestamp, v double"),
        watermark_delay_threshold=timedelta(minutes=5),
    )

    store.apply([view_of(batch, "plain"), view_of(source)])

    fetched = store.get_feature_view("view")
    assert fetched.stream_source == source == store.get_data_source("stream")
    assert fetched.stream_source.allowed_lateness == timedelta(minutes=5)
    assert store.get_data_source("stats").allowed_lateness == timedelta(hours=1)
    assert store.apply(fetched).changes == []


@pytest.mark.parametrize(
    "message_format",
    [
        JsonFormat(
            "user bigint, `ts` timestamp NOT NULL, v double, tags array<string>, p decimal(9, 2)"
        ),
        AvroFormat(
            json.dumps(
                {
                    "type": "record",
                    "name": "e",
                    "fields": [
                        {"name": "user", "type": "long"},
                        {"name": "ts", "type": {"type": "long", "logicalType": "timestamp-millis"}},
                        {"name": "v", "type": ["null", "double"]},
                    ],
                }
            )
        ),
    ],
)
def test_with_no_batch_source_the_message_format_gives_the_columns(store, message_format):
    source = KafkaSource(
        name="events",
        timestamp_field="ts",
        message_format=message_format,
        field_mapping={"user": "k"},
    )

    store.apply(view_of(source))

    assert served(store, feature="view:total") == [None]
    assert store.get_data_source("events") == source


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (
            {"settings": {"sasl.password": "plain"}},
            r"would keep the setting 'sasl.password'.*\$\{NAME\}",
        ),
        ({"topic": "a topic"}, "topic is 'a topic'"),
        ({"topic": "t", "dead_letter_topic": "t"}, "would be read again"),
        ({"timestamp_format": "minutes"}, "timestamp_format is 'minutes'"),
        ({"message_format": "json"}, "Give a JsonFormat"),
    ],
)
def test_a_bad_source_is_refused_with_the_cure(store, options, message):
    with pytest.raises(DefinitionError, match=message):
        streamed(store, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sink": "online:spare"}, "Add it to the view's online_store"),
        ({"sink": "kafka"}, "Give a KafkaSink"),
        ({"sink": KafkaSink("in")}, "the topic that it reads"),
        ({"sink": SearchSink("http://localhost:1", "Upper/../x")}, "Use lower-case letters"),
        ({"sink": SearchSink("https://me:pw@host", "x")}, "password in it"),
        ({"sink": SearchSink("https://host", "x", settings={"api_key": "k"})}, "would keep"),
        ({"group": "g", "standalone": True}, "has no group"),
    ],
)
def test_a_bad_pipeline_is_refused_with_the_cure(store, options, message):
    streamed(store, topic="in")

    with pytest.raises(DefinitionError, match=message):
        store.apply(Pipeline("view", **options))


def test_a_view_cannot_be_deleted_from_under_its_pipeline(store):
    streamed(store)
    pipeline = Pipeline("view", sink=SearchSink("http://localhost:1", "docs"), group="g")
    store.apply(pipeline)

    assert store.list_pipelines() == [pipeline]
    with pytest.raises(FeatureViewNotFoundException, match="Pipeline 'view/index:docs'"):
        store.delete_feature_view("view")
    store.delete_pipeline(pipeline.name)
    store.delete_feature_view("view")


def test_pipelines_of_one_source_or_one_group_share_a_job_unless_standalone(store):
    a, b, c, d = (topic_source(store, name=name) for name in "abcd")
    views = [
        view_of(s, name)
        for s, name in zip((a, a, b, c, d), ("a1", "a2", "b", "c", "d"), strict=True)
    ]
    store.apply(
        [
            *views,
            Pipeline("a1", group="left"),
            Pipeline("a2", sink=KafkaSink("out"), standalone=True),
            Pipeline("b", sink="archive", group="left"),
            Pipeline("b", group="right"),
            Pipeline("c", group="right"),
        ]
    )

    assert members(store) == {
        "left": [
            f"{view}/{sink}" for view in ("a1", "a2", "b", "c") for sink in ("archive", "online")
        ],
        "a2/topic:out": ["a2/topic:out"],
        "d": ["d/archive", "d/online"],
    }


def test_a_view_with_a_function_is_left_out_and_gets_no_raw_events(store):
    source = topic_source(store)
    schema = [Field(name="v", dtype=types.Float64)]

    @stream_feature_view(source=source, entities=[Entity(name="k")], schema=schema)
    def doubled(frame):
        return frame

    store.apply(doubled)
    with pytest.raises(DefinitionError, match="no Python or Spark function"):
        feed(store, [event(1)])
    store.apply(FeatureView(name="view", entities=[Entity(name="k")], source=source, schema=schema))
    feed(store, [event(1)])

    assert served(store, feature="view:v") == [1.0]
    assert served(store, feature="doubled:v") == [None]


def test_protobuf_applies_but_is_not_streamed(store):
    streamed(store, message_format=ProtoFormat("a.Class"))

    with pytest.raises(DefinitionError, match="Send JSON or Avro"):
        feed(store, [event(1)])


def test_the_archive_of_a_window_view_cannot_be_switched_off(store):
    streamed(store)

    with pytest.raises(ArgumentError, match="need their events in the archive"):
        store.switch_pipeline("view", "archive", on=False)


def test_events_that_were_archived_as_text_count_once_that_column_is_the_time(store):
    source = streamed(store)
    feed(store, [event(1, note="2026-01-02 00:00:00")])

    source.timestamp_field = source.batch_source.timestamp_field = "note"
    store.apply(view_of(source))
    feed(store, [event(1, note="2026-01-02 01:00:00")])

    assert served(store) == [2]

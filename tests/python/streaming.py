"""Short ways to say what tests of streams need."""

import json
import uuid
import warnings
from datetime import timedelta

import pyarrow as pa

from featurewell import Aggregation, Entity, FeatureView, FileSource, KafkaSource
from featurewell.data_format import JsonFormat
from support import DAY, at, save
from testbed.servers import wait_until

SCHEMA = pa.schema(
    {
        "k": pa.int64(),
        "ts": pa.timestamp("us", "UTC"),
        "id": pa.int64(),
        "v": pa.float64(),
        "note": pa.string(),
    }
)
FOR_EVER = timedelta(days=36_500)
TOTALS = [
    Aggregation(name="n", function="count", time_window=FOR_EVER),
    Aggregation(name="total", function="sum", column="v", time_window=FOR_EVER),
]
# So that a test need not wait long for a killed worker's partitions.
IMPATIENT = {"session.timeout.ms": 2000, "heartbeat.interval.ms": 300, "fetch.wait.max.ms": 50}


def event(hour, k=1, v=1.0, **more):
    return {"k": k, "ts": at(hour), "v": v} | more


def as_table(events):
    return pa.Table.from_pylist(list(events), SCHEMA)


def topic_source(store, kafka=None, batch=(), partitions=1, name="events", **options):
    """A Kafka source over a folder of its name and, if there is a broker, a new topic."""
    save(as_table(batch), store.repo_path / name / "0000.parquet")
    usual = {"timestamp_field": "ts", "message_format": JsonFormat(), "settings": IMPATIENT}
    if kafka is not None:
        usual |= {"kafka_bootstrap_servers": kafka.address, "topic": kafka.topic(partitions)}
    return KafkaSource(
        name=name, batch_source=FileSource(path=name, timestamp_field="ts"), **usual | options
    )


def view_of(source, name="view", key="k", **options):
    if "schema" not in options:
        options.setdefault("aggregations", TOTALS)
    return FeatureView(name=name, entities=[Entity(name=key)], source=source, **options)


def streamed(store, kafka=None, batch=(), view=None, **options):
    """Applies a view that counts and sums, and publishes any batch. Gives the source."""
    source = topic_source(store, kafka, batch, **options)
    store.apply(view_of(source, **view or {}))
    if batch:
        store.publish("view")
    return source


def lines(folder, events):
    text = (each if isinstance(each, str) else json.dumps(each, default=str) for each in events)
    return save("".join(f"{each}\n" for each in text), folder / f"{uuid.uuid4().hex}.jsonl")


def feed(store, events, source="events", **options):
    return store.stream(source, input_path=lines(store.repo_path, events), **options)


def served(store, keys=(1,), feature="view:n", now=None):
    """What is online, once it has been seen to equal a training set."""
    now = now or at(0) + 300 * DAY
    name = feature.split(":")[1]
    online = store.get_online_features([feature], {"k": list(keys)}, now=now).to_dict()[name]
    labels = {"k": list(keys), "event_timestamp": [now] * len(keys)}
    # That a view matches no label is often the point.
    with warnings.catch_warnings(action="ignore"):
        assert (
            online == store.get_historical_features(labels, [feature]).to_arrow()[name].to_pylist()
        )
    return online


def letters(store):
    files = sorted(store.repo_path.rglob("dead-letters/*/*.jsonl"))
    return [json.loads(line) for file in files for line in file.read_text().splitlines()]


def archived_files(store):
    return sorted(store.repo_path.rglob("streams/*/arrival_date=*/*.parquet"))


def catch_up(store, jobs=None, seconds=60):
    def has_no_lag():
        return all(job.lag == 0 for job in store.jobs(jobs) if job.sources[0].kind == "kafka")

    wait_until(has_no_lag, "the workers to catch up", seconds)


def pipeline_of(store, view, sink):
    return next(
        p for job in store.jobs() for p in job.pipelines if (p.view, p.sink) == (view, sink)
    )


def history_of(store, job="events"):
    return [each.event for each in store.jobs(job)[0].history]

"""Avro as fastavro writes it, plain and in a schema registry's framing."""

import io
import json
import random
import threading
from contextlib import contextmanager
from datetime import date
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import fastavro
import pyarrow as pa
import pytest

from featurewell import Entity, FeatureView, FileSource, KafkaSource
from featurewell.data_format import AvroFormat
from featurewell.errors import FeaturewellError
from streaming import IMPATIENT, event, letters, served, streamed
from support import at, save


def record(name="event", **fields):
    return {
        "type": "record",
        "name": name,
        "fields": [{"name": k, "type": v} for k, v in fields.items()],
    }


def logical(base, name, **more):
    return {"type": base, "logicalType": name} | more


def encoded(schema, value, schema_id=None):
    out = io.BytesIO()
    fastavro.schemaless_writer(out, schema, value)
    return (b"" if schema_id is None else b"\0" + schema_id.to_bytes(4)) + out.getvalue()


FIRST = record(k="long", ts=logical("long", "timestamp-millis"), v="double")
SECOND = record(
    v=["null", "float"], extra="string", ts=logical("long", "timestamp-micros"), k="int"
)


@contextmanager
def registry(schemas):
    """Answers as Confluent's does, to the user "me"."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            schema = schemas.get(int(self.path.removeprefix("/schemas/ids/")))
            status, body = (
                (200, {"schema": json.dumps(schema)}) if schema else (404, {"error_code": 40403})
            )
            if self.headers["authorization"] != "Basic bWU6cHc=":
                status, body = 401, {"error_code": 401}
            self.send_response(status)
            self.send_header("content-length", str(len(text := json.dumps(body))))
            self.end_headers()
            self.wfile.write(text.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_every_type_arrives_whole(store, kafka):
    point = record(
        "geo.point", x="float", kind={"type": "enum", "name": "kind", "symbols": ["a", "b"]}
    )
    point_type = pa.struct({"x": pa.float32(), "kind": pa.string()})
    columns = {
        "flag": ("boolean", pa.bool_(), True),
        "least": ("long", pa.int64(), -(2**63)),
        "text": (["null", "string"], pa.string(), "é"),
        "none": (["string", "null"], pa.string(), None),
        "blob": ({"type": "fixed", "name": "two", "size": 2}, pa.binary(), b"\0\xff"),
        "day": (logical("int", "date"), pa.date32(), date(1969, 7, 20)),
        "price": (
            logical("bytes", "decimal", precision=9, scale=2),
            pa.decimal128(9, 2),
            Decimal("-12.30"),
        ),
        "when": (logical("long", "timestamp-micros"), pa.timestamp("us", "UTC"), at(1 / 7)),
        "counts": ({"type": "map", "values": "int"}, pa.map_(pa.string(), pa.int64()), {"a": 1}),
        "here": (point, point_type, {"x": 0.5, "kind": "b"}),
        "route": (
            {"type": "array", "items": "geo.point"},
            pa.list_(point_type),
            [{"x": 1.0, "kind": "a"}],
        ),
    }
    schema = record(
        k="long", ts=logical("long", "timestamp-millis"), **{n: c[0] for n, c in columns.items()}
    )
    stored = pa.schema(
        {"k": pa.int64(), "ts": pa.timestamp("us")} | {n: c[1] for n, c in columns.items()}
    )
    row = {name: column[2] for name, column in columns.items()}
    source = KafkaSource(
        name="events",
        timestamp_field="ts",
        message_format=AvroFormat(json.dumps(schema)),
        kafka_bootstrap_servers=kafka.address,
        topic=kafka.topic(),
        settings=IMPATIENT,
        batch_source=FileSource(
            path=save(stored.empty_table(), store.repo_path / "h.parquet"), timestamp_field="ts"
        ),
    )
    store.apply(FeatureView(name="view", entities=[Entity(name="k")], source=source))
    whole = encoded(schema, {"k": 1, "ts": at(1)} | row)
    rng = random.Random(1)
    spoilt = [whole[:length] for length in range(1, len(whole))]
    mangled = [
        b"\4" + bytes(rng.choice([b] * 9 + [rng.randrange(256)]) for b in whole[1:])
        for _ in range(3000)
    ]
    kafka.send(source.topic, [whole, *spoilt, *mangled])

    report = store.stream(until_caught_up=True)

    assert report.messages == 1 + len(spoilt) + len(mangled)
    assert [letter["offset"] for letter in letters(store)][: len(spoilt)] == list(
        range(1, len(whole))
    )
    for name, value in (row | {"counts": [("a", 1)]}).items():
        online = store.get_online_features([f"view:{name}"], {"k": [1]}).to_arrow()
        assert online[name].to_pylist() == [value]


def test_with_no_registry_both_plain_and_framed_messages_have_the_declared_schema(store, kafka):
    source = streamed(store, kafka, message_format=AvroFormat(json.dumps(FIRST)))
    kafka.send(
        source.topic, [encoded(FIRST, event(1, k=0)), encoded(FIRST, event(1, k=0), 7), b"\0" * 40]
    )

    store.stream(until_caught_up=True)

    assert served(store, [0]) == [2]
    assert "set schema_registry_url" in letters(store)[0]["detail"]


def test_framed_json_is_read_too(store, kafka):
    source = streamed(store, kafka)
    kafka.send(source.topic, [b"\0\0\0\0\1" + json.dumps(event(1), default=str).encode()])

    store.stream(until_caught_up=True)

    assert served(store) == [1]


def test_each_message_is_read_with_its_writers_schema_and_a_refusing_registry_loses_none(
    store, kafka, monkeypatch
):
    with registry({1: FIRST, 2: SECOND}) as url:
        login = {"username": "me", "password": "${REGISTRY_PASSWORD}"}
        message_format = AvroFormat(
            json.dumps(FIRST), schema_registry_url=url, schema_registry_settings=login
        )
        source = streamed(store, kafka, message_format=message_format)
        sent = [(FIRST, 1), (SECOND, 2), (FIRST, 3)]
        kafka.send(
            source.topic, [encoded(schema, event(1, v=2.0, extra=""), i) for schema, i in sent]
        )

        monkeypatch.setenv("REGISTRY_PASSWORD", "wrong")
        with pytest.raises(FeaturewellError, match=r"schema registry.*status 401"):
            store.stream(until_caught_up=True)
        monkeypatch.setenv("REGISTRY_PASSWORD", "pw")
        store.stream(until_caught_up=True)

    assert served(store, feature="view:total") == [4.0]
    assert [letter["detail"] for letter in letters(store)] == [
        "The registry has no schema with the id 3."
    ]

"""Keys compare by value, and values keep their type and bits."""

import uuid
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from featurewell import Entity, FeatureView, Field, TableSource, ValueType, errors, join, types
from support import at, labels, save, table, values, view

ID = uuid.UUID(int=0x0123456789ABCDEF0123456789ABCDEF)
MAP = pa.map_(pa.string(), pa.int64())
STORED = [
    pa.array([True, None, False]),
    pa.array([-128, None, 127], pa.int8()),
    pa.array([0, None, 65_535], pa.uint16()),
    pa.array([2**32 - 1, None, 1], pa.uint32()),
    pa.array([2**64 - 1, None, 1], pa.uint64()),
    pa.array([1.5, None, 2], pa.float32()).cast(pa.float16()),
    pa.array([float("inf"), None, -0.0], pa.float32()),
    pa.array(["", None, "é" * 40], pa.large_string()),
    pa.array([b"", None, b"\xff\x00"]),
    pa.array([b"ab", None, b"cd"], pa.binary(2)),
    pa.array([date(1, 1, 1), None, date(9999, 12, 31)]),
    pa.array([1, None, -1], pa.timestamp("ns", "Asia/Kathmandu")),
    pa.array([time(1, 2, 3), None, time(0)]),
    pa.array([timedelta(1), None, timedelta(0)]),
    pa.array([Decimal("1.10"), None, Decimal("-2.25")]),
    pa.array([ID.bytes, None, bytes(16)], pa.uuid()),
    pa.array([[], None, [2**53 + 1, None]]),
    pa.array([[1.0], None, []], pa.large_list(pa.float32())),
    pa.array([[1, 2], [3, 4], [5, 6]], pa.list_(pa.float32(), 2)),
    pa.array([["a", None], None, []]),
    pa.array([[True], None, [None, False]]),
    pa.array([[[1], []], None, [None]]),
    pa.array([[("a", 1)], None, []], MAP),
    pa.array([[[("a", 1)]], None, []], pa.list_(MAP)),
    pa.array([{"a": 1, "b": ["x"]}, None, {"a": None, "b": None}]),
    pa.nulls(3),
]


def history_of(stored):
    return pa.table({"k": range(len(stored)), "ts": [at(0)] * len(stored), "v": stored})


def declared(stored, dtype):
    one = view(history_of(stored), schema=[Field(name="v", dtype=dtype)])
    return join(labels(*((k, at(1)) for k in range(len(stored)))), [one]).to_arrow()["v"]


@pytest.mark.parametrize("in_file", [False, True], ids=["memory", "parquet"])
@pytest.mark.parametrize("stored", STORED, ids=lambda stored: str(stored.type))
def test_inferred_features_keep_their_type_and_values(stored, in_file, store, tmp_path):
    history = history_of(stored)
    store.apply(view(save(history, tmp_path / "h.parquet") if in_file else history))
    keys = [2, 9, 0, 1, 2]

    job = store.get_historical_features(labels(*((k, at(1)) for k in keys)), ["view:v"])

    result = job.to_arrow()["v"].combine_chunks()
    result.validate(full=True)
    assert result.equals(stored.take(pa.array([2, None, 0, 1, 2])))


@pytest.mark.parametrize(
    "stored",
    [
        pa.array(["a" * 20, "b", None], pa.string_view()),
        pa.DictionaryArray.from_arrays([1, 0, 1], pa.array(["a", "b"], pa.string_view())),
        pc.run_end_encode(pa.array([1, 1, 2])),
        pa.array([{"a": "x"}, None, {"a": "y"}], pa.struct({"a": pa.string_view()})),
        pa.array([["x"], [], ["y", None]], pa.large_list(pa.string_view())),
        pa.array([["x"], None, ["y"]], pa.list_(pa.dictionary(pa.int8(), pa.string()))),
    ],
    ids=lambda stored: str(stored.type),
)
def test_encoded_features_come_out_plain(stored):
    found = values(labels((2, at(1)), (9, at(1)), (0, at(1))), view(history_of(stored)))

    assert found == [stored[2].as_py(), None, stored[0].as_py()]


def test_nan_payloads_and_negative_zero_keep_their_bits(tmp_path):
    bits = [0x7FF8_0000_DEAD_BEEF, 1 << 63]
    floats = pa.array(np.array(bits, np.uint64).view(np.float64))
    one = view(save(history_of(floats), tmp_path / "h.parquet"))

    result = join(labels((0, at(1)), (1, at(1))), [one]).to_arrow()["v"].combine_chunks()

    assert result.view(pa.uint64()).to_pylist() == bits


@pytest.mark.parametrize(
    ("dtype", "stored", "arrow_type", "expected"),
    [
        (types.Int32, [7.0, None], pa.int32(), [7, None]),
        (types.Int64, pa.array([7], pa.int8()), pa.int64(), [7]),
        (types.Float32, [0.1], pa.float32(), [float(np.float32(0.1))]),
        (types.Float64, [3], pa.float64(), [3.0]),
        (types.Bool, [0, 1], pa.bool_(), [False, True]),
        (types.String, pa.array(["a"]).dictionary_encode(), pa.string(), ["a"]),
        (types.String, pa.array(["a"], pa.string_view()), pa.string(), ["a"]),
        (types.Bytes, [b"a"], pa.binary(), [b"a"]),
        (types.PdfBytes, [b"%PDF"], pa.binary(), [b"%PDF"]),
        (types.ImageBytes, [b"\x89"], pa.binary(), [b"\x89"]),
        (types.UnixTimestamp, [1767229200], pa.timestamp("s", "UTC"), [at(1)]),
        (types.ZonedTimestamp, [at(1)], pa.timestamp("us", "UTC"), [at(1)]),
        (types.Date, ["2026-01-02"], pa.date32(), [date(2026, 1, 2)]),
        (types.Uuid, pa.array([ID.bytes], pa.uuid()), pa.string(), [str(ID)]),
        (types.TimeUuid, [str(ID)], pa.string(), [str(ID)]),
        (types.Decimal, [Decimal("1.50")], pa.decimal128(3, 2), [Decimal("1.50")]),
        (types.Json, ['{"a": 1}'], pa.large_string(), ['{"a": 1}']),
        (types.Map, [{"a": 1}], pa.struct({"a": pa.int64()}), [{"a": 1}]),
        (types.ScalarMap, pa.array([[("a", 1)]], MAP), MAP, [[("a", 1)]]),
        (types.Array(types.Float32), [[0.5], []], pa.list_(pa.float32()), [[0.5], []]),
        (types.Set(types.String), [[], None], pa.list_(pa.string()), [[], None]),
        (types.Array(types.Array(types.Int32)), [[[1]]], pa.list_(pa.list_(pa.int32())), [[[1]]]),
        (types.Struct({"a": types.Int32}), [{"a": 1}], pa.struct({"a": pa.int32()}), [{"a": 1}]),
    ],
    ids=lambda value: str(value) if isinstance(value, types.FeastType) else "",
)
def test_declared_features_come_out_as_declared(dtype, stored, arrow_type, expected):
    result = declared(stored, dtype)

    assert (result.type, result.to_pylist()) == (arrow_type, expected)


@pytest.mark.parametrize(
    ("dtype", "stored", "shown"),
    [
        (types.Int32, [1, 3_000_000_000], "3000000000"),
        (types.Int64, [1.0, 2.5], "2.5"),
        (types.Int64, ["1", "many"], "'many'"),
        (types.Float64, [2**53 + 1], "9007199254740993"),
        (types.Float32, [1e300], "1e\\+300"),
        (types.Bool, [1, 2], "2"),
        (types.Date, [at(5)], ".*05:00:00.*"),
        (types.Array(types.Int32), [[1], [2**40]], "1099511627776"),
        (types.Array(types.Float32), [[1e300]], "1e\\+300"),
        (types.Struct({"a": types.Float32}), [{"a": 1e300}], "1e\\+300"),
    ],
)
def test_a_value_that_does_not_fit_is_named_with_its_column(dtype, stored, shown):
    with pytest.raises(errors.DataError, match=f"Column 'v'.*the value {shown} does not fit"):
        declared(stored, dtype)


def test_a_type_that_can_never_fit_is_refused_before_any_work():
    one = view(history_of([[1]]), schema=[Field(name="v", dtype=types.Int64)])

    with pytest.raises(errors.SchemaError, match="'v' is Int64 in the view but list"):
        join(labels((0, at(1))), [one])


def test_more_text_than_one_array_can_hold_is_split():
    megabyte = "x" * (1 << 20)
    asked = labels((9, at(1)), *[(0, at(1))] * 2_100, (1, at(1)))

    result = join(asked, [view(history_of([megabyte, "end"]))], memory_limit="1TB").to_arrow()["v"]

    assert result.num_chunks == 2
    assert [result[i].as_py() for i in (0, 1, 2_100, 2_101)] == [None, megabyte, megabyte, "end"]


def match_keys(in_source, in_labels):
    history = pa.table({"k": in_source, "ts": [at(0)] * len(in_source), "v": range(len(in_source))})
    return values(
        pa.table({"k": in_labels, "event_timestamp": [at(1)] * len(in_labels)}), view(history)
    )


@pytest.mark.parametrize(
    ("in_source", "in_labels", "expected"),
    [
        ([1, 2], [2.0, float("nan"), None], [1, None, None]),
        (pa.array([2**64 - 1, 5], pa.uint64()), [-1, 5], [None, 1]),
        (pa.array([2**64 - 1], pa.uint64()), pa.array([2**64 - 1], pa.uint64()), [0]),
        ([-(2**63), 2**63 - 1], [2**63 - 1, -(2**63), 0], [1, 0, None]),
        (["", "a\0", "a"], ["a", "", "A"], [2, 0, None]),
        ([True, False], [False], [1]),
        ([date(2026, 1, 1)], [at(0), at(1)], [0, None]),
        (pa.array([ID.bytes], pa.uuid()), [str(ID)], [0]),
        ([7], pc.run_end_encode(pa.array([7, 7, 8])), [0, 0, None]),
    ],
)
def test_keys_compare_by_value(in_source, in_labels, expected):
    assert match_keys(in_source, in_labels) == expected


@pytest.mark.parametrize(
    ("in_source", "in_labels", "message"),
    [
        ([1], ["1"], "'k' is int64 in 'view_source', and the labels' 'k' is string"),
        (["1"], [1], "'k' is string in 'view_source', and the labels' 'k' is int64"),
        ([1], [True], "int64 .* bool"),
        ([[1]], [[1]], "'k' is list<item: int64>"),
        ([1], [1.5], "Column 'k' of the labels: the key 1.5"),
        ([1], [2.0**60], "not an exact integer"),
    ],
)
def test_keys_that_cannot_be_compared_are_an_error(in_source, in_labels, message):
    with pytest.raises(errors.FeaturewellError, match=message):
        match_keys(in_source, in_labels)


def test_a_declared_key_type_is_checked_against_the_source(store):
    entity = Entity(name="k", value_type=ValueType.STRING)
    source = TableSource(table("k ts v", (1, at(0), 1)), timestamp_field="ts")

    with pytest.raises(errors.SchemaError, match="declared as String but is int64"):
        store.apply(FeatureView(name="view", entities=[entity], source=source))


def test_json_text_fills_a_declared_struct_and_other_text_is_refused():
    schema = [Field(name="v", dtype=types.Struct({"a": types.Int32, "b": types.String}))]

    def parsed(text):
        return values(labels((1, at(1))), view(table("k ts v", (1, at(0), text)), schema=schema))

    assert parsed('{"b": "x", "a": 1, "c": 2}') == [{"a": 1, "b": "x"}]
    with pytest.raises(errors.DataError, match="'plain' is not a JSON object"):
        parsed("plain")

"""What DuckDB cannot judge: our own rules and functions, names, time zones, and mistakes."""

import math
from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest
import xxhash

from featurewell import errors
from support import computed


def test_division_is_of_floats_and_null_by_zero():
    assert computed("a / b", a=[7, 1, 0], b=[2, 0, 0]) == [3.5, None, None]
    assert computed("a % b", a=[-7, 1, -(2**63)], b=[2, 0, -1]) == [-1, None, 0]


def test_integers_are_exact_or_an_error():
    assert computed("a + 1", a=pa.array([127], pa.int8())) == [128]
    assert computed("a - 1", a=[Decimal(2**60 + 2)]) == [2**60 + 1]
    with pytest.raises(errors.DataError, match=r"overflows 64 bits.*At character 3"):
        computed("a * a", a=[2**40])


@pytest.mark.parametrize(
    ("guarded", "expected"),
    [
        ("CASE WHEN is_number THEN s::int ELSE -1 END", [7, -1]),
        ("coalesce(CASE WHEN NOT is_number THEN 0 END, s::int)", [7, 0]),
        ("is_number AND s::int > 0", [True, False]),
        ("NOT is_number OR s::int < 0", [False, True]),
    ],
)
def test_only_a_row_that_needs_a_part_can_fail_in_it(guarded, expected):
    columns = {"s": ["7", "seven"], "is_number": [True, False]}

    assert computed(guarded, **columns) == expected
    with pytest.raises(errors.DataError, match="'seven'"):
        computed("s::int", **columns)


def test_a_float32_equals_the_constant_that_it_was_written_as():
    scores = pa.array([0.7, 0.1], pa.float32())

    assert computed("x >= 0.7 OR x IN (0.1)", x=scores) == [True, True]


def test_names_are_read_as_written():
    long_name = "a" * 80
    columns = {"Price": [1], "price": [2], "user": [3], 'a "b"': [4], long_name: [5], "Qty": [6]}

    assert computed(
        f'ARRAY[Price, price, user, "a ""b""", {long_name}, qty, request.qty]', **columns
    ) == [[1, 2, 3, 4, 5, 6, 6]]
    assert computed("place.city", place=[{"city": "Oslo"}, None]) == ["Oslo", None]


def test_any_encoding_of_a_column_serves():
    coded = pa.array(["a", None, "b"]).dictionary_encode()
    vectors = pa.array([[9, 9], [1, 2], None, [3, 4]], pa.large_list(pa.float32())).slice(1)

    assert computed("upper(s) || list_dot(v, v)", s=coded, v=vectors) == ["A5.0", None, "B25.0"]
    assert computed("list_contains(v, 3)", v=vectors) == [False, None, True]


def test_each_row_may_have_its_own_time_zone():
    zones = ["America/New_York", "Asia/Kathmandu", None, "America/New_York"]
    times = [datetime(2026, 3, 8, hour, 30, tzinfo=UTC) for hour in (6, 6, 6, 7)]
    local = [
        z and t.astimezone(ZoneInfo(z)).replace(tzinfo=None)
        for t, z in zip(times, zones, strict=True)
    ]

    assert computed("t AT TIME ZONE z", t=times, z=zones) == local
    assert computed("hour(t AT TIME ZONE 'America/New_York')", t=times) == [1, 1, 1, 3]
    assert computed("(t AT TIME ZONE z) AT TIME ZONE z = t", t=times, z=zones) == [
        True,
        True,
        None,
        True,
    ]
    assert computed("date_trunc(u, t)::text", t=times[:2], u=["day", "hour"]) == [
        "2026-03-08 00:00:00+00",
        "2026-03-08 06:00:00+00",
    ]


def test_a_naive_column_is_utc():
    naive = pa.array([datetime(2026, 1, 1, 12)], pa.timestamp("s"))

    assert computed("hour(t AT TIME ZONE 'Asia/Tokyo')", t=naive) == [21]


def test_hash_bucket_is_xxh3_of_the_text_whatever_the_type():
    first = xxhash.xxh3_64_intdigest(b"42")
    cross = xxhash.xxh3_64_intdigest("é".encode(), seed=first)

    for same in ([42], ["42"], [42.0], pa.array([42], pa.uint8())):
        assert computed("hash_bucket(a, 1000003)", a=same) == [first % 1000003]
    assert computed("hash_bucket(a, b, 1000003)", a=[42, None], b=["é", "é"]) == [
        cross % 1000003,
        None,
    ]
    assert computed("hash_bucket(a, 9)", a=pa.array([2**64 - 1], pa.uint64())) == [
        xxhash.xxh3_64_intdigest(str(2**64 - 1).encode()) % 9
    ]


def test_feature_functions_at_their_edges():
    assert computed("bucketize(x, ARRAY[0, 10])", x=[-1, 0, 9.9, 10, math.nan]) == [
        0,
        1,
        1,
        2,
        None,
    ]
    assert computed("clip(x, 0, 5)", x=[-1, 3, 9, None]) == [0, 3, 5, None]
    assert computed("haversine(0, 0, 0, x)", x=[180]) == [pytest.approx(math.pi * 6371.0088)]
    assert computed("list_dot(a, b)", a=[[1, 2], [1, None], []], b=[[3, 4], [1, 1], []]) == [
        11,
        None,
        0,
    ]
    assert computed("cosine_similarity(a, ARRAY[1, 0])", a=[[0, 0], [], [-2, 0]]) == [
        None,
        None,
        -1,
    ]
    with pytest.raises(errors.DataError, match="one list has 1 elements and the other 2"):
        computed("list_dot(a, b)", a=[[1]], b=[[1, 2]])


@pytest.mark.parametrize(
    ("text", "message", "character"),
    [
        ("n + pricee", "no column 'pricee'. Did you mean 'price'", 5),
        ("'é' || lowr(s)", "no function or operator 'lowr'. Did you mean 'lower'", 8),
        ("n + s", r"'\+' does not take \(integer, text\)", 3),
        ("n == 1", "Write '='", 3),
        ("(n + 1", "syntax error at end of input", 7),
        ("n + order", "put its name in double quotes", 5),
        ("s = 'open", "unterminated quoted string", 5),
        ("CASE WHEN n THEN 1 END", "'case' does not take", 1),
        ("n > 'many'", "'many'", 5),
        ("n::money", "'money' is not a type", 4),
        ("sum(n)", "Use an Aggregation", 1),
        ("1 + (SELECT 1)", "no subquery", 3),
        ("n FROM secrets", "not one expression", 1),
        ("n; DROP TABLE users", "not one expression", 1),
        ("n, s", "not one expression", 1),
        ("", "not one expression", 1),
        ("n price", "'price' follows the expression", 1),
        ("regexp_matches(s, '(')", "Invalid regular expression", 1),
        ("to_timestamp(n) AT TIME ZONE 'Mars/Olympus'", "Mars/Olympus", 17),
        ("INTERVAL '1 month'", "not an interval of fixed length", 1),
        ("99999999999999999999", "out of range", 1),
    ],
)
def test_a_mistake_is_shown_with_its_place(text, message, character):
    with pytest.raises(errors.DefinitionError, match=message) as raised:
        computed(text, n=[1], s=["a"], price=[2.0])

    *_, place, line, caret = str(raised.value).split("\n")
    assert place.endswith(f"At character {character}:")
    assert (line, caret) == (f"  {text}", " " * (character + 1) + "^")


def test_size_is_limited_above_real_use():
    assert computed(" + ".join(["n"] * 1_900), n=[1]) == [1_900]
    assert computed(f"n IN ({', '.join(map(str, range(20_000)))})", n=[19_999, -1]) == [True, False]
    with pytest.raises(errors.DefinitionError, match="2,000 operators"):
        computed("-(" * 100_000 + "n" + ")" * 100_000, n=[1])
    with pytest.raises(errors.DefinitionError, match="too large"):
        computed("nullif(" * 40 + "n" + ", 0)" * 40, n=[1])

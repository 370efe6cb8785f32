"""Seeded random expressions over awkward values, against DuckDB."""

import math
import random
import re
from datetime import UTC, date, datetime, timedelta

import duckdb
import pyarrow as pa
import pytest

from featurewell.errors import DataError, DefinitionError
from support import computed

ROWS = 40
START = datetime(2023, 12, 25, tzinfo=UTC)
WORDS = ["", "a", "ab", "A b", " pad ", "a%b", "x_y", "héé", "a,b,,c", "banana", "日本語"]
FLOATS = [0.0, 1.0, -1.5, 2.5, 0.1, 3.0, 1e-7, 123456.789, -7.25, 1e17, math.nan, math.inf]
COLUMNS = {
    "i": (pa.int64(), lambda rng: rng.choice([0, 1, -1, 2, 3, -3, 7, 1000, 2**40])),
    "n": (pa.int64(), lambda rng: rng.randrange(-4, 6)),
    "f": (pa.float64(), lambda rng: rng.choice(FLOATS)),
    "g": (pa.float64(), lambda rng: rng.randrange(-40, 40) / 4),
    "s": (pa.string(), lambda rng: rng.choice(WORDS)),
    "w": (pa.large_string(), lambda rng: rng.choice(["a", "b", "an", ",", "é", "%a%", "_"])),
    "b": (pa.bool_(), lambda rng: rng.random() < 0.5),
    "d": (pa.date32(), lambda rng: date(2024, 2, 20) + timedelta(rng.randrange(-30_000, 400))),
    "t": (
        pa.timestamp("us"),
        lambda rng: START + timedelta(seconds=rng.randrange(-(10**9), 10**8) / 4),
    ),
    "l": (pa.list_(pa.int64()), lambda rng: rng.choices([1, 2, 3, -1, None], k=rng.randrange(5))),
    "v": (pa.list_(pa.float64(), 3), lambda rng: [rng.randrange(1, 9) / 2 for _ in range(3)]),
    "m": (
        pa.map_(pa.string(), pa.int64()),
        lambda rng: [(k, 1 + len(k)) for k in rng.sample(WORDS, 3)],
    ),
}

# Capitals stand for an expression of a type: Integer, small Number, Float, String, Boolean, Date,
# Time, List, and X for any one scalar type. `ours | theirs` is where the two are spelled apart.
SHARED = [
    "CASE WHEN B THEN X ELSE X END",
    "CASE N WHEN 1 THEN X WHEN N THEN X END",
    "coalesce(X, X)",
]
SHARED += ["nullif(X, X)", "greatest(X, X)", "least(X, X, X)", "if(B, X, X)"]
FORMS = {
    "N": ["n", "n", "2::bigint", "(-1)::bigint", "0::bigint"],
    "I": [
        *("i", "N", "(I + I)", "(I - I)", "(N * I)", "(I % I)", "(- I)", "abs(I)", "(I & I)"),
        *(
            "length(S)",
            "strpos(S, S)",
            "position(S in S)",
            "CAST(g AS bigint)",
            "CAST(B AS bigint)",
        ),
        *(
            "year(T)",
            "quarter(T)",
            "month(D)",
            "day(T)",
            "hour(T)",
            "minute(T)",
            "second(T)",
            "week(T)",
        ),
        *("extract(dow from T)", "extract(isodow from D)", "date_part('doy', T)", "(D - D)"),
        *(
            "len(L)",
            "(L)[N]",
            "m[S]",
            "cardinality(m)",
            "list_sum(L)",
            "list_min(L)",
            "list_max(L)",
        ),
        *("sign(g)", "CAST(CAST(I AS text) AS bigint)", "list_position(L, coalesce(N, 1))"),
    ],
    "F": [
        *(
            "f",
            "g",
            "0.5e0",
            "(F + F)",
            "(F - I)",
            "(F * F)",
            "abs(F)",
            "floor(F)",
            "ceil(F)",
            "trunc(F)",
        ),
        *("round(F)", "round(g / 3, 2)", "exp(g)", "sin(g)", "cos(g)", "atan(F)", "atan2(g, N)"),
        *("sqrt(abs(F))", "ln(abs(F) + 1)", "log(abs(F) + 1)", "log2(abs(F) + 1)", "cbrt(F)"),
        *("CASE WHEN g > 0 THEN ln(g) END", "power(g, 2)", "(2 ^ g)", "degrees(F)", "radians(F)"),
        *("(F / F) | (F / nullif(F, 0))", "(I / I) | (I / nullif(I, 0))", "sqrt(g)"),
        *(
            "(g % N) | (g % nullif(N, 0))",
            "CAST(I AS double precision)",
            "epoch(T)",
            "epoch(T - T)",
        ),
        *("list_avg(L)", "list_dot(v, v) | list_dot_product(v, v)", "pi()"),
        "cosine_similarity(v, ARRAY[1e0, 0, 2]) | list_cosine_similarity(v, ARRAY[1e0, 0, 2])",
    ],
    "S": [
        *(
            "s",
            "w",
            "'an'",
            "(S || S)",
            "(S || I)",
            "concat(S, S, I)",
            "lower(S)",
            "upper(S)",
            "trim(S)",
        ),
        *(
            "ltrim(S, S)",
            "rtrim(S)",
            "trim(both 'a' from S)",
            "reverse(S)",
            "left(S, N)",
            "right(S, N)",
        ),
        *("substring(S, abs(N))", "substr(S, abs(N), abs(N))", "substring(S from 2 for 3)"),
        *(
            "replace(S, S, S)",
            "coalesce(split_part(coalesce(S, ''), ',', 2), '')",
            "lpad(S, 7, 'xé')",
        ),
        *("rpad(S, 3, '-')", "regexp_replace(S, '[an]+', '<>')", "regexp_replace(S, 'a', '', 'g')"),
        *(
            "CAST(I AS text)",
            "CAST(f AS text)",
            "CAST(B AS text)",
            "CAST(D AS text)",
            "(map_keys(m))[N]",
        ),
        "(string_split(S, ','))[2]",
    ],
    "B": [
        *(
            "b",
            "(X = X)",
            "(X <> X)",
            "(X < X)",
            "(X >= X)",
            "(I <= F)",
            "(B AND B)",
            "(B OR B)",
            "(NOT B)",
        ),
        *(
            "(X IS NULL)",
            "(X IS NOT NULL)",
            "(X IS DISTINCT FROM X)",
            "(B IS NOT TRUE)",
            "(B IS FALSE)",
        ),
        *("(X BETWEEN X AND X)", "(I NOT BETWEEN -1 AND 3)", "(X IN (X, X))", "(I IN (1, 2, 3))"),
        *(
            "(I NOT IN (1, NULL))",
            "(S IN ('a', 'ab', NULL))",
            "(S LIKE 'a%')",
            "(S NOT LIKE '_a%')",
        ),
        *(
            "(S ILIKE 'A%B')",
            "(S LIKE w)",
            "contains(S, S)",
            "starts_with(S, S)",
            "ends_with(S, S)",
        ),
        *(
            "regexp_matches(S, 'n.n')",
            "isnan(F)",
            "isfinite(F)",
            "list_contains(L, N)",
            "map_contains(m, S)",
        ),
        *(
            "(T > '2000-01-01')",
            "(D <= T)",
            "CAST(I AS boolean)",
            "(N = ANY(coalesce(L, ARRAY[1])))",
        ),
    ],
    "D": ["d", "DATE '2024-02-29'", "CAST(T AS date)", "(D + 40)", "(D - 1)"],
    "T": [
        *(
            "t",
            "(T + INTERVAL '90 minutes')",
            "(T - INTERVAL '1 day 2 hours')",
            "CAST(D AS timestamp)",
        ),
        *(
            "date_trunc('hour', T)",
            "date_trunc('week', T)::timestamp",
            "date_trunc('month', T)::timestamp",
        ),
        *("(T + N * INTERVAL '1 hour')", "TIMESTAMP '2024-01-01 12:00:00.5'"),
    ],
    "L": ["l", "ARRAY[N, I]", "(L)[2:3]", "(L)[N:]", "list_slice(L, N, N)", "map_values(m)"],
}


def draw(kind, depth, rng):
    """The same expression for us and for DuckDB."""
    forms = FORMS[kind] + (SHARED if kind in "IFSBDT" else [])
    form = rng.choice(forms if depth > 0 else FORMS[kind][: 2 if kind in "IFSN" else 1])
    any_type = kind if form in SHARED else rng.choice("IFSBDT")
    ours, _, theirs = form.partition(" | ")
    pattern = re.compile(r"(?<!['%\w])([INFSBDTLX])(?!['%\w])")
    parts = [draw(hole.replace("X", any_type), depth - 1, rng) for hole in pattern.findall(ours)]

    def fill(text, side):
        remaining = iter(parts)
        return pattern.sub(lambda _: next(remaining)[side], text)

    return fill(ours, 0), fill(theirs or ours, 1)


def plain(value):
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)
    return pytest.approx(value, rel=1e-12, nan_ok=True) if isinstance(value, float) else value


@pytest.mark.parametrize("seed", range(30))
def test_expressions_agree_with_duckdb(seed):
    rng = random.Random(seed)
    columns = {
        name: pa.array([None if rng.random() < 0.1 else make(rng) for _ in range(ROWS)], dtype)
        for name, (dtype, make) in COLUMNS.items()
    }
    rows = duckdb.connect().from_arrow(pa.table(columns))
    compared = 0
    for _ in range(100):
        ours, theirs = draw(rng.choice("IIFFSSBBDTL"), rng.choice([1, 2, 3]), rng)
        try:
            expected = rows.select(f"{theirs} AS result").to_arrow_table()["result"].to_pylist()
        except (
            duckdb.OutOfRangeException,
            duckdb.ConversionException,
            duckdb.InvalidInputException,
        ):
            continue
        try:
            actual = computed(ours, **columns)
        except (DataError, DefinitionError) as error:
            pytest.fail(f"{ours}: {error}")
        assert [a.replace(tzinfo=None) if isinstance(a, datetime) else a for a in actual] == list(
            map(plain, expected)
        ), ours
        compared += 1
    assert compared > 80

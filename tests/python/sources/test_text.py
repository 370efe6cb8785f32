"""CSV and JSON Lines."""

import gzip
import json
import math
from datetime import date

import pyarrow as pa
import pytest

from featurewell import Field, errors, join, types
from support import at, labels, save, table, values, view

CLEAN = "k,ts,v\n1,2026-01-01T01:00:00Z,a\n2,2026-01-01T01:00:00Z,b\n"
ASKED = labels((2, at(1)), (1, at(1)))


def csv_column(tmp_path, cells, **options):
    lines = "".join(f"{k},2026-01-01,{cell}\n" for k, cell in enumerate(cells))
    history = view(save("k,ts,v\n" + lines, tmp_path / "h.csv"), **options)
    return join(labels(*((k, at(1)) for k in range(len(cells)))), [history]).to_arrow()["v"]


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.rstrip(),
        "\n" + CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", ").replace(" a", ' "a"'),
        CLEAN.replace("k,ts,v", '"k",ts , v'),
        "," + CLEAN.replace("\n", "\n0,", 2),
    ],
)
def test_csv_as_it_gets_saved(tmp_path, text):
    assert values(ASKED, view(save(text, tmp_path / "h.csv"))) == ["b", "a"]


def test_compressed_text(tmp_path):
    assert values(ASKED, view(save(gzip.compress(CLEAN.encode()), tmp_path / "h.csv.gz"))) == [
        "b",
        "a",
    ]


@pytest.mark.parametrize(
    ("cells", "dtype", "expected"),
    [
        (["1", "NA", "", " -2 "], pa.int64(), [1, None, None, -2]),
        (["1", "2.5", "1e3"], pa.float64(), [1.0, 2.5, 1000.0]),
        (["true", "FALSE"], pa.bool_(), [True, False]),
        (["2026-01-02"], pa.date32(), [date(2026, 1, 2)]),
        (["2026-01-01", "2026-01-01 02:00+01:00"], pa.timestamp("us", "UTC"), [at(0), at(1)]),
        (["NA", "EU", "", '""'], pa.string(), ["NA", "EU", None, ""]),
        (["007", "8"], pa.string(), ["007", "8"]),
        (["10.0.0.1", "192.168.100.200"], pa.string(), ["10.0.0.1", "192.168.100.200"]),
        (["+15550100"], pa.string(), ["+15550100"]),
        (["12345678901234567890"], pa.string(), ["12345678901234567890"]),
        (["9007199254740993", "0.5"], pa.string(), ["9007199254740993", "0.5"]),
        (['"a,""b""\nc"', '5" disk'], pa.string(), ['a,"b"\nc', '5" disk']),
    ],
)
def test_a_csv_column_gets_the_type_that_loses_nothing(tmp_path, cells, dtype, expected):
    column = csv_column(tmp_path, cells)

    assert (column.type, column.to_pylist()) == (dtype, expected)


@pytest.mark.parametrize("cell", ['"1234,5"', '"1,234.5"', "1\xa0234", "(7.75)", "\u22127", "7-"])
def test_numbers_as_a_spreadsheet_shows_them_do_not_pass_for_text(tmp_path, cell):
    with pytest.raises(errors.DataError, match=r"'v' .* has numbers written like"):
        csv_column(tmp_path, ["3", cell])


def test_nan_in_csv_is_not_null(tmp_path):
    assert math.isnan(csv_column(tmp_path, ["NaN", "1"])[0].as_py())


def test_a_declared_type_is_read_from_the_text_itself(tmp_path):
    schema = [Field(name="v", dtype=types.String)]

    assert csv_column(tmp_path, ["1.10", "2"], schema=schema).to_pylist() == ["1.10", "2"]


def test_digits_are_string_keys_where_the_other_side_has_strings(tmp_path):
    as_labels = save("k,event_timestamp\n2,2026-01-02\n", tmp_path / "labels.csv")

    assert values(labels(("2", at(1))), view(save(CLEAN, tmp_path / "h.csv"))) == ["b"]
    assert values(as_labels, view(table("k ts v", ("2", at(1), "b")))) == ["b"]


def test_keys_that_pandas_wrote_as_floats_are_exact_integers(tmp_path):
    path = save("k,ts,v\n9007199254740993.0,2026-01-01,a\n,2026-01-01,b\n", tmp_path / "h.csv")

    assert values(labels((2**53 + 1, at(1)), (2**53, at(1))), view(path)) == ["a", None]


@pytest.mark.parametrize("memory_limit", [None, "1KB"], ids=["in-memory", "spilled"])
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_the_last_row_of_a_long_file_still_decides_types(tmp_path, suffix, memory_limit):
    rows = [
        {"k": k, "ts": "2026-01-01T00:00:00Z", "v": k, "day": "2026-01-01"} for k in range(80_000)
    ]
    rows[-1] |= {"ts": "2026-01-01T01:00:00.000000001Z", "v": 0.5, "day": "soon"}
    lines = [",".join(rows[0])] + [",".join(map(str, row.values())) for row in rows]
    path = save(
        "\n".join(lines if suffix == "csv" else map(json.dumps, rows)), tmp_path / f"h.{suffix}"
    )
    asked = labels((5, at(1)), (79_999, at(1)), (79_999, at(2)))

    result = join(asked, [view(path)], memory_limit=memory_limit).to_arrow()

    assert result.select([2, 3]).to_pydict() == {
        "v": [5.0, None, 0.5],
        "day": ["2026-01-01", None, "soon"],
    }


def test_json_lines_keep_nesting_order_and_absent_fields(tmp_path):
    text = (
        '\ufeff{"k": 1, "tags": [], "ts": "2026-01-01", '
        '"home": {"n": 1, "since": "2020-01-01"}}\r\n\r\n'
        '{"k": 2, "tags": ["2026-01-01"], "ts": "2026-01-01", "extra": true}'
    )

    result = join(ASKED, [view(save(text, tmp_path / "h.jsonl"))]).to_arrow()

    assert list(result.select([2, 3, 4]).to_pydict().items()) == [
        ("tags", [["2026-01-01"], []]),
        ("home", [None, {"n": 1, "since": "2020-01-01"}]),
        ("extra", [True, None]),
    ]


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_an_empty_file_in_a_folder_adds_no_rows(tmp_path, suffix):
    save(CLEAN, tmp_path / "a.csv")
    save("k,ts,v", tmp_path / "b.csv")
    save("", tmp_path / f"c.{suffix}")

    assert values(ASKED, view(tmp_path)) == ["b", "a"]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("h.csv", CLEAN + "3,2026-01-01\n", "the row '3,2026-01-01' has 2 values"),
        ("h.csv", CLEAN.replace(",a", ',"a'), "never ends. Look for an unclosed quote"),
        ("h.csv", CLEAN.replace("k,ts,v", "k,ts,k"), "two columns named 'k'"),
        ("h.csv", CLEAN + "3,03/04/2026,c\n", "'03/04/2026' is not a time. Set timestamp_format"),
        ("h.csv", CLEAN.encode("utf-16"), "Save it as UTF-8"),
        ("h.csv", CLEAN.replace("a", "é").encode("latin-1"), "must be UTF-8"),
        ("h.csv.gz", gzip.compress(CLEAN.encode())[:-12], "[Tt]runcated"),
        ("h.jsonl", '{"k": 1}\n{"k": "a"}\n', "changed from number to string"),
        ("h.jsonl", '{"k": 1}\n{"k": ', "Each line must be one JSON object"),
        ("h.jsonl", '{"k": 18446744073709551615}', "18446744073709551615 would be rounded"),
        ("h.jsonl", '{"v": [9007199254740993, 0.5]}', "9007199254740993 would be rounded"),
        ("h.json", '[{"k": 1}]', "Each line must be one JSON object"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_bad_text_is_named_with_its_cause(tmp_path, name, content, message):
    with pytest.raises(errors.FeaturewellError, match=f"(?s){name}'.*{message}"):
        values(ASKED, view(save(content, tmp_path / name)))

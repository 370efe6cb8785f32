"""Worked lookups and windows, each a kind of fault that users of other systems have reported."""

import json
import re
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from featurewell import Aggregation
from support import save, view


def cases(kind):
    return json.loads((Path(__file__).parents[1] / "cases" / f"{kind}.json").read_text())


def column(cells, spelling):
    if spelling == "dictionary<string>":
        return pa.array(cells).dictionary_encode()
    if time := re.fullmatch(r"timestamp\[(\w+)(?:, tz=(.+))?\]", spelling):
        return pa.array(cells, pa.string()).cast(pa.timestamp(*time.groups()))
    if spelling == "double":
        cells = [None if cell is None else float(cell) for cell in cells]
    return pa.array(cells, pa.type_for_alias(spelling))


def as_table(data):
    columns = zip(data["schema"].items(), zip(*data["rows"], strict=True), strict=True)
    return pa.table({name: column(cells, spelling) for (name, spelling), cells in columns})


@pytest.mark.parametrize("in_file", [False, True], ids=["memory", "parquet"])
@pytest.mark.parametrize("case", cases("lookups"), ids=lambda case: case["name"])
def test_lookup_case(case, in_file, store, tmp_path):
    history, labels, spec = as_table(case["history"]), as_table(case["labels"]), case["view"]
    store.apply(
        view(
            save(history, tmp_path / "history.parquet") if in_file else history,
            spec["keys"],
            timestamp_field=spec["timestamp"],
            created_timestamp_column=spec["created"],
            ttl=timedelta(seconds=spec["ttl_seconds"]),
        )
    )

    references = [f"view:{feature}" for feature in spec["features"]]
    result = store.get_historical_features(labels, references).to_arrow()

    assert result.column_names == labels.column_names + spec["features"]
    assert result.select(labels.column_names).equals(labels)
    for name, expected in case["expected"].items():
        assert ["NaN" if v != v else v for v in result[name].to_pylist()] == expected


@pytest.mark.parametrize("in_file", [False, True], ids=["memory", "parquet"])
@pytest.mark.parametrize("case", cases("windows"), ids=lambda case: case["name"])
def test_window_case(case, in_file, store, tmp_path):
    history, labels, spec = as_table(case["history"]), as_table(case["labels"]), case["view"]
    aggregations = [
        Aggregation(
            a["column"], a["function"], timedelta(seconds=a["window_seconds"]), name=a["name"]
        )
        for a in spec["aggregations"]
    ]
    source = save(history, tmp_path / "history.parquet") if in_file else history
    store.apply(
        view(source, spec["keys"], timestamp_field=spec["timestamp"], aggregations=aggregations)
    )

    references = [f"view:{name}" for name in case["expected"]]
    result = store.get_historical_features(labels, references).to_arrow()

    assert result.select(labels.column_names).equals(labels)
    for name, expected in case["expected"].items():
        is_float = pa.types.is_floating(result[name].type)
        assert result[name].to_pylist() == [
            pytest.approx(float(v), rel=1e-12, nan_ok=True) if is_float and v is not None else v
            for v in expected
        ]

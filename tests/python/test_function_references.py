"""Each example in the references of functions gives the result printed beside it."""

import ast
import re
from datetime import timedelta
from pathlib import Path

import pyarrow as pa
import pytest

from featurewell import Aggregation
from support import at, computed, labels, values, view

DOCS = Path(__file__).parents[2] / "docs"


def examples(page):
    return re.findall(r"^\| `(.+?)` \| `(.+?)` \|", (DOCS / page).read_text(), re.MULTILINE)


def printed(result):
    if isinstance(result, list):
        return list(map(printed, result))
    return pytest.approx(result, rel=1e-4) if isinstance(result, float) else result


@pytest.mark.parametrize(("example", "result"), examples("expressions.md"))
def test_expression(example, result):
    maps = pa.array([[("a", 1), ("b", 2)]], pa.map_(pa.string(), pa.int64()))

    assert computed(example, m=maps) == [printed(ast.literal_eval(result))]


@pytest.mark.parametrize(
    ("example", "result"),
    [e for e in examples("aggregations.md") if e[0].startswith("Aggregation")],
)
def test_aggregation(example, result):
    page = (DOCS / "aggregations.md").read_text()
    events = [
        {"k": 1, "ts": at(int(hour)), "x": int(x), "item": item, "v": ast.literal_eval(v)}
        for hour, x, item, v in re.findall(
            r"^\| (\d\d):00 \| (\d) \| (\w) \| (.+) \|", page, re.MULTILINE
        )
    ]
    aggregation = eval(example, {"Aggregation": Aggregation, "timedelta": timedelta})
    one_view = view(pa.Table.from_pylist(events), aggregations=[aggregation])

    found = values(labels((1, at(12))), one_view, aggregation.resolved_name())

    assert found == [printed(ast.literal_eval(result))]

"""Feast's views of Python functions."""

import subprocess
import sys
import threading

import pandas as pd
import pytest

from featurewell import (
    Aggregation,
    Entity,
    ExpressionView,
    Field,
    OnDemandFeatureView,
    PushSource,
    RequestSource,
    StreamFeatureView,
    TableSource,
    errors,
    join,
)
from featurewell.batch_feature_view import batch_feature_view
from featurewell.on_demand_feature_view import on_demand_feature_view
from featurewell.stream_feature_view import stream_feature_view
from featurewell.types import Float32, Int64, Json, Map
from support import HOUR, at, labels, save, table, values, view

STATS = view(table("k ts trips", (1, at(0), 10), (2, at(0), 2**60 + 1)), name="stats")
REQUEST = RequestSource(name="request", schema=[Field(name="extra", dtype=Int64)])
ROWS = table("k extra event_timestamp", (2, 1, at(1)), (3, 2, at(1)), (1, 3, at(1)))


def on_demand(udf, dtype=Int64, **options):
    schema = [Field(name="v", dtype=dtype)]
    return OnDemandFeatureView(
        name="plus", sources=[STATS, REQUEST], schema=schema, udf=udf, **options
    )


def add(one, other):
    return None if one is None else one + other


@pytest.mark.parametrize(
    "one_view",
    [
        on_demand(lambda df: pd.DataFrame({"v": df["trips"] + df["extra"], "unused": 0})),
        on_demand(lambda df: df.assign(v=df["stats__trips"] + df["extra"]).sort_values("k")),
        on_demand(lambda d: {"v": list(map(add, d["trips"], d["extra"]))}, mode="python"),
        on_demand(
            lambda row: {"v": add(row["trips"], row["extra"])}, mode="python", singleton=True
        ),
    ],
    ids=["pandas", "pandas-reordered", "python", "singleton"],
)
def test_each_mode_gives_only_what_was_asked_with_nothing_rounded(one_view, store):
    store.apply([STATS, one_view])

    stored = store.get_historical_features(ROWS, ["plus:v"], full_feature_names=True).to_arrow()

    assert stored.column_names == [*ROWS.column_names, "plus__v"]
    assert stored["plus__v"].to_pylist() == values(ROWS, one_view) == [2**60 + 2, None, 13]
    assert not store.apply([one_view, store.get_on_demand_feature_view("plus")]).changes


def test_results_take_their_declared_types_and_feed_expressions():
    halves = on_demand(lambda df: pd.DataFrame({"v": df["extra"] / 2}), Float32)
    doubled = ExpressionView(name="doubled", sources=[halves], features={"w": "v * 2 - extra"})

    def nested(rows):
        return {"v": [{"n": n} for n in rows["extra"]]}

    assert values(ROWS, doubled, "w") == [0, 0, 0]
    assert values(ROWS, on_demand(nested, Json, mode="python"))[0] == '{"n": 1}'
    assert values(ROWS, on_demand(nested, Map, mode="python"))[0] == [("n", "1")]


@pytest.mark.parametrize(
    ("udf", "message"),
    [
        (lambda df: df["nope"], "'plus' failed: KeyError: 'nope'"),
        (lambda df: df, "gave no column 'v'"),
        (lambda df: None, "returned a NoneType"),
        (lambda df: {"v": [1]}, "gave 1 rows for 3"),
        (lambda df: {"v": df["extra"] / 2}, r"feature 'v'.*0\.5"),
    ],
)
def test_a_faulty_function_is_named(udf, message):
    with pytest.raises(errors.FeaturewellError, match=message):
        values(ROWS, on_demand(udf))


def test_ctrl_c_in_a_function_stays_ctrl_c():
    def interrupted(rows):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        values(ROWS, on_demand(interrupted))


def test_only_apply_needs_a_function_that_can_be_stored(store):
    lock = threading.Lock()
    locked = on_demand(lambda df: lock and {"v": df["extra"]})

    assert values(ROWS, locked) == [1, 2, 3]
    with pytest.raises(errors.DefinitionError, match="'plus' cannot be stored"):
        store.apply([STATS, locked])


def test_a_stored_function_brings_its_helpers_and_follows_their_changes(store):
    save("FACTOR = 2\ndef scale(x):\n    return x * FACTOR\n", store.repo_path / "helpers.py")
    save(
        """
import helpers
from featurewell import Field, RequestSource, types
from featurewell.on_demand_feature_view import on_demand_feature_view

request = RequestSource(name="request", schema=[Field(name="extra", dtype=types.Int64)])

@on_demand_feature_view(sources=[request], schema=[Field(name="v", dtype=types.Int64)])
def scaled(df):
    return {"v": helpers.scale(df["extra"])}
""",
        store.repo_path / "features.py",
    )

    def run(*arguments):
        command = [sys.executable, "-m", "featurewell", "-c", store.repo_path, *arguments]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout

    def computed():
        return store.get_historical_features(ROWS, ["scaled:v"]).to_arrow()["v"].to_pylist()

    run("apply")
    assert computed() == [2, 4, 6]
    assert "No changes" in run("plan")
    assert "helpers.scale" in run("on-demand-feature-views", "describe", "scaled")
    save("def scale(x):\n    return -x\n", store.repo_path / "helpers.py")
    run("apply")
    assert computed() == [-1, -2, -3]


def test_a_batch_view_transforms_its_filtered_source_before_windows(store):
    history = table("k ts cents", (1, at(0), 150), (1, at(1), -1), (1, at(2), 250))

    @batch_feature_view(
        source=TableSource(history, timestamp_field="ts", where="cents > 0"),
        entities=[Entity(name="k")],
        aggregations=[Aggregation("pounds", "sum", name="v")],
    )
    def spend(df):
        return df.assign(pounds=df.pop("cents") / 100)

    store.apply(spend)

    job = store.get_historical_features(labels((1, at(3))), ["spend:v"])
    assert job.to_arrow()["v"].to_pylist() == values(labels((1, at(3))), spend) == [4.0]


def test_a_stream_view_aggregates_its_batch_source_under_feasts_names(store):
    history = TableSource(table("k ts amt", *((1, at(i / 10), 2**i) for i in range(3))))
    pushes = PushSource(name="pushes", batch_source=history, description="Live payments")

    @stream_feature_view(
        source=pushes,
        entities=[Entity(name="k")],
        schema=[Field(name="amt", dtype=Int64)],
        timestamp_field="ts",
        aggregations=[Aggregation(column="amt", function="sum", time_window=HOUR)],
    )
    def payments(df):
        return df.withColumn("only for Spark")

    store.apply(payments)

    job = store.get_historical_features(
        labels((1, at(0.5))), ["payments:sum_amt_3600s", "payments:amt"]
    )
    assert job.to_arrow().to_pylist()[0] | {"event_timestamp": 0} == {
        "k": 1,
        "event_timestamp": 0,
        "sum_amt_3600s": 7,
        "amt": 4,
    }
    (stored,) = store.list_stream_feature_views()
    assert isinstance(stored, StreamFeatureView)
    assert not store.apply(stored).changes
    assert store.get_data_source("pushes").description == "Live payments"


def test_a_mode_that_cannot_run_names_the_nearest_way():
    with pytest.raises(errors.DefinitionError, match="use an ExpressionView"):
        on_demand_feature_view(sources=[STATS], schema=[], mode="substrait")(len)


@pytest.mark.parametrize("as_result", [lambda frame: frame, lambda frame: {"y": frame["y"]}])
def test_rows_that_a_pandas_function_sorts_go_back_to_their_labels(as_result):
    request = RequestSource(name="request", schema=[Field(name="x", dtype=Int64)])
    doubled = OnDemandFeatureView(
        name="doubled",
        sources=[request],
        schema=[Field(name="y", dtype=Int64)],
        udf=lambda rows: as_result(rows.sort_values("x").assign(y=lambda own: own["x"] * 2)),
    )

    assert join({"x": [3, 1, 2]}, [doubled]).to_arrow()["y"].to_pylist() == [6, 2, 4]

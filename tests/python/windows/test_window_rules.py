"""Each rule of windows, on rows few enough to check by eye."""

import math
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest

from featurewell import Aggregation, Field, errors, join, types
from support import DAY, HOUR, at, labels, save, table, values, view

pytestmark = pytest.mark.filterwarnings("ignore::featurewell.errors.FeaturewellWarning")


def events(*hours, **columns):
    return pa.table({"k": [1] * len(hours), "ts": [at(hour) for hour in hours]} | columns)


def results(history, hours, function="last_k", column="x", source=None, **options):
    if function.endswith("_k"):
        options.setdefault("k", 9)
    aggregation = Aggregation(column, function, name="v", **options)
    one_view = view(history, aggregations=[aggregation], **(source or {}))
    return values(labels(*((1, at(hour)) for hour in hours)), one_view)


def hours_covered(hours, label_hour, **options):
    return results(events(*hours, x=hours), [label_hour], "first_k", **options)[0]


@pytest.mark.parametrize(
    ("window", "expected"),
    [
        ({"time_window": 3 * HOUR}, [4, 5, 6]),
        ({"time_window": 2 * HOUR, "precision": 3 * HOUR}, [3, 4, 5, 6]),
        ({"time_window": 4 * HOUR, "slide_interval": 2 * HOUR}, [2, 3, 4, 5]),
        ({"time_window": 3 * HOUR, "slide_interval": 3 * HOUR}, [3, 4, 5]),
        ({}, [0, 1, 2, 3, 4, 5, 6]),
    ],
)
def test_each_window_has_its_start_and_never_the_labels_own_time(window, expected):
    assert hours_covered(range(9), 7, **window) == expected


def test_a_session_ends_at_a_gap_and_lasts_one_gap_past_its_last_event():
    sessions = [hours_covered([0, 1, 3, 4], hour, session_gap=2 * HOUR) for hour in (3, 4, 6, 6.5)]

    assert sessions == [[0, 1], [3], [3, 4], []]


def test_all_of_a_keys_events_make_its_session_whatever_an_aggregation_takes():
    assert hours_covered([0, 1, 2], 3, session_gap=1.5 * HOUR, where="x <> 1") == [0, 2]


def test_a_late_event_counts_from_its_arrival_but_in_its_own_place():
    history = events(1, 2, x=["late", "prompt"], seen=[at(4), at(2)])

    lists = results(
        history, [3, 4, 4.5], time_window=3 * HOUR, source={"available_at_column": "seen"}
    )

    assert lists == [["prompt"], ["prompt", "late"], ["prompt"]]


def test_repeats_of_an_event_count_once_and_events_without_an_id_always():
    history = events(1, 1, 2, 1, 1, id=["a", "a", "a", None, None], x=[1, 2, 3, 4, 5])

    assert results(history, [3], "sum", source={"event_id_column": "id"}) == [1 + 3 + 4 + 5]


@pytest.mark.parametrize(
    "column",
    [
        pa.array([True, False]),
        pa.array([2**64 - 1, 3], pa.uint64()),
        pa.array([1.5, -0.0], pa.float32()),
        pa.array([Decimal("12345678901234.5678"), Decimal("0.0001")]),
        pa.array([date(2026, 1, 2), date(1950, 1, 1)]),
        pa.array([time(3), time(2)], pa.time32("s")),
        pa.array([DAY, HOUR]),
        pa.array([2**62 + 1, -5], pa.timestamp("ns", "Asia/Tokyo")),
        pa.array([b"\xff", b""]),
    ],
    ids=lambda column: str(column.type),
)
def test_values_keep_their_type_and_order(column):
    aggregations = [Aggregation("x", name, name=name) for name in ("first", "last", "max", "min")]
    one_view = view(events(1, 2, x=column), aggregations=aggregations)

    result = join(labels((1, at(3))), [one_view]).to_arrow()

    found = [result[name].chunk(0) for name in ("first", "last", "max", "min")]
    assert pa.concat_arrays(found).equals(pa.concat_arrays([column, column]))


def test_an_integer_sum_is_exact_or_an_error():
    history = events(1, 2, 3, x=[2**62, 2**62, -(2**62)])

    assert results(history, [4], "sum") == [2**62]
    with pytest.raises(errors.DataError, match="'v': the sum overflows"):
        results(history, [3], "sum")


def test_the_error_of_a_sum_does_not_grow_with_its_events():
    count = 3_000_000
    history = pa.table(
        {"k": np.ones(count, int), "ts": np.zeros(count, "datetime64[s]"), "x": np.full(count, 0.1)}
    )

    assert results(history, [1], "sum") == [pytest.approx(count * 0.1, rel=1e-15)]


def test_sketches_keep_their_stated_errors():
    rng = np.random.default_rng(5)
    sizes = np.geomspace(10, 300_000, 40).astype(int)
    keys = np.repeat(np.arange(len(sizes)), sizes)
    x = rng.lognormal(0, 4, len(keys))
    history = pa.table({"k": keys, "ts": np.zeros(len(keys), "datetime64[s]"), "x": x})
    aggregations = [
        Aggregation("x", "approx_count_distinct", name="distinct"),
        Aggregation("x", "approx_percentile", name="tail", q=0.99),
    ]

    wanted = labels(*((key, at(0)) for key in range(len(sizes))))
    result = join(wanted, [view(history, aggregations=aggregations)]).to_arrow()

    misses = result["distinct"].to_numpy() / sizes - 1
    assert 0 < math.sqrt(np.mean(misses**2)) < 0.0081 * 1.25
    assert np.abs(misses).max() < 4 * 0.0081
    tails = [np.quantile(x[keys == key], 0.99) for key in range(len(sizes))]
    assert result["tail"].to_pylist() == pytest.approx(tails, rel=0.004)


def test_categories_may_be_whole_floats_but_are_never_rounded():
    assert results(events(1, x=[1], c=[4.0]), [2], "sum", by="c") == [[(4, 1)]]
    with pytest.raises(errors.DataError, match=r"4\.5"):
        results(events(1, x=[1], c=[4.5]), [2], "sum", by="c")


def test_where_guards_the_column():
    history = events(1, 2, x=["7", "n/a?"], v=[[1.0], [None]], kind=["number", "note"])

    assert results(history, [3], "sum", "CAST(x AS int)", where="kind = 'number'") == [7]
    assert results(history, [3], "vector_avg", "v", where="kind = 'number'") == [[1.0]]
    with pytest.raises(errors.DataError, match="'n/a\\?'"):
        results(history, [3], "sum", "CAST(x AS int)")


def test_vectors_of_different_lengths_are_an_error_only_together():
    history = events(1, 5, x=[[1, 2], [3]])

    assert results(history, [2, 6], "vector_avg", time_window=2 * HOUR) == [[1, 2], [3]]
    with pytest.raises(errors.DataError, match="differ in length"):
        results(history, [6], "vector_avg")


def test_a_view_has_stored_features_with_a_ttl_beside_aggregates_without():
    one_view = view(
        events(1, 2, amt=[1, 2]),
        schema=[Field(name="amt", dtype=types.Int64), Field(name="n", dtype=types.Float32)],
        ttl=HOUR,
        aggregations=[Aggregation("amt", "sum", DAY), Aggregation(function="count", name="n")],
        derived={"share": "amt / sum_amt_86400s"},
    )

    job = join(labels((1, at(2.5)), (1, at(9))), [one_view])

    assert job.to_arrow().drop_columns(["k", "event_timestamp"]).to_pylist() == [
        {"amt": 2, "n": 2.0, "sum_amt_86400s": 3, "share": 2 / 3},
        {"amt": None, "n": 2.0, "sum_amt_86400s": 3, "share": None},
    ]
    assert job.schema.field("n").type == pa.float32()
    assert [report.name for report in job.report.views] == ["view", "view (windows)"]
    assert "sum_amt_86400s = sum(amt) over the last 1d" in job.explain()


def test_text_files_give_what_parquet_does(tmp_path):
    path = save(
        "k,ts,price,unit price\n1,2026-01-01 01:00,2,1.5\n1,2026-01-01 02:00,NA,2\n",
        tmp_path / "e.csv",
    )

    assert results(path, [3], "sum", "price") == [2]
    assert results(path, [3], "sum", "unit price") == [3.5]
    assert results(path, [3], "sum", 'Price * "unit price"') == [3.0]


def test_times_at_the_ends_of_their_range_compare_exactly():
    history = pa.table({"k": [1, 1], "ts": pa.array([-(2**63) + 1, 2**63 - 1], pa.timestamp("ns"))})
    times = pa.array([-(2**40), 0, 2**40], pa.timestamp("s"))
    one_view = view(history, aggregations=[Aggregation(function="count", name="v")])

    assert values(pa.table({"k": [1] * 3, "event_timestamp": times}), one_view) == [0, 1, 2]


@pytest.mark.parametrize("memory_limit", [None, "4MB"])
def test_many_keys_and_one_hot_one_agree_with_prefix_sums(memory_limit):
    rng = np.random.default_rng(3)

    def rows(count):
        keys = np.where(rng.random(count) < 0.5, 7, rng.integers(0, 5_000, count))
        return keys, rng.integers(0, 10**6, count)

    (keys, seconds), (label_keys, label_seconds) = rows(400_000), rows(70_000)
    x = rng.integers(0, 100, len(keys))
    history = pa.table(
        {"k": keys, "ts": seconds.astype("datetime64[s]"), "x": x, "s": x.astype(str)}
    )
    wanted = pa.table({"k": label_keys, "event_timestamp": label_seconds.astype("datetime64[s]")})
    aggregations = [
        Aggregation("x", "sum", DAY, name="sum"),
        Aggregation("s", "last", DAY, name="last"),
    ]

    result = join(
        wanted, [view(history, aggregations=aggregations)], memory_limit=memory_limit
    ).to_arrow()

    order = np.argsort(keys * 10**7 + seconds, kind="stable")
    places, ends = (keys * 10**7 + seconds)[order], label_keys * 10**7 + label_seconds
    first, end = np.searchsorted(places, ends - 86_400), np.searchsorted(places, ends)
    sums = np.concatenate([[0], np.cumsum(x[order])])
    assert (
        result["sum"].fill_null(-1).to_pylist()
        == np.where(end > first, sums[end] - sums[first], -1).tolist()
    )
    lasts = np.where(end > first, x[order][end - 1], -1).astype(str)
    assert result["last"].fill_null("-1").to_pylist() == lasts.tolist()


def test_windows_that_cover_nothing_say_why():
    one_view = view(events(1), aggregations=[Aggregation(function="count", time_window=HOUR)])

    with pytest.warns(errors.FeaturewellWarning, match="older than its longest window"):
        join(labels((1, at(9))), [one_view]).to_arrow()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"function": "summ"}, "no function 'summ'. Did you mean 'sum'"),
        ({"column": ""}, "sum needs column="),
        ({"column": "s"}, "sum takes numbers, not text"),
        ({"column": "x + y"}, "column: there is no column 'y'.*At character 5"),
        ({"where": "x"}, "where: this gives integer, not true or false"),
        ({"where": "ts < now()"}, "now\\(\\) is a label's time"),
        ({"k": 3}, "sum takes no k"),
        ({"function": "last_k"}, "last_k needs k="),
        ({"function": "last_k", "k": 10**6}, "from 1 to 10,000"),
        ({"function": "last_k", "k": 2, "by": "s"}, "by= makes a map of single values"),
        ({"function": "percentile", "q": 95}, "a share from 0 to 1"),
        ({"function": "percentile", "q": "half"}, "Give finite numbers"),
        ({"function": "histogram", "edges": [2, 1]}, "ascending numbers"),
        ({"function": "decayed_sum"}, "needs half_life="),
        ({"precision": HOUR}, "shape a time_window"),
        ({"time_window": DAY, "session_gap": HOUR}, "a session has no fixed length"),
        ({"time_window": DAY, "precision": HOUR, "slide_interval": HOUR}, "Remove one of them"),
        ({"time_window": timedelta(0)}, "Give a positive duration, or None"),
        ({"time_window": "7d"}, "Give a timedelta"),
    ],
)
def test_apply_names_a_bad_aggregation(options, message, store):
    def apply():
        aggregation = Aggregation(**{"name": "v", "function": "sum", "column": "x"} | options)
        store.apply(view(events(1, x=[1], s=["a"]), aggregations=[aggregation]))

    with pytest.raises(errors.DefinitionError, match=f"'v'.*{message}"):
        apply()


@pytest.mark.parametrize("source", [{"snapshot": True}, {"timestamp_field": "", "static": True}])
def test_aggregations_need_a_log_of_events(source, store):
    history = table("k ts x", (1, at(0), 1))

    with pytest.raises(errors.DefinitionError, match=r"snapshot=True|Set timestamp_field"):
        store.apply(view(history, aggregations=[Aggregation("x", "sum")], **source))

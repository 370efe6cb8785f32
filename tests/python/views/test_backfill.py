"""A view's values for each key and day, as partitions."""

import json

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from featurewell import Aggregation, ExpressionView, Field, RequestSource, errors, types
from featurewell.cli import main
from support import DAY, HOUR, at, labels, save, table, values, view

HISTORY = table("k ts x", (2, at(9, day=1), 1), (2, at(9, day=2), 2), (1, at(0, day=3), 4))


@pytest.fixture
def spend(store):
    path = save(HISTORY, store.repo_path / "events.parquet")
    one_view = view(path, name="spend", aggregations=[Aggregation("x", "sum", DAY, name="v")])
    store.apply(one_view)
    return one_view


def partitions(folder):
    return {
        path.name: [(row["k"], row["v"]) for row in pq.read_table(path).to_pylist()]
        for path in sorted(folder.iterdir())
    }


def test_a_partition_has_the_keys_seen_by_its_moment_and_nothing_later(store, spend):
    done = store.backfill(spend, "2026-01-01", "2026-01-04")

    assert partitions(store.repo_path / "backfills/spend") == {
        "dt=2026-01-01": [],
        "dt=2026-01-02": [(2, 1)],
        "dt=2026-01-03": [(2, 2)],
        "dt=2026-01-04": [(2, None), (1, 4)],
    }
    assert (done.partitions_written, done.partitions_resumed, done.rows) == (4, 0, 4)
    as_source = view(done.path, timestamp_field="event_timestamp", snapshot=True)
    assert values(labels((2, at(12, day=2)), (1, at(12, day=4))), as_source) == [1, 4]


def test_partitions_span_chunks_of_labels(store):
    history = table("k ts v", *((k, at(k / 1000), k) for k in range(1_500)))
    store.apply(view(history))

    done = store.backfill("view", at(1), at(2), every=HOUR, output="out", memory_limit="1KB")

    assert partitions(done.path) == {
        "dt=2026-01-01T01%3A00%3A00": [(k, k) for k in range(1_001)],
        "dt=2026-01-01T02%3A00%3A00": [(k, k) for k in range(1_500)],
    }


def test_a_second_run_replaces_only_its_own_partitions(store, spend):
    store.backfill(spend, "2026-01-02", "2026-01-03")
    save(
        table("k ts x", (2, at(9, day=1), 10), (2, at(9, day=2), 20)),
        store.repo_path / "events.parquet",
    )

    done = store.backfill(spend, "2026-01-03", "2026-01-03")

    assert partitions(done.path) == {"dt=2026-01-02": [(2, 1)], "dt=2026-01-03": [(2, 20)]}


@pytest.mark.parametrize("source_changes", [False, True])
def test_an_interrupted_run_resumes_unless_its_source_has_changed(store, spend, source_changes):
    obstacle = save("", store.repo_path / "backfills/spend/dt=2026-01-04")
    with pytest.raises(errors.OutputError):
        store.backfill(spend, "2026-01-02", "2026-01-05")
    obstacle.unlink()
    if source_changes:
        save(HISTORY.slice(1), store.repo_path / "events.parquet")

    done = store.backfill(spend, "2026-01-02", "2026-01-05")

    assert (done.partitions_resumed, done.partitions_written) == (
        (0, 4) if source_changes else (2, 2)
    )
    assert list(partitions(done.path)) == [f"dt=2026-01-0{day}" for day in (2, 3, 4, 5)]
    assert partitions(done.path)["dt=2026-01-02"] == ([] if source_changes else [(2, 1)])
    assert store.backfill(spend, "2026-01-02", "2026-01-05").partitions_resumed == 0


def test_views_without_keys_or_a_source_of_their_own(store, spend):
    overall = view(HISTORY, (), name="overall", aggregations=[Aggregation("x", "sum", name="v")])
    doubled = ExpressionView(name="doubled", sources=[spend], features={"v": "v * 2"})
    store.apply([overall, doubled])

    assert pq.read_table(store.backfill(overall, "2026-01-03", "2026-01-04").path)[
        "v"
    ].to_pylist() == [3, 7]
    assert partitions(store.backfill(doubled, "2026-01-03", "2026-01-03").path) == {
        "dt=2026-01-03": [(2, 4)]
    }


def test_what_cannot_be_backfilled_is_refused_before_anything_is_written(store, spend):
    request = RequestSource(name="request", schema=[Field(name="n", dtype=types.Int64)])
    store.apply(ExpressionView(name="live", sources=[request], features={"v": "n"}))

    for name, end, every, message in [
        ("live", "2026-01-03", DAY, "has no history"),
        ("spend", "2025-01-01", DAY, "Swap them"),
        ("spend", "2026-01-03", 0 * DAY, "positive"),
        ("spend", "9999-01-01", DAY, "at most 100,000"),
    ]:
        with pytest.raises(errors.ArgumentError, match=message):
            store.backfill(name, "2026-01-02", end, every)
    assert not (store.repo_path / "backfills").exists()


def test_the_command(store, spend, tmp_path):
    def run(*options):
        arguments = ["-c", str(store.repo_path), "backfill", "spend", "2026-01-02", "2026-01-04"]
        return CliRunner().invoke(main, [*arguments, *options])

    result = run("--every", "2d", "-o", str(tmp_path / "out"), "--json")

    assert json.loads(result.output)["partitions_written"] == 2
    assert list(partitions(tmp_path / "out")) == ["dt=2026-01-02", "dt=2026-01-04"]
    assert run("--every", "daily").exit_code == 2

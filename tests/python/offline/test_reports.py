"""`explain`, the report, and the warning for a view that matched nothing."""

import pyarrow as pa
import pytest

from featurewell import errors, join
from support import DAY, HOUR, at, labels, save, table, view

HISTORY = table("k ts v", ("a", at(10), 1), ("b", at(1), 2), (None, at(1), 3), ("a", None, 4))


def report_of(asked, one_view, **options):
    job = join(asked, [one_view], **options)
    job.to_arrow()
    return job.report["view"]


def test_the_report_counts_rows_and_labels():
    asked = labels(("a", at(10)), ("b", at(10)), ("c", at(10)), (None, at(10)))
    job = join(asked, [view(HISTORY, ttl=HOUR)])
    assert job.report is None

    job.to_arrow()

    assert str(job.report) == (
        "view  rows read  rows skipped  labels matched  expired  labels skipped\n"
        "view          4             2           25.0%    25.0%               1"
    )


def test_rows_are_counted_once_however_many_chunks_read_them():
    report = report_of(labels(*[("a", at(10))] * 3_000), view(HISTORY), memory_limit=1)

    assert (report.rows_read, report.rows_skipped, report.labels_matched) == (4, 2, 3_000)


def test_row_groups_outside_the_labels_times_are_not_read(tmp_path):
    history = table("k ts v", *((1, at(hour), hour) for hour in range(100)))
    path = save(history, tmp_path / "h.parquet", row_group_size=10)

    report = report_of(labels((1, at(55))), view(path, ttl=6 * HOUR))

    assert (report.rows_read, report.rows_total, report.expired_is_lower_bound) == (20, 100, True)


@pytest.mark.parametrize("name", [lambda i: i, lambda i: i * 10**12, lambda i: f"id-{i:03d}"])
def test_row_groups_without_a_label_key_are_not_read(tmp_path, name):
    history = table("k ts v", *((name(i), at(0), i) for i in range(100)))
    path = save(history, tmp_path / "h.parquet", row_group_size=10)

    report = report_of(labels(*[(name(i), at(1)) for i in (9, 90)] * 20), view(path))

    assert (report.rows_read, report.labels_matched) == (20, 40)


def test_superseded_snapshots_are_not_read(tmp_path):
    for day in range(1, 10):
        save(table("k v", (1, day)), tmp_path / f"dt=2026-01-0{day}" / "0.parquet")

    report = report_of(
        labels((1, at(3, day=5))), view(tmp_path, timestamp_field="dt", snapshot=True)
    )

    assert (report.rows_read, report.labels_matched) == (1, 1)


@pytest.mark.parametrize(
    ("asked", "options", "cause"),
    [
        (labels(("A", at(11))), {}, "key values.*labels have k='A' and the source has k='a'"),
        (
            labels(("a", at(0))),
            {},
            "after the last label.*2026-01-01 01:00:00 to 2026-01-01 10:00:00",
        ),
        (labels(("a", at(99))), {"ttl": DAY}, "older than its ttl of 1d"),
        (labels(("a", at(5))), {}, "each key's rows become visible only after its labels"),
        (labels(("a", at(11))), {"match": "exact"}, "no row has exactly"),
        (labels(("b", at(11))), {"snapshot": True}, "newest snapshot"),
        (labels((None, at(11))), {}, "every label has a null key or time"),
    ],
)
def test_a_view_that_matched_nothing_warns_of_the_likely_cause(asked, options, cause):
    with pytest.warns(
        errors.FeaturewellWarning, match=f"'view' matched no label: .*{cause}"
    ) as seen:
        report_of(asked, view(HISTORY, **options))

    assert seen[0].filename == __file__


def test_an_empty_source_warns_and_gives_nulls():
    with pytest.warns(errors.FeaturewellWarning, match="has no rows"):
        result = join(labels(("a", at(1))), [view(HISTORY.slice(0, 0))]).to_arrow()

    assert result["v"].equals(pa.chunked_array([[None]], pa.int64()))


def test_explain_states_the_rules_without_running():
    history = view(
        table("k ts made v", (1, at(0), at(0), 1.5)),
        ttl=7 * DAY,
        delay=HOUR,
        created_timestamp_column="made",
    )
    buyer = history.with_name("buyer").with_join_key_map({"k": "b"})

    job = join(table("b event_timestamp", (1, at(1))), [buyer], threads=2, memory_limit="2GB")

    assert job.explain() == (
        "Labels\n"
        "  source   the labels: 1 row\n"
        "  time     t = event_timestamp\n"
        "View view as buyer\n"
        "  source   view_source: 1 row\n"
        "  keys     k = labels.b\n"
        "  match    the newest row with ts <= t - 1h and ts >= t - 7d\n"
        "  ties     the greatest made, then the row read last\n"
        "  gives    v (double)\n"
        "Run\n"
        "  labels   1 chunk, indexed by 1 key set\n"
        "  limits   2 threads, 2,000 MB\n"
    )
    assert job.report is None

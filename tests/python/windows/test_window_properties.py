"""Every function and kind of window against the reference, on seeded random events and rules."""

import functools
import warnings

import pytest

from featurewell import join
from window_cases import WindowCase, is_close
from window_reference import aggregate, visible_events


def check(case, folder, **resources):
    with warnings.catch_warnings(action="ignore"):
        job = join(
            case.labels_table(),
            [case.events_view(folder)],
            strict_pit=case.rules.strict_pit,
            filter_by_created_timestamp=case.rules.filter_by_created,
            **resources,
        )
        result = job.to_arrow()
    result.validate(full=True)

    events = [e for e in case.events if e.columns["kept"] or not case.has_filter]
    visible = functools.cache(lambda key, t: visible_events(events, key, t, case.rules))
    for aggregation in case.aggregations:
        is_sketch = aggregation.function == "approx_percentile"
        tolerance = {"rel": 0.004, "abs": 0.02} if is_sketch else {"rel": 1e-10, "abs": 1e-13}
        actual = result[aggregation.name].to_pylist()
        expected = {
            label: aggregate(visible(*label), label[1], aggregation) for label in set(case.labels)
        }
        for label, value in zip(case.labels, actual, strict=True):
            assert is_close(value, expected[label], tolerance), (
                value,
                expected[label],
                aggregation,
            )
    return job.report


@pytest.mark.parametrize("seed", range(250))
def test_windows_agree_with_the_reference(seed, tmp_path):
    check(WindowCase(seed, label_count=[1, 8, 60][seed % 3]), tmp_path, threads=1 + seed % 2 * 7)


@pytest.mark.parametrize("seed", range(1000, 1012))
def test_windows_agree_when_events_spill_and_labels_go_in_chunks(seed, tmp_path):
    report = check(WindowCase(seed, 1_100, event_count=80), tmp_path, memory_limit="1KB")

    assert report.chunks == 2

"""Lookups against the reference, on seeded random histories, labels, rules and files."""

import functools
import random
import warnings

import pytest

from featurewell import join
from histories import Case, note_of, store_somehow
from reference import lookup


def check(seed, label_count, folder, **resources):
    case = Case(seed, label_count)
    labels = case.labels_table()
    with warnings.catch_warnings(action="ignore"):
        job = join(
            labels,
            [case.view(store_somehow(case.history_table(), folder, case.rng))],
            strict_pit=case.rules.strict_pit,
            filter_by_created_timestamp=case.rules.filter_by_created,
            **resources,
        )
        result = job.to_arrow()

    reference = functools.cache(lambda key, time: lookup(case.history, key, time, case.rules))
    expected = [reference(*label) for label in case.labels]
    result.validate(full=True)
    assert result["row"].to_pylist() == expected, case.rules
    assert result["note"].to_pylist() == [note_of(row) for row in expected]
    assert result.select(labels.column_names).equals(labels)
    assert job.report["view"].labels_matched == sum(row is not None for row in expected)
    return job.report


@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize("seed", range(300))
def test_engine_agrees_with_the_reference(seed, threads, tmp_path):
    check(seed, random.Random(seed).choice([1, 5, 150]), tmp_path, threads=threads)


@pytest.mark.parametrize("threads", [1, 8])
@pytest.mark.parametrize("seed", range(1000, 1030))
def test_engine_agrees_under_a_tiny_memory_limit(seed, threads, tmp_path):
    report = check(seed, 2_500, tmp_path, threads=threads, memory_limit="1KB")

    assert report.chunks == 3

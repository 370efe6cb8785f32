"""Times window aggregates beside Polars and DuckDB: `python -m benchmarks.windows [SHAPE...]`.

Prints Markdown tables. It fails if any result differs, but not if a target is missed.
"""

import sys
from dataclasses import replace
from datetime import timedelta
from functools import partial

import numpy as np
import pyarrow as pa

from ..trial import Contender, Trial, chosen, compare, median, print_table, run_trial, verdict
from . import with_duckdb, with_polars
from .shapes import FOR_FUNCTIONS, FUNCTIONS, HOT_KEY, HOUR, HUGE, SHAPES, WEEK, Shape

MAIN_TARGET = 8
FUNCTION_TARGET = 2
# Peers subtract from running sums, so their last digits differ; sketches have a stated error.
TOLERANCES = {"approx_count_distinct": (0.04, 2.0), "approx_percentile": (0.004, 0.0)}
USUAL_TOLERANCE = (1e-6, 1e-3)


def _are_close(shape: Shape, ours: pa.Table, theirs: pa.Table) -> bool:
    relative, absolute = TOLERANCES.get(shape.functions[0], USUAL_TOLERANCE)
    for own, other in zip(ours.columns, theirs.columns, strict=True):
        one, two = own.combine_chunks(), other.combine_chunks()
        if one.equals(two):
            continue
        if pa.types.is_list(one.type):
            if not one.value_lengths().equals(two.value_lengths()):
                return False
            one, two = one.flatten(), two.flatten()
        is_exact = not pa.types.is_floating(one.type) and shape.functions[0] not in TOLERANCES
        found, wanted = (side.to_numpy(zero_copy_only=False) for side in (one, two))
        if is_exact or not np.allclose(found, wanted, relative, absolute, equal_nan=True):
            return False
    return True


def _peers(shape: Shape) -> list[Contender]:
    """Those that have the shape's functions."""
    has = {
        ("polars", "over-key"): with_polars.ROLLING_BY.keys(),
        ("polars", "one-timeline"): with_polars.ROLLING_BY.keys(),
        ("polars", "grouped"): with_polars.GROUPED.keys(),
        ("duckdb", "range-frames"): with_duckdb.FORMULAS.keys(),
    }
    return [
        Contender("windows", *peer) for peer, known in has.items() if known >= {*shape.functions}
    ]


def _ours(shape: Shape, repeats: int = 3) -> Trial:
    us, folder = Contender("windows", "featurewell"), shape.log.prepare()
    return median([run_trial(us, shape, folder) for _ in range(repeats)])


def _main_row(shape: Shape) -> list[str]:
    result = compare(shape, shape.log.prepare(), _peers(shape), partial(_are_close, shape))
    is_lean = result.ours.peak_mb <= result.leanest_peer_mb
    return [
        shape.name,
        *(f"{trial.seconds:.3g}" for trial in (result.ours, *result.best_of_each_peer.values())),
        f"{result.speedup:.1f}x: {verdict(result.speedup >= MAIN_TARGET)}",
        f"{result.ours.peak_mb:.0f}",
        f"{result.leanest_peer_mb:.0f}: {verdict(is_lean)}",
    ]


def _function_row(function: str) -> list[str]:
    shape = Shape(function, FOR_FUNCTIONS, (function,), (WEEK,))
    if peers := _peers(shape):
        result = compare(shape, shape.log.prepare(), peers, partial(_are_close, shape), repeats=1)
        ours, times = (
            result.ours,
            {t: f"{r.seconds:.3g}" for t, r in result.best_of_each_peer.items()},
        )
        speedup = f"{result.speedup:.1f}x: {verdict(result.speedup >= FUNCTION_TARGET)}"
    else:
        ours, times, speedup = _ours(shape), {}, "no peer"
    others = (
        replace(shape, windows=(HOUR,)),
        replace(shape, windows=(timedelta(days=30),)),
        replace(shape, log=HOT_KEY),
    )
    return [
        f"`{function}`",
        f"{ours.seconds:.2f}",
        *(times.get(tool, "") for tool in ("polars", "duckdb")),
        speedup,
        *(f"{_ours(other, repeats=1).seconds:.2f}" for other in others),
    ]


def main(arguments: list[str]) -> None:
    names = chosen(arguments, [*(shape.name for shape in SHAPES), *FUNCTIONS, HUGE.name])
    times = ["featurewell, s", "Polars", "DuckDB"]
    print_table(
        ["shape", *times, f"speed-up (target {MAIN_TARGET}x)", "peak MB", "leanest peer"],
        [_main_row(shape) for shape in SHAPES if shape.name in names],
    )
    print_table(
        [
            "function",
            *times,
            f"speed-up (target {FUNCTION_TARGET}x)",
            "1 hour",
            "30 days",
            "hot key",
        ],
        [_function_row(function) for function in FUNCTIONS if function in names],
    )
    if HUGE.name in names:
        trial = _ours(HUGE, repeats=1)
        print(
            f'- 200 million events with `memory_limit="1GB"`: {trial.seconds:.3g} s, '
            f"{trial.peak_mb:.0f} MB at the peak ({verdict(trial.peak_mb <= 1000)})."
        )


if __name__ == "__main__":
    main(sys.argv[1:])

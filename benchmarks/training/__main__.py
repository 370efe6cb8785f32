"""Times training sets beside Polars, DuckDB and pandas: `python -m benchmarks.training [SHAPE...]`.

Prints a Markdown table. It fails if any result differs, but not if a target is missed.
"""

import sys

import pyarrow as pa

from ..trial import Contender, chosen, compare, median, print_table, run_trial, variants_of, verdict
from .generate import prepare
from .shapes import MAIN, SHAPES, TEN_TIMES_THE_HISTORY, TEN_TIMES_THE_ROWS, Shape

OURS = Contender("training", "featurewell")
REPEATS = 3


def _row(shape: Shape) -> list[str]:
    peers = variants_of("training", "polars", "duckdb", "pandas")
    result = compare(shape, prepare(shape), peers, pa.Table.equals)
    share = result.ours.peak_mb / result.leanest_peer_mb
    return [
        shape.name,
        *(f"{trial.seconds:.3g}" for trial in (result.ours, *result.best_of_each_peer.values())),
        f"{result.speedup:.1f}x",
        f"{shape.target:g}x: {verdict(result.speedup >= shape.target)}",
        f"{result.ours.peak_mb:.0f}",
        f"{result.leanest_peer_mb:.0f}",
        f"{share:.2f}" + (f": {verdict(share <= 1 / 3)}" if shape.target == MAIN.target else ""),
    ]


def scaling() -> str:
    shapes = (MAIN, TEN_TIMES_THE_ROWS, TEN_TIMES_THE_HISTORY)
    folders = [prepare(shape) for shape in shapes]
    rounds = [
        [run_trial(OURS, *pair) for pair in zip(shapes, folders, strict=True)]
        for _ in range(REPEATS)
    ]
    base, rows, history = (median(list(trials)) for trials in zip(*rounds, strict=True))
    time_ratio = rows.seconds / base.seconds
    added = history.peak_mb / base.peak_mb - 1
    return (
        f"- Ten times the rows: {rows.seconds:.3g} s against {base.seconds:.3g} s, "
        f"{time_ratio:.1f} times (at most 13: {verdict(time_ratio <= 13)}).\n"
        f"- Ten times the history: {history.peak_mb:.0f} MB against {base.peak_mb:.0f} MB, "
        f"{added:+.0%} (under 25%: {verdict(added < 0.25)}), in {history.seconds:.3g} s."
    )


def main(arguments: list[str]) -> None:
    names = chosen(arguments, [*(shape.name for shape in SHAPES), "scaling"])
    header = ["shape", "featurewell, s", "Polars", "DuckDB", "pandas", "speed-up", "target"]
    header += ["peak MB", "leanest peer", "share"]
    print_table(header, [_row(shape) for shape in SHAPES if shape.name in names])
    if "scaling" in names:
        print(scaling())


if __name__ == "__main__":
    main(sys.argv[1:])

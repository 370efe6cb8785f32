"""Times training sets beside Polars, DuckDB and pandas: `python -m benchmarks.training [SHAPE...]`.

Prints a Markdown table. It fails if any result differs, but not if a target is missed.
"""

import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from .generate import prepare
from .shapes import MAIN, SHAPES, TEN_TIMES_THE_HISTORY, TEN_TIMES_THE_ROWS, Shape
from .trial import Contender, Trial, run_trial, variants_of

DATA = Path("build/bench")
OURS = Contender("featurewell", "defaults")
PEERS = ("polars", "duckdb", "pandas")
REPEATS = 3
MAIN_TARGET = 4.0


@dataclass(frozen=True)
class Comparison:
    ours: Trial
    best_of_each_peer: dict[str, Trial]
    leanest_peer_mb: float


def _log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _median(trials: list[Trial]) -> Trial:
    seconds = statistics.median(trial.seconds for trial in trials)
    return Trial(seconds, statistics.median(trial.peak_mb for trial in trials))


def _require_equal(ours: Path, theirs: Path, peer: Contender) -> None:
    expected, actual = (pa.ipc.open_stream(str(path)).read_all() for path in (ours, theirs))
    # Peers differ in how they lay out strings and lists, which is no difference in value.
    if actual.column_names != expected.column_names or not actual.cast(expected.schema).equals(
        expected
    ):
        raise SystemExit(f"{peer} and featurewell give different results")


def compare(shape: Shape) -> Comparison:
    """Check every variant of every peer once, then time each peer's best in turn with ours."""
    folder = prepare(shape, DATA)
    ours, theirs = DATA / "ours.arrows", DATA / "theirs.arrows"
    run_trial(OURS, shape, folder, keep=ours)
    first: dict[Contender, Trial] = {}
    for peer in (variant for tool in PEERS for variant in variants_of(tool)):
        first[peer] = run_trial(peer, shape, folder, keep=theirs)
        _require_equal(ours, theirs, peer)
        _log(
            f"{shape.name}: {peer} {first[peer].seconds:.3g} s, {first[peer].peak_mb:.0f} MB, equal"
        )
    ours.unlink()
    theirs.unlink()

    best = [
        min((c for c in first if c.tool == tool), key=lambda c: first[c].seconds) for tool in PEERS
    ]
    trials: dict[Contender, list[Trial]] = {contender: [] for contender in (OURS, *best)}
    for _ in range(REPEATS):
        for contender, results in trials.items():
            results.append(run_trial(contender, shape, folder))
    medians = {contender.tool: _median(results) for contender, results in trials.items()}
    leanest = min(trial.peak_mb for trial in (*first.values(), *(medians[tool] for tool in PEERS)))
    return Comparison(medians.pop(OURS.tool), medians, leanest)


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def _row(shape: Shape, result: Comparison) -> str:
    fastest = min(trial.seconds for trial in result.best_of_each_peer.values())
    speedup = fastest / result.ours.seconds
    share = result.ours.peak_mb / result.leanest_peer_mb
    cells = [
        shape.name,
        *(f"{trial.seconds:.3g}" for trial in (result.ours, *result.best_of_each_peer.values())),
        f"{speedup:.1f}x",
        f"{shape.target:g}x: {_verdict(speedup >= shape.target)}",
        f"{result.ours.peak_mb:.0f}",
        f"{result.leanest_peer_mb:.0f}",
        f"{share:.2f}" + (f": {_verdict(share <= 1 / 3)}" if shape.target == MAIN_TARGET else ""),
    ]
    return f"| {' | '.join(cells)} |"


def scaling() -> str:
    shapes = (MAIN, TEN_TIMES_THE_ROWS, TEN_TIMES_THE_HISTORY)
    folders = [prepare(shape, DATA) for shape in shapes]
    rounds = [
        [run_trial(OURS, *pair) for pair in zip(shapes, folders, strict=True)]
        for _ in range(REPEATS)
    ]
    base, rows, history = (_median(list(trials)) for trials in zip(*rounds, strict=True))
    time_ratio = rows.seconds / base.seconds
    added = history.peak_mb / base.peak_mb - 1
    return (
        f"- Ten times the rows: {rows.seconds:.3g} s against {base.seconds:.3g} s, "
        f"{time_ratio:.1f} times (at most 13: {_verdict(time_ratio <= 13)}).\n"
        f"- Ten times the history: {history.peak_mb:.0f} MB against {base.peak_mb:.0f} MB, "
        f"{added:+.0%} (under 25%: {_verdict(added < 0.25)}), in {history.seconds:.3g} s."
    )


def main(names: list[str]) -> None:
    known = [*(shape.name for shape in SHAPES), "scaling"]
    if unknown := set(names) - set(known):
        raise SystemExit(f"Unknown shape {min(unknown)!r}. Choose from {', '.join(known)}.")
    names = names or known
    rows = [_row(shape, compare(shape)) for shape in SHAPES if shape.name in names]
    if rows:
        header = ["shape", "featurewell, s", "Polars", "DuckDB", "pandas", "speed-up", "target"]
        header += ["peak MB", "leanest peer", "share"]
        print(f"| {' | '.join(header)} |", "|---" * len(header) + "|", *rows, "", sep="\n")
    if "scaling" in names:
        print(scaling())


if __name__ == "__main__":
    main(sys.argv[1:])

"""Timed runs, each in a process of its own, so that its peak memory and caches are its own."""

import importlib
import multiprocessing
import re
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import pyarrow as pa

DATA = Path("build/bench")


class Workload(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def calls_per_process(self) -> int: ...


@dataclass(frozen=True)
class Contender:
    """One of the `VARIANTS` of the module `benchmarks.<suite>.with_<tool>`."""

    suite: str
    tool: str
    variant: str = "defaults"

    def __str__(self) -> str:
        return f"{self.tool} ({self.variant})"


@dataclass(frozen=True)
class Trial:
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Comparison:
    ours: Trial
    best_of_each_peer: dict[str, Trial]
    leanest_peer_mb: float

    @property
    def speedup(self) -> float:
        return min(trial.seconds for trial in self.best_of_each_peer.values()) / self.ours.seconds


def _variants(suite: str, tool: str) -> dict[str, Callable[[Workload, Path], pa.Table]]:
    return dict(importlib.import_module(f"{__package__}.{suite}.with_{tool}").VARIANTS)


def variants_of(suite: str, *tools: str) -> list[Contender]:
    return [Contender(suite, tool, name) for tool in tools for name in _variants(suite, tool)]


def _peak_mb() -> float:
    # ru_maxrss would not do: it carries the parent's peak across exec.
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def _measure(contender: Contender, shape: Workload, folder: Path, keep: Path | None) -> Trial:
    run = _variants(contender.suite, contender.tool)[contender.variant]
    seconds = []
    for _ in range(shape.calls_per_process):
        start = time.perf_counter()
        table = run(shape, folder)
        seconds.append(time.perf_counter() - start)
    trial = Trial(statistics.median(seconds), _peak_mb())
    if keep:
        with pa.ipc.new_stream(str(keep), table.schema) as writer:
            writer.write_table(table)
    return trial


def run_trial(
    contender: Contender, shape: Workload, folder: Path, keep: Path | None = None
) -> Trial:
    """Time the contender, imports excluded, and save its result to `keep` if that is given."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, contender, shape, folder, keep).result()


def median(trials: Sequence[Trial]) -> Trial:
    seconds = statistics.median(trial.seconds for trial in trials)
    return Trial(seconds, statistics.median(trial.peak_mb for trial in trials))


def compare(
    shape: Workload,
    folder: Path,
    peers: Sequence[Contender],
    are_equal: Callable[[pa.Table, pa.Table], bool],
    repeats: int = 3,
) -> Comparison:
    """Check every variant of every peer once, then time each peer's best in turn with ours."""
    us = Contender(peers[0].suite, "featurewell")
    ours, theirs = DATA / "ours.arrows", DATA / "theirs.arrows"
    run_trial(us, shape, folder, keep=ours)
    first: dict[Contender, Trial] = {}
    for peer in peers:
        trial = first[peer] = run_trial(peer, shape, folder, keep=theirs)
        expected, actual = (pa.ipc.open_stream(str(path)).read_all() for path in (ours, theirs))
        # Peers differ in how they lay out strings and lists, which is no difference in value.
        if actual.column_names != expected.column_names or not are_equal(
            expected, actual.cast(expected.schema)
        ):
            raise SystemExit(f"{shape.name}: {peer} and featurewell give different results")
        print(
            f"{shape.name}: {peer} {trial.seconds:.3g} s, {trial.peak_mb:.0f} MB, equal",
            file=sys.stderr,
        )
    ours.unlink()
    theirs.unlink()

    tools = dict.fromkeys(peer.tool for peer in peers)
    best = [min((c for c in first if c.tool == t), key=lambda c: first[c].seconds) for t in tools]
    trials: dict[Contender, list[Trial]] = {contender: [] for contender in (us, *best)}
    for _ in range(repeats):
        for contender, results in trials.items():
            results.append(run_trial(contender, shape, folder))
    medians = {contender.tool: median(results) for contender, results in trials.items()}
    leanest = min(trial.peak_mb for trial in (*first.values(), *(medians[tool] for tool in tools)))
    return Comparison(medians.pop(us.tool), medians, leanest)


def show_seconds(seconds: float) -> str:
    unit, scale = ("s", 1) if seconds >= 1 else ("ms", 1e3) if seconds >= 1e-3 else ("µs", 1e6)
    return f"{seconds * scale:.3g} {unit}"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """As Markdown; nothing if there are no rows."""
    lines = [f"| {' | '.join(cells)} |" for cells in (header, *rows)]
    if rows:
        print(lines[0], "|---" * len(header) + "|", *lines[1:], "", sep="\n", flush=True)


def chosen(names: Sequence[str], known: Sequence[str]) -> Sequence[str]:
    if unknown := set(names) - set(known):
        raise SystemExit(f"Unknown shape {min(unknown)!r}. Choose from {', '.join(known)}.")
    return names or known

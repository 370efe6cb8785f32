"""One timed run in a process of its own, so that its peak memory and caches are its own."""

import importlib
import multiprocessing
import re
import statistics
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from .shapes import Shape


@dataclass(frozen=True)
class Contender:
    tool: str
    variant: str

    def __str__(self) -> str:
        return f"{self.tool} ({self.variant})"


@dataclass(frozen=True)
class Trial:
    seconds: float
    peak_mb: float


def variants_of(tool: str) -> list[Contender]:
    module = importlib.import_module(f"{__package__}.with_{tool}")
    return [Contender(tool, variant) for variant in module.VARIANTS]


def _peak_mb() -> float:
    # ru_maxrss would not do: it carries the parent's peak across exec.
    (kilobytes,) = re.findall(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6


def _measure(contender: Contender, shape: Shape, folder: Path, keep: Path | None) -> Trial:
    module = importlib.import_module(f"{__package__}.with_{contender.tool}")
    seconds = []
    for _ in range(shape.calls_per_process):
        start = time.perf_counter()
        table = module.VARIANTS[contender.variant](shape, folder)
        seconds.append(time.perf_counter() - start)
    trial = Trial(statistics.median(seconds), _peak_mb())
    if keep:
        with pa.ipc.new_stream(str(keep), table.schema) as writer:
            writer.write_table(table)
    return trial


def run_trial(contender: Contender, shape: Shape, folder: Path, keep: Path | None = None) -> Trial:
    """Time the contender, imports excluded, and save its result to `keep` if that is given."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
        return process.submit(_measure, contender, shape, folder, keep).result()

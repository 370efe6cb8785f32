"""Times the feature server beside Feast's: `python -m benchmarks.server [PART...]`.

Prints Markdown tables. It fails if any answer differs or fails, but not if a target is missed.
"""

import json
import os
import re
import statistics
import sys
from dataclasses import dataclass
from pathlib import Path

from featurewell import FeatureStore
from featurewell.feature_logging import LoggingConfig
from featurewell.infra.offline_stores.file_source import FileLoggingDestination
from testbed import servers

from ..online.beside_feast import Product
from ..trial import chosen, print_table, show_seconds, verdict
from . import contenders
from .loading import KEYS, Load

CORES = len(os.sched_getaffinity(0))
SIZES = (1, 1000)


@dataclass
class Figures:
    one: Load
    many: Load
    half: Load
    start: float

    @staticmethod
    def of(running: contenders.Running, name: str, expected: object) -> "Figures":
        if running.sample != expected:
            raise SystemExit(f"{name} and featurewell give different answers")
        target = running.target()
        one, many = (target.peak(rows) for rows in SIZES)
        figures = Figures(one, many, target.at_half(one), running.first_answer_seconds)
        print(name, figures, file=sys.stderr)
        return figures

    def row(self, name: str) -> list[str]:
        return [name, *_cells(self.one, self.many), show_seconds(self.half.p99)]


def _cells(*loads: Load) -> list[str]:
    rates = [f"{load.rate:,.0f}" if load.rate > 100 else f"{load.rate:.1f}" for load in loads]
    return [
        cell
        for pair in zip(rates, (show_seconds(load.cpu) for load in loads), strict=True)
        for cell in pair
    ]


def _feast(redis: servers.Redis, expected: object) -> dict[str, Figures]:
    """In each of its settings."""
    product = Product("feast", KEYS, redis)
    product.load({"online_store": {"skip_dedup": True}})
    precomputed = {"service": {"precompute_online": True, "precompute_omit_names": True}}
    glide = {"online_store": {"client": "glide"}}
    figures = {}
    for name, settings, more in (
        ("Feast", {}, {}),
        ("Feast, glide", glide, {}),
        ("Feast, precomputed", {}, precomputed),
    ):
        product.run("read", settings, **more)
        with contenders.feast(product.folder, CORES) as running:
            figures[name] = Figures.of(running, name, expected)
    return figures


def _other_forms(
    running: contenders.Running, store: str, forms: list[str]
) -> dict[str, list[Load]]:
    return {
        f"featurewell, {store}, {form}": [running.target(form).peak(rows) for rows in SIZES]
        for form in forms
    }


def _ratio(measure: str, ratio: float, times: int) -> list[str]:
    return [measure, f"{ratio:.1f}x", f"{times}x: {verdict(ratio >= times)}"]


def _beside_feast(redis: servers.Redis) -> None:
    product = Product("featurewell", KEYS, None)
    product.load({})
    with contenders.featurewell(product.folder, "--cache-size=0") as running:
        expected = running.sample
        others = _other_forms(running, "embedded", ["JSON", "Arrow", "gRPC"])

    product = Product("featurewell", KEYS, redis)
    product.load({})
    starts = []
    for _ in range(5):
        with contenders.featurewell(product.folder, "--cache-size=0") as running:
            starts.append(running.first_answer_seconds)
    with contenders.featurewell(product.folder, "--cache-size=0") as running:
        ours = Figures.of(running, "featurewell", expected)
        others |= _other_forms(running, "Redis", ["Arrow", "gRPC"])
    with contenders.featurewell(product.folder) as running:
        others |= _other_forms(running, "Redis with the cache", ["JSON"])

    peers = _feast(redis, expected)
    peers_start = min(each.start for each in peers.values())
    settings = json.loads((product.folder / "feature_store.yaml").read_text())
    settings["online_store"]["layout"] = "feast"
    (product.folder / "feature_store.yaml").write_text(json.dumps(settings))
    with contenders.featurewell(product.folder, "--cache-size=0") as running:
        on_feasts_bytes = Figures.of(running, "featurewell on Feast's bytes", expected)

    print_table(
        ["Server", "1 row, per s", "CPU each", "1,000 rows, per s", "CPU each", "p99 at half"],
        [
            *(figures.row(name) for name, figures in peers.items()),
            ours.row("featurewell, Redis, JSON"),
            on_feasts_bytes.row("featurewell, Feast's own Redis keys, JSON"),
            *([name, *_cells(*loads), ""] for name, loads in reversed(others.items())),
        ],
    )
    start, best = statistics.median(starts), list(peers.values())
    arrow = {
        store: others[f"featurewell, {store}, Arrow"][1].rate for store in ("embedded", "Redis")
    }
    embedded_json = others["featurewell, embedded, JSON"][1].rate
    first_answers = f"First answer: {show_seconds(start)} against {show_seconds(peers_start)}"
    print_table(
        ["Measure", "Ratio", "Target"],
        [
            _ratio("1 row", ours.one.rate / max(each.one.rate for each in best), 30),
            _ratio("1,000 rows", ours.many.rate / max(each.many.rate for each in best), 50),
            _ratio("p99 at half the peak", min(each.half.p99 for each in best) / ours.half.p99, 10),
            _ratio(first_answers, peers_start / start, 20),
            _ratio("Arrow against JSON, embedded", arrow["embedded"] / embedded_json, 3),
            _ratio("Arrow against JSON, Redis", arrow["Redis"] / ours.many.rate, 3),
        ],
    )


def _ten_million(redis: servers.Redis) -> None:
    """With the cache, a feature log of one request in a hundred, and a publish after each round."""
    product = Product("featurewell", KEYS, redis)
    product.load({})
    store = FeatureStore(product.folder)
    service = store.get_feature_service("ranker")
    service.logging_config = LoggingConfig(FileLoggingDestination(path="logs"), 0.01)
    store.apply(service)
    rows: list[list[str]] = []
    with contenders.featurewell(product.folder, "--cache-size=16MB") as running:
        done = 0
        while done < 10_000_000:
            done += running.target().load(1, 32, 10).requests
            done += running.target("gRPC").load(1, 32, 1).requests
            store.publish(service)
            status = Path(f"/proc/{running.pid}/status").read_text()
            (kilobytes,) = re.findall(r"VmRSS:\s+(\d+)", status)
            if done >= 2_000_000 * len(rows):
                rows.append([f"{done:,}", f"{int(kilobytes) * 1024 / 1e6:.0f} MB"])
                print(*rows[-1], file=sys.stderr)
    print_table(["Requests", "Resident memory"], rows)


def main(names: list[str]) -> None:
    parts = {"beside-feast": _beside_feast, "ten-million": _ten_million}
    with servers.Redis() as redis:
        for name in chosen(names, list(parts)):
            parts[name](redis)


if __name__ == "__main__":
    main(sys.argv[1:])

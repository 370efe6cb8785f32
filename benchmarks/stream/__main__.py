"""Times the stream worker: `python -m benchmarks.stream [embedded] [redis]`.

Prints Markdown tables. It fails if a served value is wrong, but not if a target is missed.
"""

import json
import re
import shutil
import subprocess
import sys
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pyarrow as pa

from featurewell import Aggregation, Entity, FeatureService, FeatureStore, FeatureView, KafkaSource
from featurewell.data_format import JsonFormat
from testbed import sdk, servers
from testbed.streams import Kafka, StreamWorker

from ..trial import DATA, chosen, print_table, show_seconds, verdict

KEYS, EVENTS, PARTITIONS = 100_000, 3_000_000, 4
WINDOWS = {"1h": timedelta(hours=1), "1d": timedelta(days=1), "7d": timedelta(days=7)}
# Each peer gets the size of batch that suits it best. The worker's are at most 250,000.
BARE_BATCHES, FEAST_BATCHES, FEAST_EVENTS = (10_000, 250_000), (10_000, 250_000), 500_000
LOWER_RATES, SECONDS = (5_000, 25_000, 50_000, 100_000), 8
HERE = Path(__file__).parent
FOLDER = DATA.absolute() / "stream"


def fresh_folder() -> Path:
    (folder := FOLDER / uuid.uuid4().hex).mkdir(parents=True)
    return folder


def output_of(*command: object, folder: Path = FOLDER) -> list[float]:
    done = subprocess.run(
        list(map(str, command)), cwd=folder, capture_output=True, text=True, check=False
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return list(map(float, done.stdout.splitlines()[-1].split()))


class Events:
    """Six days up to now, in order, spread evenly over the keys and the partitions."""

    def __init__(self, kafka: Kafka) -> None:
        rng = np.random.default_rng(6)
        self.kafka, self.topic, self.now = kafka, kafka.topic(PARTITIONS), datetime.now(UTC)
        self.users, self.amounts = rng.integers(0, KEYS, EVENTS), rng.integers(1, 2000, EVENTS) / 4
        self.ages = np.sort(rng.integers(1, 6 * 86_400 * 10**6, EVENTS))[::-1]
        times = int(self.now.timestamp()) * 10**6 - self.ages
        self.now = self.now.replace(microsecond=0)
        columns = (
            self.users,
            rng.integers(0, 10**6, EVENTS),
            self.amounts,
            rng.choice(["view", "click", "buy"], EVENTS),
            times,
        )
        form = '{"user_id": %d, "item_id": %d, "amount": %s, "kind": "%s", "ts": %d}'
        for first in range(0, EVENTS, 90_000):
            rows = zip(
                *(column[first : first + 90_000].tolist() for column in columns), strict=True
            )
            kafka.send(self.topic, ((form % row).encode() for row in rows))

    def check(self, store: FeatureStore) -> None:
        served = store.get_online_features(
            store.get_feature_service("fresh"), {"user_id": np.arange(KEYS)}, now=self.now
        ).to_arrow()
        for name, length in WINDOWS.items():
            inside = self.ages <= length // timedelta(microseconds=1)
            users, amounts, largest = self.users[inside], self.amounts[inside], np.zeros(KEYS)
            np.maximum.at(largest, users, amounts)
            expected = {
                "count": np.bincount(users, minlength=KEYS),
                "sum": np.bincount(users, amounts, KEYS),
                "max": largest,
            }
            for function, values in expected.items():
                if not np.array_equal(served[f"{function}_{name}"].fill_null(0), values):
                    raise SystemExit(f"{function}_{name} is wrong")

    def delays(self, rate: float, *repository: Path) -> list[float]:
        return output_of(
            FOLDER / "build" / "traffic",
            self.kafka.address,
            self.topic,
            int(rate),
            SECONDS,
            *repository,
        )


@dataclass
class Figures:
    rate: float
    heap_mb: float
    # By rate: the median and p99 until an event is served, and then until a consumer has it.
    delays: dict[float, list[float]]


def open_store(events: Events, online_store: object) -> FeatureStore:
    folder = fresh_folder()
    (folder / "feature_store.yaml").write_text(
        json.dumps({"project": f"b{folder.name}", "online_store": online_store})
    )
    source = KafkaSource(
        name="events",
        kafka_bootstrap_servers=events.kafka.address,
        topic=events.topic,
        timestamp_field="ts",
        timestamp_format="us",
        message_format=JsonFormat(
            "user_id long, item_id long, amount double, kind string, ts timestamp"
        ),
    )
    aggregations = [
        Aggregation(
            name=f"{function}_{name}", function=function, column="amount", time_window=length
        )
        for name, length in WINDOWS.items()
        for function in ("count", "sum", "max")
    ]
    view = FeatureView(
        name="activity", entities=[Entity(name="user_id")], source=source, aggregations=aggregations
    )
    store = FeatureStore(folder)
    store.apply([view, FeatureService(name="fresh", features=[view])])
    return store


def measure(events: Events, online_store: object) -> Figures:
    """The rate counts from the worker's start until it has written the last event."""
    store = open_store(events, online_store)
    with StreamWorker(store.repo_path) as worker:
        began = time.perf_counter()
        pattern = rf'written_total{{pipeline="activity/online"}} {EVENTS}\b'
        while not re.search(pattern, worker.ask("/metrics").body.decode()):
            time.sleep(0.05)
        rate = EVENTS / (time.perf_counter() - began)
        (kilobytes,) = re.findall(
            r"RssAnon:\s+(\d+)", Path(f"/proc/{worker.pid}/status").read_text()
        )
        events.check(store)
        delays = {each: events.delays(each, store.repo_path) for each in (*LOWER_RATES, rate / 2)}
    both = {each: served + events.delays(each) for each, served in delays.items()}
    figures = Figures(rate, int(kilobytes) / 1000, both)
    print(figures, file=sys.stderr)
    return figures


def bare_rates(events: Events) -> dict[int, float]:
    rates = dict.fromkeys(BARE_BATCHES, 0.0)
    # The best of three, since the first readers of a topic also warm up the broker.
    for batch in 3 * BARE_BATCHES:
        seconds, total = output_of(
            FOLDER / "build" / "bare_loop",
            events.kafka.address,
            events.topic,
            EVENTS,
            batch,
            fresh_folder(),
        )
        if total != events.amounts.sum():
            raise SystemExit("The bare loop has missed events")
        rates[batch] = max(rates[batch], EVENTS / seconds)
    return rates


def feast_rates(events: Events) -> dict[int, float]:
    rates = {}
    for batch in FEAST_BATCHES:
        count = min(FEAST_EVENTS, 10 * batch)
        with servers.Redis() as redis:
            arguments = (events.kafka.address, events.topic, count, batch, redis.address)
            (seconds,) = output_of(
                servers.feast_python(),
                "-P",
                HERE / "with_feast.py",
                *arguments,
                folder=fresh_folder(),
            )
        rates[batch] = count / seconds
    return rates


def report(store: str, ours: Figures, peer: str, rates: dict[int, float], target: float) -> None:
    ratio = ours.rate / max(rates.values())
    rows = [[f"{peer}, batches of {batch:,}", f"{rate:,.0f}", ""] for batch, rate in rates.items()]
    own = [
        f"featurewell, {store}",
        f"{ours.rate:,.0f}",
        f"{ratio:.2f}x; {target}x {verdict(ratio >= target)}",
    ]
    print_table(["consumer", "events a second", "ratio to the best"], [own, *rows])
    at_half = f"100 ms {verdict(ours.delays[ours.rate / 2][1] < 0.1)}"
    delays = [
        [f"{rate:,.0f}", *map(show_seconds, seconds), "" if rate in LOWER_RATES else at_half]
        for rate, seconds in ours.delays.items()
    ]
    print_table(
        ["events a second", "readable: median", "p99", "consumed: median", "p99", "target"], delays
    )
    print(f"The worker's heap at the end of the backlog: {ours.heap_mb:,.0f} MB.\n")


def main() -> None:
    parts = chosen(sys.argv[1:], ["embedded", "redis"])
    shutil.rmtree(FOLDER, ignore_errors=True)
    sdk.build(
        HERE, FOLDER / "build", "-DCMAKE_BUILD_TYPE=Release", f"-DPYARROW_FOLDER={pa.__path__[0]}"
    )
    with Kafka() as kafka:
        if "embedded" in parts:
            rates = bare_rates(events := Events(kafka))
            report("embedded", measure(events, {"type": "sqlite"}), "bare loop", rates, 0.5)
        if "redis" in parts:
            rates = feast_rates(events := Events(kafka))
            with servers.Redis() as redis:
                report("Redis", measure(events, redis.settings), "Python and Feast", rates, 20)


if __name__ == "__main__":
    main()

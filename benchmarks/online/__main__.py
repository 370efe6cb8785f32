"""Times online stores beside Feast: `python -m benchmarks.online [PART...]`.

Prints Markdown tables. It fails if any result differs, but not if a target is missed.
"""

import subprocess
import sys
from pathlib import Path

from testbed import sdk, servers

from ..trial import DATA, chosen, print_table, show_seconds, verdict
from . import beside_feast, hot_key

SIZES = {"60k": 60_000, "1m": 1_000_000}
TARGETS = {"embedded": (30, 10, 50), "Redis": (10, 4, 25)}
HEADER = ["Store", "Keys", "Measure", "featurewell", "Peer", "Ratio", "Target"]


def _faster(measure: str, ours: float, peer: float, times: int) -> list[str]:
    return [
        measure,
        show_seconds(ours),
        show_seconds(peer),
        f"{peer / ours:.1f}x",
        f"{times}x: {verdict(peer >= times * ours)}",
    ]


def _within(measure: str, ours: float, peer: float, times: int) -> list[str]:
    target = f"within {times}x: {verdict(ours <= times * peer)}"
    return [measure, show_seconds(ours), show_seconds(peer), f"{ours / peer:.1f}x", target]


def _from_cpp(keys: int) -> list[str]:
    sdk.build(Path(__file__).parent, DATA / "reader", "-DCMAKE_BUILD_TYPE=Release")
    repository = beside_feast.Product("featurewell", keys, None).folder
    done = subprocess.run(
        [DATA / "reader" / "reader", repository, str(keys)], check=True, stdout=subprocess.PIPE
    )
    reader, hash_maps = map(float, done.stdout.split())
    return _within("1,000 rows in C++, against hash maps", reader, hash_maps, 3)


def _compare(store: str, sizes: list[int], redis: servers.Redis | None) -> list[list[str]]:
    rows = []
    loading = beside_feast.feast_loading_settings(redis)
    for keys in sizes:
        ours = beside_feast.ours(keys, redis)
        if redis:
            bare = _within(
                "Load, against `redis-cli --pipe`", ours.load, beside_feast.pipe_seconds(redis), 2
            )
        else:
            bare = _from_cpp(keys)
        feast = beside_feast.feast(keys, redis, loading, ours.sample)
        load, one, many = TARGETS[store]
        own = [
            _faster("Load", ours.load, feast.load, load),
            _faster("1 row", ours.reads["1"], feast.reads["1"], one),
            _faster("1,000 rows", ours.reads["1000"], feast.reads["1000"], many),
            bare,
            ["Peak memory of a load", f"{ours.peak_mb:.0f} MB", f"{feast.peak_mb:.0f} MB", "", ""],
        ]
        if redis:
            share = ours.redis_mb / feast.redis_mb
            memory = [f"{ours.redis_mb:.1f} MB", f"{feast.redis_mb:.1f} MB", f"{share:.2f}"]
            own.append(["Redis memory", *memory, f"2/3: {verdict(share <= 2 / 3)}"])
        rows += [[store, f"{keys:,}", *row] for row in own]
    return rows


def _hot_key(redis: servers.Redis) -> list[list[str]]:
    rows = []
    for store, settings in (("embedded", {"type": "sqlite"}), ("Redis", redis.settings)):
        for how in ("published", "pushed"):
            few, many = hot_key.read_seconds(settings, is_pushed=how == "pushed")
            rows.append([store, *_within(how, many, few, 5)])
    return rows


def _ten_times() -> list[list[str]]:
    loads = {
        keys: beside_feast.Product("featurewell", keys, None).load({}) for keys in (10**6, 10**7)
    }
    return [
        [f"{keys:,}", show_seconds(load.load), f"{load.peak_mb:.0f} MB"]
        for keys, load in loads.items()
    ]


def main(names: list[str]) -> None:
    parts = chosen(names, [*SIZES, "hot-key", "ten-times"])
    sizes = [keys for name, keys in SIZES.items() if name in parts]
    with servers.Redis() as redis:
        print_table(HEADER, _compare("embedded", sizes, None) + _compare("Redis", sizes, redis))
        if "hot-key" in parts:
            print_table(
                ["Store", "Events", "1,000,000 events", "100 events", "Ratio", "Target"],
                _hot_key(redis),
            )
    if "ten-times" in parts:
        print_table(["Keys", "Load, embedded", "Peak memory"], _ten_times())


if __name__ == "__main__":
    main(sys.argv[1:])

"""Loads and reads the same rows with featurewell and with Feast, in each of its settings."""

import json
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from testbed import servers

from ..data import cached_folder
from ..trial import DATA
from . import worker
from .worker import VIEWS, Json

# Feast computes its vectors one key at a time, so only this many get one, and only they are read.
MOST_PRECOMPUTED = 20_000


def history(keys: int) -> Path:
    """Three files, each with one row for every key, in random order."""

    def write(folder: Path) -> None:
        rng = np.random.default_rng(keys)
        draw: dict[str, Callable[[], object]] = {
            "Float32": lambda: rng.random(keys, np.float32),
            "Float64": lambda: rng.random(keys),
            "Int64": lambda: rng.integers(0, 100_000, keys),
            "String": lambda: pa.array([f"brand-{i}" for i in range(5000)]).take(
                rng.integers(0, 5000, keys)
            ),
        }
        for view, features in VIEWS.items():
            micros = int(worker.START.timestamp()) * 10**6 + rng.integers(
                0, 30 * 86_400 * 10**6, keys
            )
            columns = {
                "item_id": rng.permutation(keys),
                "ts": pa.array(micros, pa.timestamp("us", "UTC")),
            }
            columns |= {name: draw[kind]() for name, kind in features.items()}
            pq.write_table(pa.table(columns), folder / f"{view}.parquet")

    return cached_folder(("online", keys, VIEWS), write).absolute()


@dataclass
class Measures:
    load: float = float("inf")
    peak_mb: float = 0
    redis_mb: float = 0
    reads: dict[str, float] = field(
        default_factory=lambda: dict.fromkeys(("1", "1000"), float("inf"))
    )
    sample: Json = field(default_factory=dict)


@dataclass
class Product:
    name: str
    keys: int
    redis: servers.Redis | None

    @property
    def folder(self) -> Path:
        return DATA.absolute() / f"{self.name}-repository"

    def run(self, step: str, settings: Json, **more: object) -> Json:
        store = self.redis.settings if self.redis else {"type": "sqlite", "path": "online.db"}
        settings = settings | {"online_store": store | settings.get("online_store", {})}
        task = {"product": self.name, "step": step, "settings": settings, "keys": self.keys}
        task |= {"data": str(history(self.keys)), **more}
        python = servers.feast_python() if self.name == "feast" else sys.executable
        command = [python, "-P", worker.__file__, json.dumps(task)]
        done = subprocess.run(command, cwd=self.folder, capture_output=True, text=True, check=False)
        if done.returncode:
            raise SystemExit(done.stderr)
        result: Json = json.loads(done.stdout.splitlines()[-1])
        shown = {key: round(value, 6) for key, value in result.items() if key != "sample"}
        print(self.name, step, self.keys, json.dumps([settings, more]), shown, file=sys.stderr)
        return result

    def used_mb(self) -> float:
        return float(self.redis.call("INFO")["used_memory"]) / 1e6 if self.redis else 0

    def load(self, settings: Json) -> Measures:
        """Into an empty store."""
        shutil.rmtree(self.folder, ignore_errors=True)
        self.folder.mkdir(parents=True)
        if self.redis:
            self.redis.call("FLUSHALL")
        empty = self.used_mb()
        result = self.run("load", settings)
        return Measures(result["seconds"], result["peak_mb"], self.used_mb() - empty)

    def read(self, measures: Measures, settings: Json, **more: object) -> None:
        """Keeps the best of each figure."""
        result = self.run("read", settings, **more)
        measures.reads = {rows: min(best, result[rows]) for rows, best in measures.reads.items()}
        if measures.sample and measures.sample != result["sample"]:
            raise SystemExit(f"{self.name} with {settings} and featurewell give different results")
        measures.sample = result["sample"]


def ours(keys: int, redis: servers.Redis | None) -> Measures:
    product = Product("featurewell", keys, redis)
    measures = sorted((product.load({}) for _ in range(3)), key=lambda each: each.load)[1]
    product.read(measures, {})
    return measures


def feast_loading_settings(redis: servers.Redis | None) -> list[Json]:
    writing: Json = {"online_store": {"skip_dedup": True}} if redis else {}
    batches = {"materialization": {"online_write_batch_size": 10_000}}
    offline = [{"offline_store": {"type": kind}} for kind in ("file", "duckdb")]
    return [offline[0] | writing, offline[1] | writing, offline[1] | writing | batches]


def feast(keys: int, redis: servers.Redis | None, loading: list[Json], expected: Json) -> Measures:
    """It leaves only the fastest of `loading` in that list."""
    product = Product("feast", keys, redis)
    loads = [product.load(settings) for settings in loading]
    measures = min(loads, key=lambda each: each.load)
    loading[:] = [loading[loads.index(measures)]]
    measures.sample = expected
    product.read(measures, {})
    # On SQLite, Feast cannot precompute: it makes no table for the vectors.
    if redis:
        glide = {"online_store": {"client": "glide"}}
        product.read(measures, glide)
        precomputed = {"precompute_online": True, "precompute_omit_names": True}
        product.read(measures, {}, service=precomputed, keys=min(keys, MOST_PRECOMPUTED))
    return measures


def pipe_seconds(redis: servers.Redis) -> float:
    """How long `redis-cli --pipe` takes to write what the server holds, into an empty one."""
    commands = DATA / "commands.resp"
    keys = redis.call("KEYS", "*")
    with commands.open("wb") as file:
        for first in range(0, len(keys), 10_000):
            some = keys[first : first + 10_000]
            for key, value in zip(some, redis.call("MGET", *some), strict=True):
                file.write(
                    b"*3\r\n$3\r\nSET\r\n$%d\r\n%b\r\n$%d\r\n%b\r\n"
                    % (len(key), key, len(value), value)
                )
    seconds = []
    for _ in range(3):
        redis.call("FLUSHALL")
        with commands.open("rb") as file:
            began = time.perf_counter()
            pipe = ["redis-cli", "-h", servers.HOST, "-p", str(redis.port), "--pipe"]
            subprocess.run(pipe, stdin=file, check=True, capture_output=True)
            seconds.append(time.perf_counter() - began)
    commands.unlink()
    return statistics.median(seconds)

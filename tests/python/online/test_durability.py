"""Kills, full disks and restarts."""

import os
import random
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta

import numpy as np
import pyarrow as pa
import pytest

from featurewell import Aggregation, FeatureService
from featurewell.errors import OnlineStoreError
from serving import add, applied, installed, open_store, read, reopened
from support import at, table
from testbed import servers

KEYS = list(range(300))
GENERATIONS = 7
SECOND = timedelta(seconds=1)


def generations():
    rows = [(key, at(hour), hour) for hour in range(GENERATIONS) for key in KEYS]
    return table("k ts v", *rows)


class Victim:
    """A forked process that publishes and pushes without end, and reports each finished push."""

    def __init__(self, store, service, first_push):
        self._acks, write_end = os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            try:
                self._work(store, service, first_push, write_end)
            finally:
                os._exit(1)
        os.close(write_end)

    @staticmethod
    def _work(store, service, number, acks):
        rng = random.Random(number)
        while True:
            if rng.random() < 0.5:
                store.publish(service, as_of=at(rng.randrange(GENERATIONS)))
                continue
            rows = {"k": KEYS[:20], "ts": [at(24) + number * SECOND] * 20, "v": [number] * 20}
            store.push("live_push", rows, idempotency_key=str(number))
            os.write(acks, b".")
            number += 1

    def has_acknowledged(self):
        return bool(select.select([self._acks], [], [], 0)[0])

    def kill(self):
        """Returns how many pushes it had acknowledged."""
        os.kill(self.pid, signal.SIGKILL)
        assert os.waitpid(self.pid, 0)[1] == signal.SIGKILL, "it failed before it was killed"
        with os.fdopen(self._acks, "rb") as acks:
            return len(acks.read())


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("stores", ["embedded", "redis", "postgres", "embedded redis"])
def test_kills_never_mix_versions_or_lose_an_acknowledged_write(stores, settings_of, tmp_path):
    first, second = (stores.split() * 2)[:2]
    named = {
        name: settings_of(name) | ({"path": "own"} if name == "embedded" else {})
        for name in (first, second)
    }
    store = open_store(tmp_path, online_stores=named)
    pushes = [Aggregation(name="pushes", function="count_distinct", column="v")]
    pushes.append(Aggregation(name="events", function="count"))
    live = applied(
        store,
        table("k ts v", (-1, at(0), 0)),
        name="live",
        aggregations=pushes,
        online_store=second,
    )
    one = applied(store, generations(), name="one", online_store=first)
    other = applied(store, generations(), name="other", online_store=second)
    service = FeatureService(name="all", features=[one, other, live])
    store.publish(service)
    rng, acknowledged, seen = random.Random(1), 0, set()

    def check(reader):
        served = reader.get_online_features(service, {"k": KEYS}, True, now=at(0, day=30)).to_dict()
        (generation,) = {*served["one__v"], *served["other__v"]}
        seen.add(generation)
        assert served["live__events"] == served["live__pushes"]
        assert min(served["live__events"][:20]) >= acknowledged

    for _ in range(200):
        # It starts with the push that was cut short, as a client would.
        victim = Victim(store, service, first_push=acknowledged)
        try:
            # However slow the machine, some get as far as a push.
            deadline = time.monotonic() + (30 if rng.random() < 0.2 else 0)
            while time.monotonic() < deadline and not victim.has_acknowledged():
                check(store)
            deadline = time.monotonic() + rng.uniform(0, 0.06)
            while time.monotonic() < deadline:
                check(store)
        finally:
            acknowledged += victim.kill()
        check(reopened(store))

    assert acknowledged > 10
    assert len(seen) > 3
    assert "killed" in {run.state for run in store.runs(1000)}
    store.publish(service)
    if stores == "embedded":
        assert len(list(tmp_path.glob("own.featurewell/*/*.segment"))) == 3 * len(
            service.feature_view_projections
        )


def large(count, value):
    return pa.table(
        {"k": np.arange(count), "ts": [at(value)] * count, "v": [f"{value}" * 60] * count}
    )


FULL_DISK = """
import pathlib, subprocess, sys
from featurewell.errors import OnlineStoreError
from online.test_durability import large
from serving import *

folder = pathlib.Path(sys.argv[1])
(folder / "data").mkdir()
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2m", "small", folder / "data"], check=True)
store = open_store(folder)
applied(store, large(10, 1))
store.publish("view")
add(store, large(100_000, 2))
try:
    store.publish("view")
except OnlineStoreError as error:
    print(error)
assert read(store, [1, 11]) == read(reopened(store), [1, 11]) == ["1" * 60, None]
assert len(list(folder.glob("data/*/*/*.segment"))) == 1
assert store.runs()[0].state == "failed"
assert store.publish("view", as_of=large(1, 1)["ts"][0].as_py()).number == 2
"""


def test_a_full_disk_leaves_the_old_version_serving(tmp_path):
    in_own_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*in_own_mounts, "true"]).returncode:
        pytest.skip("this user may not mount a small disk")
    paths = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}

    done = subprocess.run(
        [*in_own_mounts, sys.executable, "-c", FULL_DISK, tmp_path],
        env=paths,
        capture_output=True,
        text=True,
    )

    assert done.returncode == 0, done.stderr
    assert (
        "No space left on device. Check that its folder is writable and its disk has room"
        in done.stdout
    )


def test_a_redis_restart_during_a_publish_leaves_the_old_version_serving(own_redis, tmp_path):
    store = open_store(tmp_path, own_redis.settings)
    applied(store, large(10, 1))
    store.publish("view")
    add(store, large(1_000_000, 2))
    keys_before = own_redis.call("DBSIZE")

    def restart_midway():
        while own_redis.call("DBSIZE") == keys_before:
            pass
        own_redis.kill()
        own_redis.start()

    restarter = threading.Thread(target=restart_midway)
    restarter.start()
    with pytest.raises(OnlineStoreError, match=r"Online store 'default': .*Redis"):
        store.publish("view")
    restarter.join()

    assert read(store, [1, 11]) == ["1" * 60, None]
    assert store.publish("view", as_of=at(1)).number == 2
    assert own_redis.call("DBSIZE") < 3 * keys_before


def test_a_full_redis_leaves_the_old_version_serving(own_redis, tmp_path):
    store = open_store(tmp_path, own_redis.settings)
    applied(store, large(10, 1))
    store.publish("view")
    add(store, large(200_000, 2))
    own_redis.call("CONFIG", "SET", "maxmemory", "6mb")

    with pytest.raises(OnlineStoreError, match=r"OOM.* Give Redis more memory"):
        store.publish("view")

    assert read(store, [1, 11]) == ["1" * 60, None]
    assert store.publish("view", as_of=at(1)).number == 2


def test_a_push_that_a_failure_cut_short_counts_once_when_sent_again(own_redis, tmp_path):
    store = open_store(tmp_path, online_stores={"far": own_redis.settings})
    count = [Aggregation(name="v", function="count")]
    applied(store, table("k ts", (1, at(0))), aggregations=count, online_store=["default", "far"])
    store.publish("view")
    own_redis.call("CONFIG", "SET", "maxmemory", "1")

    with pytest.raises(OnlineStoreError, match="safe to send the batch again"):
        store.push("view_push", table("k ts", (1, at(1))))
    own_redis.call("CONFIG", "SET", "maxmemory", "0")
    store.push("view_push", table("k ts", (1, at(1))))
    assert read(store, [1]) == [2]

    store.push("view_push", table("k ts", (1, at(1))))
    assert read(store, [1]) == [3]


def test_postgres_is_an_error_while_down_and_serves_again_after(tmp_path):
    with installed(), servers.Postgres() as server:
        store = open_store(tmp_path, server.settings | {"password": "hunter2"})
        applied(store, table("k ts v", (1, at(0), 1)))
        store.publish("view")
        store.push("view_push", table("k ts v", (2, at(0), 2)))

        server.kill()
        with pytest.raises(OnlineStoreError, match="Cannot use PostgreSQL") as caught:
            read(store, [1])
        server.start()

        assert "hunter2" not in str(caught.value)
        assert read(store, [1, 2]) == [1, 2]


@pytest.mark.parametrize("lost", ["*.segment", "*"])
def test_an_embedded_store_that_lost_files_is_an_error_until_it_is_published(store, lost):
    applied(store, table("k ts v", (1, at(0), 1)))
    store.publish("view")
    for file in store.repo_path.glob(f"data/online.db.featurewell/shop/{lost}"):
        file.unlink()
    fresh = reopened(store)

    with pytest.raises(OnlineStoreError, match=r"lost .*[Pp]ublish the views? again"):
        read(fresh, [1])
    fresh.publish("view")

    assert read(fresh, [1]) == [1]


def test_concurrent_publishes_and_materializes_all_take_effect(each_kind):
    applied(each_kind, table("k ts v", *((hour, at(hour), hour) for hour in range(6))))

    def at_once(work):
        threads = [threading.Thread(target=work, args=(at(hour),)) for hour in range(6)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    at_once(lambda time: each_kind.materialize(time, time))
    assert read(each_kind, list(range(6))) == list(range(6))
    at_once(lambda _: each_kind.publish("view"))
    assert [version.number for version in each_kind.versions("view")] == [5, 6, 7]

"""Puts a server under load, and sees what that costs it."""

import functools
import json
import os
import random
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from testbed import sdk

from ..trial import DATA

KEYS = 20_000
ACCEPTS = {"JSON": "application/json", "Arrow": "application/vnd.apache.arrow.stream"}


@dataclass(frozen=True)
class Load:
    requests: int
    rate: float
    p50: float
    p99: float
    cpu: float
    """The server's seconds for each request."""


@functools.cache
def _program() -> Path:
    sdk.build(Path(__file__).parent, DATA / "load", "-DCMAKE_BUILD_TYPE=Release")
    return DATA / "load" / "load"


def body_for(keys: list[int]) -> bytes:
    return json.dumps({"feature_service": "ranker", "entities": {"item_id": keys}}).encode()


def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _field(number: int, payload: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(payload)) + payload


def _request(form: str, keys: list[int]) -> bytes:
    if form == "gRPC":
        int64_val = _varint(4 << 3)
        values = b"".join(_field(1, int64_val + _varint(key)) for key in keys)
        return _field(1, b"ranker") + _field(3, _field(1, b"item_id") + _field(2, values))
    body = body_for(keys)
    head = (
        f"POST /get-online-features HTTP/1.1\r\nhost: localhost\r\naccept: {ACCEPTS[form]}\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n"
    )
    return head.encode() + body


@functools.cache
def _requests(form: str, rows: int) -> Path:
    rng = random.Random(rows)
    made = (_request(form, rng.sample(range(KEYS), rows)) for _ in range(200_000 // (rows + 3)))
    path = DATA / f"{form}-{rows}.requests"
    path.write_bytes(b"".join(len(each).to_bytes(4, sys.byteorder) + each for each in made))
    return path


def _family_of(pid: int) -> list[int]:
    """The process and its descendants."""
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return [pid, *(each for child in children for each in _family_of(child))]


def _cpu_seconds(pid: int) -> float:
    files = (Path(f"/proc/{each}/stat") for each in _family_of(pid))
    stats = (file.read_text().rpartition(")")[2].split() for file in files)
    return sum(int(stat[11]) + int(stat[12]) for stat in stats) / os.sysconf("SC_CLK_TCK")


@dataclass(frozen=True)
class Target:
    """Servers that share the connections evenly."""

    pids: list[int]
    ports: list[int]
    form: str = "JSON"

    def load(self, rows: int, connections: int, seconds: float, rate: float = 0) -> Load:
        protocol = "grpc" if self.form == "gRPC" else "http"
        given = [protocol, _requests(self.form, rows), connections, seconds, rate, *self.ports]
        command = [str(_program()), *map(str, given)]
        before = sum(map(_cpu_seconds, self.pids))
        done = subprocess.run(command, check=True, stdout=subprocess.PIPE)
        count, took, p50, p99 = map(float, done.stdout.split())
        cpu = (sum(map(_cpu_seconds, self.pids)) - before) / count
        return Load(int(count), count / took, p50, p99, cpu)

    def peak(self, rows: int, seconds: float = 3) -> Load:
        """With the better of few and of many connections, after warming up."""
        self.load(rows, 4, 1)
        loads = [self.load(rows, each, seconds) for each in ((8, 32) if rows == 1 else (4, 12))]
        return max(loads, key=lambda load: load.rate)

    def at_half(self, peak: Load, seconds: float = 3) -> Load:
        """Of one row. Of three runs, the one with the middle p99."""
        loads = [self.load(1, 8, seconds, peak.rate / 2) for _ in range(3)]
        return sorted(loads, key=lambda load: load.p99)[1]

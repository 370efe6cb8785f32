"""Starts either product's server on a repository that the online benchmark has loaded."""

import http.client
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from featurewell.cli.server import binary
from testbed import servers
from testbed.feature_server import ask

from .loading import Target, body_for

SAMPLE = list(range(0, 1000, 7))


@dataclass(frozen=True)
class Running:
    pid: int
    port: int
    grpc_port: int
    first_answer_seconds: float
    sample: dict[str, list[Any]]
    replicas: tuple["Running", ...] = ()

    def target(self, form: str = "JSON") -> Target:
        every = (self, *self.replicas)
        ports = [each.grpc_port if form == "gRPC" else each.port for each in every]
        return Target([each.pid for each in every], ports, form)


def _first_answer(port: int, process: subprocess.Popen[bytes]) -> dict[str, list[Any]]:
    while process.poll() is None:
        connection = http.client.HTTPConnection(servers.HOST, port)
        with closing(connection), suppress(ConnectionError):
            headers = {"content-type": "application/json"}
            return ask(connection, "/get-online-features", body_for(SAMPLE), headers).columns()
        time.sleep(0.002)
    raise SystemExit(f"{process.args!r} has ended. See server.log in its repository.")


@contextmanager
def _running(folder: Path, command: Sequence[object], grpc_port: int = 0) -> Iterator[Running]:
    port = servers.free_port()
    words = [*map(str, command), f"--port={port}"]
    began = time.perf_counter()
    with (
        (folder / "server.log").open("wb") as log,
        subprocess.Popen(words, cwd=folder, stdout=log, stderr=log) as process,
    ):
        try:
            sample = _first_answer(port, process)
            yield Running(process.pid, port, grpc_port, time.perf_counter() - began, sample)
        finally:
            process.send_signal(signal.SIGTERM)


@contextmanager
def featurewell(folder: Path, *options: str) -> Iterator[Running]:
    port = servers.free_port()
    with _running(folder, [binary(), f"--grpc-port={port}", *options], port) as running:
        yield running


@contextmanager
def feast(folder: Path, workers: int) -> Iterator[Running]:
    """With nothing that would cost it time: no access log, restarts or reloads of the registry.

    Each worker has a port of its own, since on a shared one a single worker often takes every
    connection.
    """
    quiet = ["--no-access-log", "--max-requests=0", "--registry_ttl_sec=3600", "--gc-freeze"]
    command = [servers.feast_python().with_name("feast"), "serve", *quiet]
    with ExitStack() as stack:
        first, *others = (stack.enter_context(_running(folder, command)) for _ in range(workers))
        yield replace(first, replicas=tuple(others))

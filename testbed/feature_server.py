"""Starts featurewell's own server, and asks it things."""

import http.client
import json
import os
import signal
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from featurewell.cli.server import binary

from .servers import HOST, Server, free_port


@dataclass
class Answer:
    status: int
    headers: dict[str, str]
    body: bytes

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    def columns(self, part: str = "values") -> dict[str, list[Any]]:
        assert self.status == 200, self.body
        whole = self.json
        parts = (result[part] for result in whole["results"])
        return dict(zip(whole["metadata"]["feature_names"], parts, strict=True))


def ask(
    connection: http.client.HTTPConnection,
    path: str,
    body: object = None,
    headers: Mapping[str, str] | None = None,
) -> Answer:
    """A GET if there is no body. One that is not bytes goes as JSON."""
    sent = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    connection.request("GET" if body is None else "POST", path, sent, dict(headers or {}))
    response = connection.getresponse()
    return Answer(response.status, dict(response.getheaders()), response.read())


class OwnProcess(Server):
    """One of featurewell's, which logs JSON. It must end cleanly on SIGTERM."""

    def is_ready(self) -> object:
        assert self._process
        assert self._process.poll() is None, self.output()
        return self.events("listening")

    def stop(self) -> None:
        status = self.kill(signal.SIGTERM)
        assert not status, f"It ended with {status}:\n{self.output()[-8000:]}"

    def output(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def events(self, name: str) -> list[dict[str, Any]]:
        lines = self.output().split("\n")[:-1]
        logged = (json.loads(line) for line in lines if line.startswith("{"))
        return [event for event in logged if event["event"] == name]

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(HOST, self.port, timeout=60)

    def ask(
        self, path: str, body: object = None, headers: Mapping[str, str] | None = None
    ) -> Answer:
        connection = self.connect()
        try:
            return ask(connection, path, body, headers)
        finally:
            connection.close()


class FeatureServer(OwnProcess):
    """The binary or, `with_python`, `featurewell serve`.

    $FEATUREWELL_SERVER names another binary, such as one that was built with sanitizers.
    """

    def __init__(self, repository: Path, *options: str, with_python: bool = False) -> None:
        super().__init__()
        self.url = f"http://{self.address}"
        self.grpc_address = f"{HOST}:{(grpc_port := free_port())}"
        in_python = [sys.executable, "-m", "featurewell", "-c", str(repository), "serve"]
        alone = [os.environ.get("FEATUREWELL_SERVER", str(binary())), "--repo", str(repository)]
        ports = ["--port", str(self.port), "--grpc-port", str(grpc_port)]
        self.command = [*(in_python if with_python else alone), *ports, *options]
        self.callback(self.stop)
        self.start()

"""The part of `FeatureStore` that runs a feature server, and keeps its tokens and logs."""

import json
import os
import threading
import time
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

from . import _frames
from ._catalog import Catalog
from ._stopping import until_stopped
from ._transforms import Transforms
from .feature_service import FeatureService
from .training import epoch_microseconds
from .version import moment


@dataclass(frozen=True)
class Token:
    name: str
    role: str
    created: datetime
    expires: datetime | None


class Hosting(Catalog):
    def serve(
        self,
        host: str = "127.0.0.1",
        port: int = 6566,
        type_: str = "http",
        no_access_log: bool = True,
        *,
        tls_key_path: str | os.PathLike[str] = "",
        tls_cert_path: str | os.PathLike[str] = "",
        until: threading.Event | None = None,
        **options: object,
    ) -> None:
        """Run the feature server until SIGTERM or Ctrl-C, and then drain it.

        Args:
            until: Stop when this is set instead, which a thread other than the main one needs.
            options: Any of `featurewell serve --help`, such as ``grpc_port=6567``.
        """
        options |= {"host": host, "port": port, "type": type_, "access_log": not no_access_log}
        options |= {"key": tls_key_path or None, "cert": tls_cert_path or None}
        options.pop("registry_ttl_sec", None)
        self._serve(
            [
                "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
                for name, given in options.items()
                for value in (given if isinstance(given, list) else [given])
                if value is not None and value is not False
            ],
            until,
        )

    def create_token(self, name: str, role: str = "read", *, ttl: timedelta | None = None) -> str:
        """Make an API token for this project's servers. Only its hash is kept, so save it now.

        Args:
            role: "read", "write" or "admin". Each may do all that those before it may.
            ttl: How long it lasts. By default, until it is revoked.
        """
        expires = 0 if ttl is None else epoch_microseconds(datetime.now(UTC) + ttl)
        return self._core.create_token(name, role, expires)

    def revoke_token(self, name: str) -> None:
        """Running servers refuse it within a second."""
        self._core.revoke_token(name)

    def list_tokens(self) -> list[Token]:
        return [
            Token(name, role, moment(created), moment(expires) if expires else None)
            for name, role, created, expires in json.loads(self._core.tokens())
        ]

    def write_logged_features(self, logs: Any, source: FeatureService) -> None:
        """Add a table, or the Parquet files at a path, to a service's feature log as today's."""
        import pyarrow.parquet as pq

        is_path = isinstance(logs, str | os.PathLike)
        table = pq.read_table(logs) if is_path else _frames.to_table(logs, "logs")
        day = self.repo_path / source.log_source().path / f"log_date={datetime.now(UTC).date()}"
        day.mkdir(parents=True, exist_ok=True)
        name = f"{uuid.uuid4().hex}.parquet"
        pq.write_table(table, draft := day / f".{name}")
        draft.rename(day / name)

    def _serve(self, arguments: list[str], until: threading.Event | None = None) -> None:
        from . import _server

        with until_stopped(until) as should_stop:

            def wait() -> None:
                while not should_stop():
                    time.sleep(0.05)

            _server.serve(self._core, arguments, Transforms(), wait)

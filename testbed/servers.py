"""Starts servers on free loopback ports, in temporary folders, and stops them by process id."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

BUILD = Path(__file__).parents[1] / "build"
HOST = "127.0.0.1"

Settings = dict[str, Any]


class UnavailableError(Exception):
    """A server or peer is not installed."""


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        port: int = listener.getsockname()[1]
        return port


def wait_until(is_ready: Callable[[], object], what: str, seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError, redis.RedisError):
            if is_ready():
                return
        time.sleep(0.02)
    raise TimeoutError(f"Waited {seconds} s for {what}.")


def program(name: str, *folders: Path) -> str:
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    if found := shutil.which(name, path=path):
        return found
    raise UnavailableError(f"{name} is not installed; `make test` installs it where it can")


def feast_python() -> Path:
    """Feast has an environment of its own, since it pins other libraries."""
    if (BUILD / "feast" / "installed").exists():
        return BUILD / "feast" / "bin" / "python"
    raise UnavailableError("Feast is not installed; `make build/feast/installed` installs it")


def make_certificate(folder: Path) -> tuple[Path, Path]:
    """A self-signed one for loopback, and its key."""
    certificate, key = folder / "certificate.pem", folder / "key.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:{HOST}"
    command = [program("openssl"), *request.split(), "-keyout", str(key), "-out", str(certificate)]
    subprocess.run(command, check=True, capture_output=True)
    return certificate, key


class Server(ExitStack):
    """A process that can be killed and started again on the same port and files."""

    def __init__(self, user: str | None = None) -> None:
        super().__init__()
        self.port = free_port()
        self.address = f"{HOST}:{self.port}"
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="featurewell-")))
        self.command: Sequence[str] = ()
        self.environment: dict[str, str] = {}
        self._user = user
        self._process: subprocess.Popen[bytes] | None = None
        if user:
            shutil.chown(self.folder, user)
        self.callback(self.kill)

    def is_ready(self) -> object:
        raise NotImplementedError

    def start(self, seconds: float = 30) -> None:
        with (self.folder / "log").open("ab") as log:
            self._process = subprocess.Popen(
                self.command,
                cwd=self.folder,
                env=os.environ | self.environment,
                stdout=log,
                stderr=log,
                user=self._user,
            )
        wait_until(self.is_ready, " ".join(self.command), seconds)

    @property
    def pid(self) -> int:
        assert self._process, "It is not running."
        return self._process.pid

    def kill(self, with_signal: int = signal.SIGKILL) -> int | None:
        """Gives its exit status, if it was running."""
        process, self._process = self._process, None
        if process:
            process.send_signal(with_signal)
        return process.wait() if process else None

    @contextmanager
    def frozen(self) -> Iterator[None]:
        """Its connections stay open, and get no answers."""
        os.kill(self.pid, signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)


class Redis(Server):
    def __init__(self, *options: str) -> None:
        executable = program("redis-server")
        super().__init__()
        own = ["--bind", HOST, "--port", str(self.port), "--save", ""]
        (self.folder / "redis.conf").touch()
        self.command = [executable, "redis.conf", *own, *options]
        self.client = redis.Redis(HOST, self.port, retry=Retry(NoBackoff(), 0))
        self.settings: Settings = {"type": "redis", "connection_string": self.address}
        self.start()

    def is_ready(self) -> object:
        return self.call("PING")

    def call(self, *words: object) -> Any:
        return self.client.execute_command(*words)  # type: ignore[no-untyped-call]


class Kvrocks(Server):
    def __init__(self) -> None:
        executable = program("kvrocks", BUILD / "kvrocks" / "bin")
        super().__init__()
        self.command = [executable, "--bind", HOST, "--port", str(self.port), "--dir", "."]
        self.settings: Settings = {"type": "redis", "connection_string": self.address}
        self.start()

    def is_ready(self) -> object:
        return redis.Redis(HOST, self.port, retry=Retry(NoBackoff(), 0)).ping()


class Postgres(Server):
    def __init__(self) -> None:
        self._programs = Path(program("initdb", *Path("/usr/lib/postgresql").glob("*/bin"))).parent
        # It refuses to run as root.
        super().__init__("postgres" if os.geteuid() == 0 else None)
        initdb = [str(self._programs / "initdb"), "--no-sync", "-A", "trust", "-U", "shop", "data"]
        subprocess.run(initdb, cwd=self.folder, user=self._user, check=True, capture_output=True)
        where = ["-h", HOST, "-p", str(self.port), "-k", ""]
        self.command = [str(self._programs / "postgres"), "-D", "data", *where]
        self.settings: Settings = {
            "type": "postgres",
            "host": HOST,
            "port": self.port,
            "database": "postgres",
            "db_schema": 'online "features"',
            "user": "shop",
            "sslmode": "disable",
        }
        self.start()

    def is_ready(self) -> object:
        check = [str(self._programs / "pg_isready"), "-q", "-h", HOST, "-p", str(self.port)]
        return subprocess.run(check, check=False).returncode == 0

    def kill(self, with_signal: int = signal.SIGQUIT) -> int | None:
        """By default at once, as in a crash, but with its children."""
        return super().kill(with_signal)


class Secured(Redis):
    """Redis over TLS, for a user who has a password and only featurewell's keys."""

    def __init__(self, folder: Path) -> None:
        self.certificate, key = make_certificate(folder)
        self.tls_port = free_port()
        super().__init__(
            *("--tls-port", str(self.tls_port), "--tls-auth-clients", "no"),
            *("--tls-cert-file", str(self.certificate), "--tls-key-file", str(key)),
        )
        self.call("ACL", "SETUSER", "ranker", "on", ">s3cr=t", "~fw:*", "+@all", "-@dangerous")
        self.settings["connection_string"] = (
            f"{HOST}:{self.tls_port},ssl=true,ssl_ca_certs={self.certificate},"
            "username=ranker,password=s3cr=t,db=2"
        )


@contextmanager
def redis_cluster() -> Iterator[tuple[Settings, list[Redis]]]:
    with ExitStack() as stack:
        buses = [str(free_port()) for _ in range(3)]
        nodes = [
            stack.enter_context(Redis("--cluster-enabled", "yes", "--cluster-port", bus))
            for bus in buses
        ]
        for i, (node, bus) in enumerate(zip(nodes, buses, strict=True)):
            node.call("CLUSTER", "ADDSLOTSRANGE", i * 16384 // 3, (i + 1) * 16384 // 3 - 1)
            node.call("CLUSTER", "SET-CONFIG-EPOCH", i + 1)
            nodes[0].call("CLUSTER", "MEET", HOST, node.port, bus)
        wait_until(
            lambda: all(b"cluster_state:ok" in node.call("CLUSTER", "INFO") for node in nodes),
            "the cluster to form",
        )
        addresses = ",".join(node.address for node in nodes)
        yield (
            {"type": "redis", "redis_type": "redis_cluster", "connection_string": addresses},
            nodes,
        )


@contextmanager
def redis_with_sentinel() -> Iterator[tuple[Settings, list[Redis]]]:
    """The servers are the master, its replica and the sentinel."""
    with (
        Redis("--repl-diskless-sync-delay", "0") as master,
        Redis("--replicaof", HOST, str(master.port)) as replica,
        Redis("--sentinel") as sentinel,
    ):
        wait_until(lambda: replica.call("ROLE")[3] == b"connected", "the replica")
        sentinel.call("SENTINEL", "MONITOR", "features", HOST, master.port, 1)
        sentinel.call("SENTINEL", "SET", "features", "down-after-milliseconds", 1500)
        settings = {
            "type": "redis",
            "redis_type": "redis_sentinel",
            "sentinel_master": "features",
            # The first sentinel that it names is down.
            "connection_string": f"{HOST}:{free_port()},{sentinel.address}",
        }
        yield settings, [master, replica, sentinel]

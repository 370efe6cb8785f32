"""Starts a Kafka broker, a search server and featurewell's stream workers."""

import http.client
import json
import logging
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import confluent_kafka
from confluent_kafka import TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic  # type: ignore[attr-defined]

from .feature_server import OwnProcess, ask
from .servers import (
    BUILD,
    HOST,
    Server,
    UnavailableError,
    free_port,
    make_certificate,
    program,
    wait_until,
)

_QUIET = logging.getLogger("testbed.kafka")
_QUIET.disabled = True


class Kafka(Server):
    """One broker that is its own controller. `secured_address` takes SASL over TLS."""

    USER, PASSWORD = "worker", "s3cret"

    def __init__(self) -> None:
        if not (BUILD / "kafka").is_dir():
            raise UnavailableError("Kafka is not installed; `make test-servers` installs it")
        java = [program("java"), "-Xmx1g", "-XX:+UseSerialGC", "-cp", f"{BUILD}/kafka/*"]
        super().__init__()
        self.secured_address, controller = f"{HOST}:{free_port()}", f"{HOST}:{free_port()}"
        self.certificate, key = make_certificate(self.folder)
        (self.folder / "both.pem").write_text(key.read_text() + self.certificate.read_text())
        module = "org.apache.kafka.common.security.plain.PlainLoginModule"
        login = f'{module} required user_{self.USER}="{self.PASSWORD}";'
        protocols = "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT"
        public = f"PLAINTEXT://{self.address},SASL_SSL://{self.secured_address}"
        settings = {
            "process.roles": "broker,controller",
            "node.id": 1,
            "controller.quorum.voters": f"1@{controller}",
            "controller.listener.names": "CONTROLLER",
            "listeners": f"{public},CONTROLLER://{controller}",
            "advertised.listeners": public,
            "listener.security.protocol.map": protocols,
            "sasl.enabled.mechanisms": "PLAIN",
            "listener.name.sasl_ssl.plain.sasl.jaas.config": login,
            "ssl.keystore.type": "PEM",
            "ssl.keystore.location": "both.pem",
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "offsets.topic.replication.factor": 1,
            "offsets.topic.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            "transaction.state.log.num.partitions": 1,
            "group.initial.rebalance.delay.ms": 0,
            "group.min.session.timeout.ms": 1000,
            "broker.session.timeout.ms": 3000,
            "broker.heartbeat.interval.ms": 500,
            "log.cleaner.dedupe.buffer.size": 2**22,
        }
        lines = (f"{name}={value}\n" for name, value in settings.items())
        (self.folder / "server.properties").write_text("".join(lines))
        formatting = [
            "kafka.tools.StorageTool",
            "format",
            "-t",
            "f" * 21 + "A",
            "-c",
            "server.properties",
        ]
        subprocess.run([*java, *formatting], cwd=self.folder, check=True, capture_output=True)
        self.command = [*java, "kafka.Kafka", "server.properties"]
        self.client: dict[str, Any] = {
            "bootstrap.servers": self.address,
            "logger": _QUIET,
            "reconnect.backoff.max.ms": 200,
        }
        self.start(90)

    def is_ready(self) -> object:
        try:
            return AdminClient(self.client).list_topics(timeout=0.5).brokers
        except confluent_kafka.KafkaException:
            return False

    def topic(self, partitions: int = 1, name: str = "") -> str:
        """Makes a new one."""
        name = name or f"t{uuid.uuid4().hex[:12]}"
        admin = AdminClient(self.client)
        admin.create_topics([NewTopic(name, partitions, config={"retention.ms": "-1"})])[
            name
        ].result()
        wait_until(lambda: admin.list_topics(name, timeout=5).topics[name].partitions, name)
        return name

    def delete(self, topic: str) -> None:
        admin = AdminClient(self.client)
        admin.delete_topics([topic])[topic].result()

    def send(self, topic: str, values: Iterable[object], partition: int | None = None) -> None:
        """What is not bytes goes as JSON. With no partition named, each gets one in turn."""
        producer = confluent_kafka.Producer(
            self.client | {"enable.idempotence": True, "linger.ms": 1}
        )
        count = len(producer.list_topics(topic, timeout=60).topics[topic].partitions or {0: 0})
        failures: list[object] = []
        for i, value in enumerate(values):
            producer.produce(
                topic,
                value
                if value is None or isinstance(value, bytes)
                else json.dumps(value, default=str),
                partition=i % count if partition is None else partition,
                on_delivery=lambda error, _: failures.append(error) if error else None,
            )
        assert producer.flush(120) == 0
        assert not failures, failures[0]

    def messages(self, topic: str) -> list[confluent_kafka.Message]:
        reader = confluent_kafka.Consumer(
            self.client
            | {"group.id": "tests", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        )
        left = set(reader.list_topics(topic, timeout=30).topics[topic].partitions)
        reader.assign([TopicPartition(topic, p, confluent_kafka.OFFSET_BEGINNING) for p in left])
        found = []
        while left:
            message = reader.poll(30)
            assert message is not None
            if message.error():
                left.discard(message.partition())
            else:
                found.append(message)
        reader.close()
        return found


class OpenSearch(Server):
    def __init__(self) -> None:
        installed = Path(program("opensearch", BUILD / "opensearch" / "bin")).resolve().parents[1]
        java = Path(program("java")).resolve().parents[1]
        # It refuses to run as root, and writes to its own folder.
        user = "nobody" if os.geteuid() == 0 else None
        super().__init__(user)
        self.url = f"http://{self.address}"
        home = shutil.copytree(
            installed, self.folder / "home", ignore=shutil.ignore_patterns("*geoip")
        )
        if user:
            for path in (home, *home.rglob("*")):
                shutil.chown(path, user)
        self.environment = {
            "OPENSEARCH_JAVA_HOME": str(java),
            "OPENSEARCH_JAVA_OPTS": "-Xms256m -Xmx512m -Xlog:disable -XX:TieredStopAtLevel=1",
        }
        settings = {
            "network.host": HOST,
            "http.port": self.port,
            "transport.port": free_port(),
            "discovery.type": "single-node",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        self.command = [
            str(home / "bin" / "opensearch"),
            *(f"-E{name}={value}" for name, value in settings.items()),
        ]
        self.start(120)

    def is_ready(self) -> object:
        return self.ask("/_cluster/health").get("status")

    def ask(self, path: str, body: object = None) -> Any:
        connection = http.client.HTTPConnection(HOST, self.port, timeout=60)
        try:
            return ask(connection, path, body, {"content-type": "application/json"}).json
        finally:
            connection.close()


class StreamWorker(OwnProcess):
    """`featurewell stream`, with its metrics on `port`."""

    def __init__(self, repository: Path, *arguments: str) -> None:
        super().__init__()
        command = [sys.executable, "-m", "featurewell", "-c", str(repository), "stream"]
        self.command = [*command, "--metrics-port", str(self.port), *arguments]
        self.callback(self.stop)
        self.start()

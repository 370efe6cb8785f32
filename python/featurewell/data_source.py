"""Where feature history comes from."""

import os
from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from datetime import timedelta
from enum import Enum
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from ._definition import Definition, JsonObject, list_of, microseconds, pick, settings_json
from .data_format import StreamFormat
from .errors import DefinitionError
from .field import Field
from .types import UnixTimestamp

if TYPE_CHECKING:
    import pyarrow as pa

_PLAIN_OPTIONS = (
    "timestamp_field",
    "timestamp_format",
    "created_timestamp_column",
    "available_at_column",
    "event_id_column",
    "where",
    "field_mapping",
    "snapshot",
    "static",
)
_USUAL_LATENESS = timedelta(hours=1)


class PushMode(Enum):
    """Where `FeatureStore.push` puts rows."""

    ONLINE = 1
    OFFLINE = 2
    ONLINE_AND_OFFLINE = 3


class SourceOptions(TypedDict, total=False):
    """The arguments of `DataSource`, which every source takes."""

    name: str | None
    timestamp_field: str | None
    event_timestamp_column: str | None
    timestamp_format: str | None
    created_timestamp_column: str | None
    available_at_column: str | None
    event_id_column: str | None
    where: str | None
    delay: timedelta | None
    allowed_lateness: timedelta | None
    snapshot: bool
    static: bool
    field_mapping: Mapping[str, str] | None
    description: str
    tags: Mapping[str, str] | None
    owner: str


class DataSource(Definition):
    """The base of all sources. Columns are named as they are after `field_mapping`.

    Args:
        timestamp_field: The time from which each row holds. Left out, it is `event_timestamp` or
            the only timestamp column; with neither, the source is static.
        event_timestamp_column: Feast's older name for `timestamp_field`.
        timestamp_format: For times stored as numbers or compact text: "s", "ms", "us", "ns" or a
            strptime pattern.
        created_timestamp_column: Breaks ties between rows of one key and time; the greatest wins.
        available_at_column: When each row arrived. No earlier label sees it.
        event_id_column: Aggregations count events of equal key, id and time once.
        where: An SQL condition. Only the rows for which it is true count.
        delay: How long after its time each row arrives.
        allowed_lateness: How long before the newest published event a pushed one, with an id that
            the batch lacks, still counts. By default, an hour.
        snapshot: Each distinct time is a full copy, so a key that left the newest one is null.
        static: The rows hold at every time, even though there is a timestamp column.
        field_mapping: New names for the stored columns.
    """

    _KIND = "data_sources"

    def __init__(
        self,
        *,
        name: str | None = None,
        timestamp_field: str | None = None,
        event_timestamp_column: str | None = None,
        timestamp_format: str | None = None,
        created_timestamp_column: str | None = None,
        available_at_column: str | None = None,
        event_id_column: str | None = None,
        where: str | None = None,
        delay: timedelta | None = None,
        allowed_lateness: timedelta | None = None,
        snapshot: bool = False,
        static: bool = False,
        field_mapping: Mapping[str, str] | None = None,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name or "", description, tags, owner)
        self.timestamp_field = timestamp_field or event_timestamp_column or ""
        self.timestamp_format = timestamp_format or ""
        self.created_timestamp_column = created_timestamp_column or ""
        self.available_at_column = available_at_column or ""
        self.event_id_column = event_id_column or ""
        self.where = where or ""
        self.delay = delay
        self.allowed_lateness = _USUAL_LATENESS if allowed_lateness is None else allowed_lateness
        self.snapshot = snapshot
        self.static = static
        self.field_mapping = dict(field_mapping or {})

    def _tables(self) -> dict[str, "pa.Table"]:
        """The tables in memory that the JSON refers to."""
        return {}

    def _to_json(self) -> JsonObject:
        options = {key: getattr(self, key) for key in _PLAIN_OPTIONS}
        options["delay_us"] = microseconds(self.delay, "delay")
        options["allowed_lateness_us"] = microseconds(self.allowed_lateness, "allowed_lateness")
        return super()._to_json() | options

    @staticmethod
    def _from_json(json: JsonObject) -> "DataSource":
        from .infra.offline_stores.file_source import FileSource

        if json.get("kind") == "push":
            return PushSource(
                batch_source=DataSource._from_json(json["batch_sources"][0]), **pick(json)
            )
        if json.get("kind") == "kafka":
            return KafkaSource._from_stored(json)
        if json.get("kind") == "request":
            return RequestSource(
                schema=list(map(Field._from_json, json.get("schema", []))), **pick(json)
            )
        options = pick(json, *_PLAIN_OPTIONS)
        options["delay"] = timedelta(microseconds=json.get("delay_us", 0))
        if "allowed_lateness_us" in json:
            options["allowed_lateness"] = timedelta(microseconds=json["allowed_lateness_us"])
        if "schema" in json:
            return _NoHistory(list(map(Field._from_json, json["schema"])), **options)
        if "table" in json:
            return TableSource(_StoredCopy(json["table"]), **options)
        return FileSource(path=json["path"], file_format=json.get("file_format"), **options)


class _NoHistory(DataSource):
    """Stands in for the batch source of a live source that has none."""

    def __init__(self, fields: Sequence[Field], **options: Unpack[SourceOptions]) -> None:
        super().__init__(**options)
        times = (self.timestamp_field, self.created_timestamp_column)
        self._fields = [Field(name=name, dtype=UnixTimestamp) for name in times if name]
        self._fields += [field for field in fields if field.name not in times]

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {"schema": [field._to_json() for field in self._fields]}


class _StoredCopy(str):
    """The name of a table that the registry has copied."""


class TableSource(DataSource):
    """A pandas, Polars or Arrow table in memory. It takes the options of `DataSource`.

    `join` reads it in place; `apply` copies it to Parquet in the state folder. As everywhere in
    pandas, NaN in a pandas column means null.
    """

    def __init__(self, table: Any, **options: Unpack[SourceOptions]) -> None:
        from ._frames import to_table

        super().__init__(**options)
        is_stored = isinstance(table, _StoredCopy)
        self._table = None if is_stored else to_table(table, "A TableSource's table")
        self._table_name = str(table) if is_stored else f"table-{id(self._table)}"

    def _tables(self) -> dict[str, "pa.Table"]:
        return {} if self._table is None else {self._table_name: self._table}

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {"table": self._table_name}


class LiveSource(DataSource):
    """A source of rows that are served as they come. `batch_source` holds their history."""

    def __init__(self, batch_source: DataSource, **options: Unpack[SourceOptions]) -> None:
        super().__init__(**options)
        if not isinstance(batch_source, DataSource) or isinstance(
            batch_source, LiveSource | RequestSource
        ):
            raise DefinitionError(
                f"The batch source of {self.name!r} is a {type(batch_source).__name__}. "
                "Give it a FileSource or a TableSource."
            )
        self.batch_source = batch_source
        # One that only a stored view names lacks its description, and is not applied with it.
        self._is_reference = False

    def _tables(self) -> dict[str, "pa.Table"]:
        return self.batch_source._tables()

    def _brings(self) -> Iterator[DataSource]:
        """What is applied along with a view of it."""
        if not self._is_reference:
            yield self

    def _batch_json(self) -> JsonObject:
        name = self.batch_source.name or f"{self.name}_batch_source"
        return self.batch_source._to_json() | {"name": name}

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {"batch_sources": [self._batch_json()]}


class PushSource(LiveSource):
    """A source of rows that `FeatureStore.push` brings. `batch_source` holds their history.

    Args:
        batch_source: With none, the view's schema must have every column, and the rows' times are
            in `event_timestamp`.
        allowed_lateness: In place of that of `batch_source`.
    """

    def __init__(
        self,
        *,
        name: str,
        batch_source: DataSource | None = None,
        allowed_lateness: timedelta | None = None,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        if batch_source is None:
            batch_source = _NoHistory([], timestamp_field="event_timestamp")
        super().__init__(batch_source, name=name, description=description, tags=tags, owner=owner)
        if allowed_lateness is not None:
            self.batch_source = copy(batch_source)
            self.batch_source.allowed_lateness = allowed_lateness

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {"kind": "push"}


class KafkaSource(LiveSource):
    """A topic whose messages `featurewell stream` adds to the rows of `batch_source`.

    Args:
        timestamp_field: The messages' time. This, `timestamp_format`, `created_timestamp_column`
            and `field_mapping` are about the messages; the batch source has its own.
        batch_source: With none, the message format's schema says what the columns are.
        allowed_lateness: How far behind its partition's watermark an event may be. This,
            `event_id_column`, `where` and `available_at_column` replace the batch source's, for
            the views of this source.
        watermark_delay_threshold: Feast's name for `allowed_lateness`.
        settings: librdkafka's, such as ``{"sasl.password": "${KAFKA_PASSWORD}"}``. A worker takes
            each ``${NAME}`` from its environment.
        dead_letter_topic: Where messages that are not taken go. Otherwise it is
            `dead_letter_folder`, which by default is in the state folder.
    """

    def __init__(
        self,
        *,
        name: str,
        timestamp_field: str,
        message_format: StreamFormat,
        kafka_bootstrap_servers: str | None = None,
        bootstrap_servers: str | None = None,
        topic: str | None = None,
        batch_source: DataSource | None = None,
        timestamp_format: str | None = None,
        created_timestamp_column: str | None = "",
        field_mapping: Mapping[str, str] | None = None,
        allowed_lateness: timedelta | None = None,
        watermark_delay_threshold: timedelta | None = None,
        event_id_column: str | None = None,
        where: str | None = None,
        available_at_column: str | None = None,
        settings: Mapping[str, str | int | bool] | None = None,
        dead_letter_topic: str | None = None,
        dead_letter_folder: str | os.PathLike[str] | None = None,
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        if not isinstance(message_format, StreamFormat):
            raise DefinitionError(
                f"The message_format of {name!r} is {message_format!r}. "
                "Give a JsonFormat or an AvroFormat from featurewell.data_format."
            )
        if batch_source is None:
            renamed = field_mapping or {}
            batch_source = _NoHistory(
                [
                    Field(name=renamed.get(f.name, f.name), dtype=f.dtype)
                    for f in message_format._fields()
                ],
                timestamp_field=timestamp_field,
                created_timestamp_column=created_timestamp_column,
            )
        super().__init__(
            batch_source,
            name=name,
            timestamp_field=timestamp_field,
            timestamp_format=timestamp_format,
            created_timestamp_column=created_timestamp_column,
            field_mapping=field_mapping,
            description=description,
            tags=tags,
            owner=owner,
        )
        lateness = (allowed_lateness, watermark_delay_threshold, batch_source.allowed_lateness)
        self.allowed_lateness = next(each for each in lateness if each is not None)
        self.event_id_column = event_id_column or batch_source.event_id_column
        self.where = where or batch_source.where
        self.available_at_column = available_at_column or batch_source.available_at_column
        self.message_format = message_format
        self.kafka_bootstrap_servers = kafka_bootstrap_servers or bootstrap_servers or ""
        self.topic = topic or ""
        self.settings = settings_json(settings)
        self.dead_letter_topic = dead_letter_topic or ""
        self.dead_letter_folder = os.fspath(dead_letter_folder or "")
        self._has_its_own_batch_source = isinstance(batch_source, _NoHistory)

    def _brings(self) -> Iterator[DataSource]:
        yield from super()._brings()
        is_named = self.batch_source.name not in ("", self.batch_source._to_json().get("path"))
        if is_named and not self._has_its_own_batch_source:
            yield self.batch_source

    def _batch_json(self) -> JsonObject:
        own = DataSource._to_json(self)
        shared = ("allowed_lateness_us", "event_id_column", "where", "available_at_column")
        return super()._batch_json() | {key: own[key] for key in shared}

    def _to_json(self) -> JsonObject:
        topic = {
            "address": self.kafka_bootstrap_servers,
            "name": self.topic,
            "settings": self.settings,
        }
        return (
            super()._to_json()
            | self.message_format._to_json()
            | {
                "kind": "kafka",
                "topic": topic,
                "dead_letter_topic": self.dead_letter_topic,
                "dead_letter_folder": self.dead_letter_folder,
            }
        )

    @staticmethod
    def _from_stored(json: JsonObject) -> "KafkaSource":
        topic, json = json.get("topic", {}), {"timestamp_field": "", **json}
        times = ("timestamp_field", "timestamp_format", "created_timestamp_column")
        source = KafkaSource(
            batch_source=DataSource._from_json(json["batch_sources"][0]),
            message_format=StreamFormat._from_json(json),
            kafka_bootstrap_servers=topic.get("address"),
            topic=topic.get("name"),
            settings=topic.get("settings"),
            **pick(json, *times, "field_mapping", "dead_letter_topic", "dead_letter_folder"),
        )
        # It has this source's options, which other views of that name do not.
        source._has_its_own_batch_source = True
        return source


class RequestSource(DataSource):
    """Columns that come with each label row, for an `ExpressionView` or on-demand view to use."""

    def __init__(
        self,
        *,
        name: str,
        schema: Sequence[Field],
        description: str = "",
        tags: Mapping[str, str] | None = None,
        owner: str = "",
    ) -> None:
        super().__init__(name=name, description=description, tags=tags, owner=owner)
        self.schema = list_of(schema, Field, f"schema of the request source {name!r}")

    def _to_json(self) -> JsonObject:
        schema = [field._to_json() for field in self.schema]
        return super()._to_json() | {"kind": "request", "schema": schema}

"""File and message formats, as Feast spells them. A file format may also be given by its name."""

from dataclasses import KW_ONLY, dataclass, field
from typing import ClassVar

from ._definition import JsonObject
from ._message_schema import fields_of_avro, fields_of_sql
from .errors import DefinitionError
from .field import Field


@dataclass(frozen=True)
class ParquetFormat:
    """Parquet."""

    def __str__(self) -> str:
        return "parquet"


class StreamFormat:
    """How a topic's messages are written."""

    _NAME: ClassVar[str]

    def _fields(self) -> list[Field]:
        """For a source that has no batch source to say what the columns are."""
        raise DefinitionError("ProtoFormat does not say what its fields are. Give a batch_source.")

    def _to_json(self) -> JsonObject:
        return {"message_format": self._NAME}

    @staticmethod
    def _from_json(json: JsonObject) -> "StreamFormat":
        schema, registry = json.get("message_schema", ""), json.get("schema_registry", {})
        if json.get("message_format") == AvroFormat._NAME:
            return AvroFormat(
                schema,
                schema_registry_url=registry.get("address", ""),
                schema_registry_settings=registry.get("settings", {}),
            )
        return ProtoFormat(schema) if "message_format" in json else JsonFormat(schema)


@dataclass(frozen=True)
class JsonFormat(StreamFormat):
    """One JSON object in each message.

    Args:
        schema_json: Such as ``"user_id bigint, ts timestamp"``. It is needed, and used, only if the
            source has no batch source.
    """

    _NAME = "json"

    schema_json: str = ""

    def _fields(self) -> list[Field]:
        return fields_of_sql(self.schema_json)

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {"message_schema": self.schema_json}


@dataclass(frozen=True)
class AvroFormat(StreamFormat):
    """One Avro record in each message.

    Args:
        schema_registry_url: Each message is then read with the schema that its framing names.
        schema_registry_settings: `username` and `password` or `api_key`, and `ca_file`.
    """

    _NAME = "avro"

    schema_json: str
    _: KW_ONLY
    schema_registry_url: str = ""
    schema_registry_settings: dict[str, str] = field(default_factory=dict)

    def _fields(self) -> list[Field]:
        return fields_of_avro(self.schema_json)

    def _to_json(self) -> JsonObject:
        registry = {"address": self.schema_registry_url, "settings": self.schema_registry_settings}
        return super()._to_json() | {
            "message_schema": self.schema_json,
            "schema_registry": registry,
        }


@dataclass(frozen=True)
class ProtoFormat(StreamFormat):
    """Feast's name of a Java class. It can be applied, but not streamed."""

    _NAME = "proto"

    class_path: str

    def _to_json(self) -> JsonObject:
        return super()._to_json() | {"message_schema": self.class_path}

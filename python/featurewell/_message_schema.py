"""The fields that a message format's schema declares."""

import json
import re
from typing import Any

from . import types
from .errors import DefinitionError
from .field import Field

_SPELLINGS = {
    types.Bool: "boolean bool",
    types.Int32: "int integer smallint short tinyint byte",
    types.Int64: "long bigint",
    types.Float32: "float real",
    types.Float64: "double",
    types.String: "string varchar enum",
    types.Bytes: "bytes binary fixed",
    types.Date: "date",
    types.Decimal: "decimal",
    types.Map: "map",
    types.UnixTimestamp: "timestamp timestamp_ntz",
}
_TYPES = {name: dtype for dtype, names in _SPELLINGS.items() for name in names.split()}
_SQL_FIELD = re.compile(r"\s*(?:`([^`]+)`|(\w+))[\s:]+((?:[^,(]|\([^)]*\))+)(?:,|$)")


def fields_of_sql(schema: str) -> list[Field]:
    """Spark's form, which Feast passes on: ``"user_id bigint, tags array<string>"``."""
    if not schema.strip() or _SQL_FIELD.sub("", schema).strip():
        raise DefinitionError(
            f"The JsonFormat's schema is {schema!r}. List the fields, as in "
            "'user_id bigint, ts timestamp', or give the source a batch_source."
        )
    return [
        Field(name=quoted or plain, dtype=_of_sql(spelling))
        for quoted, plain, spelling in _SQL_FIELD.findall(schema)
    ]


def fields_of_avro(schema: str) -> list[Field]:
    try:
        return [
            Field(name=each["name"], dtype=_of_avro(each["type"]))
            for each in json.loads(schema)["fields"]
        ]
    except (json.JSONDecodeError, KeyError, TypeError) as error:
        raise DefinitionError(
            f"The AvroFormat's schema is not that of a record, in JSON ({error!r})."
        ) from None


def _of_sql(spelling: str) -> types.FeastType:
    spelling = spelling.strip().lower().removesuffix("not null").strip()
    if element := re.fullmatch(r"array\s*<(.*)>", spelling):
        return types.Array(_of_sql(element[1]))
    return _named(spelling.partition("(")[0])


def _of_avro(schema: Any) -> types.FeastType:
    if isinstance(schema, list):
        branches = [branch for branch in schema if branch != "null"]
        return _of_avro(branches[0]) if len(branches) == 1 else types.String
    if isinstance(schema, str):
        return _named(schema)
    logical = schema.get("logicalType", "")
    if "timestamp" in logical:
        return types.UnixTimestamp
    if logical in ("date", "decimal"):
        return _named(logical)
    if schema["type"] == "array":
        return types.Array(_of_avro(schema["items"]))
    if schema["type"] == "record":
        return types.Struct({each["name"]: _of_avro(each["type"]) for each in schema["fields"]})
    return _of_avro(schema["type"])


def _named(name: str) -> types.FeastType:
    if name not in _TYPES:
        raise DefinitionError(
            f"The message format's schema has the type {name!r}. Use one of {', '.join(_TYPES)}, "
            "or give the source a batch_source."
        )
    return _TYPES[name]

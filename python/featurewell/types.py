"""The types of features: all of Feast's, and the other Arrow types that data comes in."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from .errors import DefinitionError
from .value_type import ValueType


class FeastType:
    """The base of all types."""

    def to_value_type(self) -> ValueType:
        """The nearest of Feast's older types."""
        raise NotImplementedError

    def _to_json(self) -> Any:
        raise NotImplementedError


def _checked(dtype: object) -> FeastType:
    if not isinstance(dtype, FeastType):
        raise DefinitionError(f"{dtype!r} is not a type. Use one from featurewell.types.")
    return dtype


_PRIMITIVES: dict[str, "PrimitiveFeastType"] = {}


@dataclass(frozen=True, repr=False)
class PrimitiveFeastType(FeastType):
    """A type without parameters."""

    name: str
    value_type: ValueType

    def __post_init__(self) -> None:
        _PRIMITIVES.setdefault(self.name, self)

    def __repr__(self) -> str:
        return self.name

    def to_value_type(self) -> ValueType:
        return self.value_type

    def _to_json(self) -> Any:
        return self.name


@dataclass(frozen=True, repr=False)
class _Collection(FeastType):
    base_type: FeastType
    _SUFFIX: ClassVar[str]

    def __post_init__(self) -> None:
        _checked(self.base_type)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.base_type!r})"

    def to_value_type(self) -> ValueType:
        name = f"{self.base_type.to_value_type().name}_{self._SUFFIX}"
        return ValueType.__members__.get(name, ValueType[f"VALUE_{self._SUFFIX}"])

    def _to_json(self) -> Any:
        return {type(self).__name__: self.base_type._to_json()}


class Array(_Collection):
    """A list of values of one type. Lists nest."""

    _SUFFIX = "LIST"


class Set(_Collection):
    """A set of values of one type, stored and given as a list."""

    _SUFFIX = "SET"


class Struct(FeastType):
    """Named members, each of its own type: ``Struct({"city": String, "visits": Int64})``."""

    def __init__(self, fields: Mapping[str, FeastType]) -> None:
        self.fields = {name: _checked(dtype) for name, dtype in fields.items()}

    def __repr__(self) -> str:
        return f"Struct({self.fields!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Struct) and self.fields == other.fields

    def __hash__(self) -> int:
        return hash(frozenset(self.fields.items()))

    def to_value_type(self) -> ValueType:
        return ValueType.STRUCT

    def _to_json(self) -> Any:
        return {"Struct": [[name, dtype._to_json()] for name, dtype in self.fields.items()]}


Invalid = PrimitiveFeastType("Invalid", ValueType.UNKNOWN)
Bool = PrimitiveFeastType("Bool", ValueType.BOOL)
Int32 = PrimitiveFeastType("Int32", ValueType.INT32)
Int64 = PrimitiveFeastType("Int64", ValueType.INT64)
Float32 = PrimitiveFeastType("Float32", ValueType.FLOAT)
Float64 = PrimitiveFeastType("Float64", ValueType.DOUBLE)
String = PrimitiveFeastType("String", ValueType.STRING)
Bytes = PrimitiveFeastType("Bytes", ValueType.BYTES)
PdfBytes = PrimitiveFeastType("PdfBytes", ValueType.PDF_BYTES)
ImageBytes = PrimitiveFeastType("ImageBytes", ValueType.IMAGE_BYTES)
UnixTimestamp = PrimitiveFeastType("UnixTimestamp", ValueType.UNIX_TIMESTAMP)
ZonedTimestamp = PrimitiveFeastType("ZonedTimestamp", ValueType.ZONED_TIMESTAMP)
Map = PrimitiveFeastType("Map", ValueType.MAP)
ScalarMap = PrimitiveFeastType("ScalarMap", ValueType.SCALAR_MAP)
Json = PrimitiveFeastType("Json", ValueType.JSON)
Uuid = PrimitiveFeastType("Uuid", ValueType.UUID)
TimeUuid = PrimitiveFeastType("TimeUuid", ValueType.TIME_UUID)
Decimal = PrimitiveFeastType("Decimal", ValueType.DECIMAL)

# Beyond Feast. They come last, so that `from_value_type` gives Feast's own.
Int8 = PrimitiveFeastType("Int8", ValueType.INT32)
Int16 = PrimitiveFeastType("Int16", ValueType.INT32)
UInt8 = PrimitiveFeastType("UInt8", ValueType.INT32)
UInt16 = PrimitiveFeastType("UInt16", ValueType.INT32)
UInt32 = PrimitiveFeastType("UInt32", ValueType.INT64)
UInt64 = PrimitiveFeastType("UInt64", ValueType.INT64)
Float16 = PrimitiveFeastType("Float16", ValueType.FLOAT)
Date = PrimitiveFeastType("Date", ValueType.UNIX_TIMESTAMP)
Time = PrimitiveFeastType("Time", ValueType.INT64)
Duration = PrimitiveFeastType("Duration", ValueType.INT64)


def from_value_type(value_type: ValueType) -> FeastType:
    """The type that one of Feast's older types stands for."""
    primitives = list(_PRIMITIVES.values())
    candidates = (*primitives, *map(Array, primitives), *map(Set, primitives))
    for dtype in candidates:
        if dtype.to_value_type() == value_type:
            return dtype
    raise DefinitionError(f"{value_type!r} names no single type. Use one from featurewell.types.")


def _from_json(json: Any) -> FeastType:
    if isinstance(json, str):
        return _PRIMITIVES[json]
    ((name, inner),) = json.items()
    if name == "Struct":
        return Struct({member: _from_json(dtype) for member, dtype in inner})
    return {"Array": Array, "Set": Set}[name](_from_json(inner))

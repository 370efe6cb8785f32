"""Loads the native module, and states requests in the form that it takes."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import pyarrow as pa  # It loads the Arrow libraries that the engine links, wherever they are.

from . import _core as core
from ._progress import progress_bar
from .errors import ArgumentError

__all__ = ["call", "core", "encode"]

T = TypeVar("T")
Transform = Callable[[str, pa.Table], pa.Table]


@dataclass(frozen=True)
class Call:
    """A request in JSON, with the tables and functions that it refers to."""

    request: str
    tables: dict[str, pa.Table]
    transform: Transform
    on_progress: Callable[[str, float], None] | None


def call(
    method: Callable[[Call], T], request: object, tables: dict[str, pa.Table], transform: Transform
) -> T:
    with progress_bar() as on_progress:
        return method(Call(encode(request), tables, transform, on_progress))


def encode(message: object) -> str:
    try:
        return json.dumps(message, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"{error}. Names, tags and options must be plain text or numbers."
        ) from None

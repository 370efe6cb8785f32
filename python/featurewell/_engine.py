"""Loads the native module, and states requests in the form that it takes."""

import json

import pyarrow  # noqa: F401  (loads the Arrow libraries that the engine links, wherever they are)

from . import _core as core
from .errors import ArgumentError

__all__ = ["core", "encode"]


def encode(message: object) -> str:
    try:
        return json.dumps(message, ensure_ascii=False, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ArgumentError(
            f"{error}. Names, tags and options must be plain text or numbers."
        ) from None

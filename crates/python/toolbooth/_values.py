"""Python's values to JSON's, and back."""

import dataclasses
import json
from collections.abc import Mapping, Set
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from ._native import encode


def simplify(value: Any) -> object:
    """One step towards JSON, for the types that `encode` does not know by itself."""
    match value:
        case Enum():
            return value.value
        case int():
            return int(value)
        case float():
            return float(value)
        case Mapping():
            return dict(value)
        case tuple() if hasattr(value, "_asdict"):
            return value._asdict()
        case tuple() | Set():
            return list(value)
        case date() | time():
            return value.isoformat()
        case UUID() | PurePath():
            return str(value)
        case bytes() | bytearray():
            return value.decode(errors="replace")
        case _ if hasattr(value, "model_dump"):
            return value.model_dump(mode="json")
        case _ if dataclasses.is_dataclass(value):
            return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise TypeError(f"a {type(value).__qualname__} has no JSON form")


def decode(text: bytes) -> Any:
    """Reads JSON. A number that a float would round becomes a Decimal."""
    return json.loads(text, parse_float=_number)


def plain(value: object) -> Any:
    """A copy of a value, as the engine sees it."""
    return decode(encode(value))


def like(original: Any, changed: Any) -> Any:
    """`changed`, which is plain data, in the types that `original` has."""
    if encode(plain(original)) == encode(changed):
        return original
    match original, changed:
        case _, dict() if hasattr(original, "model_validate"):
            return original.model_validate(changed, by_name=True)
        case _, dict() if isinstance(original, Mapping):
            return {key: like(original.get(key), value) for key, value in changed.items()}
        case _, dict() if dataclasses.is_dataclass(original):
            members = {key: like(getattr(original, key, None), value) for key, value in changed.items()}
            return original.__class__(**members)
        case list([first, *_]), list():
            return [
                like(first if at >= len(original) else original[at], item) for at, item in enumerate(changed)
            ]
        case Decimal(), int() | float() | str():
            return Decimal(str(changed))
        case date() | time(), str():
            return original.fromisoformat(changed)
        case (Enum(), _) | (UUID() | PurePath(), str()) | (tuple() | Set(), list()):
            return original.__class__(changed)
        case bytes(), str():
            return changed.encode()
    return changed


def _number(digits: str) -> float | Decimal:
    rounded, exact = float(digits), Decimal(digits)
    return rounded if Decimal(repr(rounded)) == exact else exact

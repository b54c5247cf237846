"""Values to and from the text that the engine reads, with no digit or spelling lost on the way."""

from __future__ import annotations

import dataclasses
import json
import math
import numbers
import os
import re
from collections.abc import Mapping, Sequence
from collections.abc import Set as AbstractSet
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

_NUMERAL = re.compile(r"-?((0|[1-9][0-9]*)(\.[0-9]+)?|\.[0-9]+)([eE][+-]?[0-9]+)?")


class _Numeral(float):
    """A number that remembers how it was written."""

    text: str


class _Word(str):
    """`True` or the like, unquoted: a boolean among mixed values, and text elsewhere."""


def number(text: str) -> int | float:
    if re.fullmatch(r"0|-?[1-9][0-9]*", text):
        return int(text)
    numeral = _Numeral(text)
    numeral.text = text
    return numeral


def from_json(text: str) -> Any:
    return json.loads(text, parse_float=number)


def from_yaml(node: Any, annotation: str) -> Any:
    """Types the scalars of a setting. One that was not quoted arrives as a tuple of its text."""
    if isinstance(node, dict):
        return {key: from_yaml(value, annotation) for key, value in node.items()}
    if isinstance(node, list):
        return [from_yaml(item, annotation) for item in node]
    if node is None:
        return None
    text = node[0] if isinstance(node, tuple) else node
    if annotation.startswith("bool"):
        return text.lower() in ("true", "yes", "on")
    if annotation.startswith("int"):
        return int(text.replace("_", ""))
    is_mixed = isinstance(node, tuple) and "Any" in annotation
    if (is_mixed or annotation.startswith("float")) and _NUMERAL.fullmatch(text):
        return number(text)
    if is_mixed and text.lower() in ("true", "false"):
        return text == "true" if text.islower() else _Word(text)
    return text


def to_text(value: object) -> str:
    """YAML on one line. It is JSON too, unless a value came from YAML in a spelling that JSON lacks."""
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return to_text(settings_of(value))
    match value:
        case _Numeral():
            return value.text
        case _Word():
            return str(value)
        case None | bool() | str():
            return json.dumps(value, ensure_ascii=False)
        case numbers.Real() | Decimal():
            return str(value) if math.isfinite(value) else ".nan"
        case os.PathLike():
            return to_text(os.fsdecode(value))
        case date() | time():
            return to_text(value.isoformat())
        case timedelta():
            return f'"{value // timedelta(microseconds=1)}us"'
        case Mapping():
            key_of = {key: to_text(key if isinstance(key, str) else to_text(key)) for key in value}
            return "{" + ", ".join(f"{key_of[key]}: {to_text(item)}" for key, item in value.items()) + "}"
        case Sequence() | AbstractSet() if not isinstance(value, bytes):
            return "[" + ", ".join(map(to_text, value)) + "]"
    raise TypeError(f"A value of the type {type(value).__name__} cannot be a setting.")


def settings_of(model: Any) -> dict[str, Any]:
    """The fields that are set."""
    values = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    return {name: value for name, value in values.items() if value is not None}

"""Reading and writing the JSON that providers exchange."""

import re
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation
from typing import Any, Final

import msgspec

from cacheworth.model.arrays import UNKNOWN
from cacheworth.model.errors import InputError

Json = dict[str, Any]
Body = bytes | Mapping[str, Any]

MAX_COUNT: Final = 10**12

_SSE_DATA = re.compile(r"^data:(.*)", re.MULTILINE)


def encoded(body: Body) -> bytes:
    return body if isinstance(body, bytes) else msgspec.json.encode(body)


def copied(body: Body) -> Json:
    """A body that shares nothing with the one given."""
    return msgspec.json.decode(encoded(body), type=dict[str, Any])


def dig(value: Any, *keys: str) -> Any:
    """The value under nested keys, or None where the way is not there."""
    for key in keys:
        if type(value) is not dict and not isinstance(value, Mapping):
            return None
        value = value.get(key)
    return value


def label(value: Any, *keys: str) -> str | None:
    """The text under nested keys, if there is any."""
    found = dig(value, *keys)
    return found if isinstance(found, str) and found else None


def objects(value: Any) -> list[Json]:
    """The objects in what should be a list of them."""
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def put(target: Json, path: str, value: Any) -> None:
    """Set a dotted path, making the objects on the way."""
    *parents, last = path.split(".")
    for key in parents:
        if not isinstance(target.get(key), dict):
            target[key] = {}
        target = target[key]
    target[last] = value


def overlay(base: Json, later: Mapping[str, Any]) -> None:
    """Let later values replace earlier ones field by field. A null replaces nothing."""
    for key, value in later.items():
        if isinstance(value, Mapping):
            if not isinstance(base.get(key), dict):
                base[key] = {}
            overlay(base[key], value)
        elif value is not None:
            base[key] = value


def snake_case(name: str) -> str:
    return re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)


def count(value: Any, name: str) -> int:
    """A reported count, or `UNKNOWN`. The message never quotes text, which could be a prompt's."""
    if value is None:
        return UNKNOWN
    if type(value) is int and 0 <= value <= MAX_COUNT:
        return value
    if isinstance(value, bool) or not hasattr(value, "__float__"):
        raise InputError(f"{name} is a {type(value).__name__}, not a count")
    if not 0 <= float(min(value, 2 * MAX_COUNT)) <= MAX_COUNT or value % 1:
        raise InputError(f"{name} is {value}, not a whole number from 0 to {MAX_COUNT:,}")
    return int(value)


def money(value: Any, name: str) -> Decimal | None:
    if value is None:
        return None
    try:
        amount = Decimal(str(value))
    except InvalidOperation:
        amount = Decimal("NaN")
    if not (amount.is_finite() and abs(amount.adjusted()) < 30):
        raise InputError(f"{name} is not an amount of money")
    return amount


def moment(value: Any, name: str) -> datetime | None:
    """A time given in RFC 3339 or as seconds since 1970. Zero stands for none."""
    if not value:
        return None
    try:
        if isinstance(value, int | float | Decimal):
            return datetime.fromtimestamp(float(value), UTC)
        parsed = value if isinstance(value, datetime) else datetime.fromisoformat(value)
        return parsed.astimezone(UTC) if parsed.tzinfo else parsed.replace(tzinfo=UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        raise InputError(f"{name} is not a time") from None


def sse_events(text: str) -> Iterator[Json]:
    """The JSON objects of a server-sent event stream, passing over `[DONE]` and a cut event.

    Gemini without `alt=sse` streams one JSON array, and Ollama an object a line.
    """
    is_array = text.lstrip().startswith("[")
    for payload in [text] if is_array else _SSE_DATA.findall(text) or text.split("\n"):
        try:
            value = msgspec.json.decode(payload)
        except (ValueError, RecursionError):
            continue
        yield from objects(value if is_array else [value])

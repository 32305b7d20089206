"""Durations as people write them: `90s`, `5m`, `4m30s`, `1.5h`."""

import math
import re

from cacheworth.model.errors import InputError

_UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = r"(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*"


def is_duration(text: str) -> bool:
    return re.fullmatch(f"(?:{_PART})+", text.strip().lower()) is not None


def parse_duration(value: object) -> float:
    """Seconds in a duration. A bare number is seconds."""
    if isinstance(value, str) and is_duration(value):
        return sum(float(n) * _UNITS[unit[0]] for n, unit in re.findall(_PART, value.lower()))
    try:
        seconds = float(str(value))
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds < math.inf:
        raise InputError(f"{value!r} is not a duration; write it like 90s, 5m or 1h")
    return seconds


def format_duration(seconds: float) -> str:
    """The shortest spelling that `parse_duration` reads back."""
    text, rest = "", seconds
    for unit in "hm":
        whole, rest = divmod(rest, _UNITS[unit])
        text += f"{whole:.0f}{unit}" if whole else ""
    return text + (f"{round(rest, 3):g}s" if rest or not text else "")

"""What differs between the texts of two requests, at the first block that does."""

import re
from enum import StrEnum
from itertools import groupby
from typing import Any, Final, NamedTuple

import msgspec
import numpy as np

from cacheworth.adapters.parts import Part
from cacheworth.adapters.wire import Json
from cacheworth.model.wording import listed, printable

ALIKE: Final = 0.9
"""Texts with this share in common are one text, edited."""
QUOTED_CHARACTERS: Final = 24
"""On each side of the first difference."""
_LONGEST_VALUE: Final = 128


class Pattern(StrEnum):
    TIMESTAMP = "a timestamp"
    DATE = "a date"
    UUID = "a UUID"
    ID = "an id"
    NUMBER = "a number"
    TOOL_ORDER = "reordered tools"
    KEY_ORDER = "reordered keys"
    SETTINGS = "a new value"
    EDIT = "an edit"
    OTHER = "other content"


_MONTH: Final = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_DAY: Final = r"\d{1,2}(?:st|nd|rd|th)?"
_DATE: Final = (
    r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]{0,6},? )?"
    rf"(?:\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{{4}}"
    rf"|{_MONTH} {{1,2}}{_DAY}(?:,? \d{{4}})?|{_DAY} {_MONTH}(?:,? \d{{4}})?)"
)
_TIME: Final = r"\d\d?:\d\d(?::\d\d(?:[.,]\d{1,9})?)?(?: ?[AaPp][Mm])?(?:Z|[-+]\d\d:?\d\d)?"
_VALUES: Final = {
    Pattern.UUID: r"[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}",
    Pattern.TIMESTAMP: rf"(?:{_DATE}(?:T|,? (?:at )?))?{_TIME}|1\d{{9}}(?:\d{{3}}|\.\d{{1,9}})?\b",
    Pattern.DATE: _DATE,
    Pattern.ID: r"(?=[\w-]{0,127}\d)[\w-]{8,128}",
    Pattern.NUMBER: r"\d+",
}
_VALUE: Final = re.compile(
    r"(?<![A-Za-z0-9])(?:" + "|".join(f"(?P<{p.name}>{v})" for p, v in _VALUES.items()) + ")",
    re.ASCII,
)


class Difference(NamedTuple):
    pattern: Pattern
    where: str
    span: int
    """The blocks, from the first that differs, that are the other request's but for an edit."""
    quote: str | None = None


class _Whole(NamedTuple):
    """A block, or all the chunks that a long text was split into."""

    part: Part
    content: Any
    end: int


def difference(ours: list[Part], theirs: list[Part], index: int, quote: bool) -> Difference:
    """`index` is the first block that differs."""
    own, other = _wholes(ours, index), _wholes(theirs, index)
    mine, yours = own[0], other[0]
    leading = min(mine.part, yours.part, key=lambda part: (part.level, part.kind != "settings"))
    if leading.kind == "settings":
        return Difference(Pattern.SETTINGS, _changed_settings(mine.part, yours.part), 0)
    pattern = _pattern(mine, yours)
    end = index
    for a, b in zip(own, other, strict=False):
        if a.part.level != mine.part.level:
            break
        if _text(a.content) != _text(b.content):
            if pattern == Pattern.OTHER or _pattern(a, b) != pattern:
                break
            end = a.end
    excerpt = _excerpt(_text(yours.content), _text(mine.content)) if quote else None
    return Difference(pattern, leading.path or leading.level.name.lower(), end - index, excerpt)


def _wholes(parts: list[Part], index: int) -> list[_Whole]:
    """Those from the one that holds block `index`."""
    wholes, end = [], 0
    for _, run in groupby(parts, lambda part: part.location or id(part)):
        chunks = list(run)
        end += len(chunks)
        if end > index:
            texts = [chunk.content for chunk in chunks]
            content = texts[0] if len(texts) == 1 else "".join(map(_text, texts))
            wholes.append(_Whole(chunks[0], content, end))
    return wholes


def _changed_settings(*parts: Part) -> str:
    stated: list[Json] = [part.content if part.kind == "settings" else {} for part in parts]
    ours, theirs = stated
    return listed(sorted(name for name in ours | theirs if ours.get(name) != theirs.get(name)))


def _pattern(ours: _Whole, theirs: _Whole) -> Pattern:
    kinds = {(whole.part.kind, whole.part.level, whole.part.role) for whole in (ours, theirs)}
    a, b = _text(ours.content), _text(theirs.content)
    if len(kinds) > 1 or a == b or ours.part.kind in ("hidden", "media"):
        return Pattern.OTHER
    if len(a) == len(b) and _decoded(ours.content) == _decoded(theirs.content):
        return Pattern.KEY_ORDER
    start, tail = _common_ends(a, b)
    lead, trail = max(start - _LONGEST_VALUE, 0), max(tail - _LONGEST_VALUE, 0)
    middles = a[lead : len(a) - trail], b[lead : len(b) - trail]
    pattern = _value_at(middles[0], start - lead) or _value_at(middles[1], start - lead)
    # Numbers are too common to overlook: texts that differ in many of them are different texts.
    if pattern not in (None, Pattern.NUMBER):
        masked = [_VALUE.sub(_mask, middle) for middle in middles]
        unlike = max(map(len, masked)) - sum(_common_ends(*masked))
    else:
        unlike = max(len(a), len(b)) - start - tail
    if unlike > (1 - ALIKE) * max(len(a), len(b)) and not (pattern and unlike <= 4):
        return Pattern.OTHER
    return pattern or Pattern.EDIT


def _mask(value: re.Match[str]) -> str:
    return value[0] if value.lastgroup == Pattern.NUMBER.name else "#"


def _value_at(text: str, position: int) -> Pattern | None:
    for value in _VALUE.finditer(text, 0, position + _LONGEST_VALUE):
        if value.start() <= position < value.end():
            return Pattern[str(value.lastgroup)]
    return None


def _common_ends(a: str, b: str) -> tuple[int, int]:
    """The lengths of the common start, and of the common end of what is left."""
    x, y = (np.frombuffer(text.encode("utf-32-le"), np.uint32) for text in (a, b))
    size = min(len(x), len(y))
    start = int(np.append(x[:size] != y[:size], True).argmax())
    size -= start
    return start, int(np.append(x[::-1][:size] != y[::-1][:size], True).argmax())


def _excerpt(before: str, after: str) -> str:
    start = _common_ends(before, after)[0]
    window = slice(max(start - QUOTED_CHARACTERS, 0), start + QUOTED_CHARACTERS)
    return " -> ".join(f'"{printable(" ".join(t[window].split()))}"' for t in (before, after))


def _text(content: Any) -> str:
    return content if isinstance(content, str) else msgspec.json.encode(content).decode()


def _decoded(content: Any) -> Any:
    """Content with any JSON that is held as text, such as a call's arguments, opened up."""
    if isinstance(content, dict):
        return {key: _decoded(value) for key, value in content.items()}
    if isinstance(content, list):
        return [_decoded(value) for value in content]
    if isinstance(content, str):
        try:
            return msgspec.json.decode(content)
        except (msgspec.DecodeError, RecursionError):
            pass
    return content

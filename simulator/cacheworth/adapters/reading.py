"""Turns the pieces of request bodies into packed rows, each distinct piece once."""

import hashlib
import struct
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, Final

import msgspec
import numpy as np
from msgspec import Raw
from numpy.typing import NDArray

from cacheworth.adapters.parts import Location, Part, Trait
from cacheworth.adapters.tokens import RATES, CountTokens, Estimator
from cacheworth.adapters.wire import Json
from cacheworth.catalog import Model
from cacheworth.catalog.capabilities import Capabilities
from cacheworth.catalog.rules import MarkRules
from cacheworth.model.prompts import BLOCK, Flag, Level

ROW: Final = np.dtype([*BLOCK.descr, ("traits", "<u2"), ("part", "<i4")])
"""A block, with its traits and, when parts are kept, the index of its part."""
Rows = NDArray[np.void]

Split = Callable[[Any], list[Part]]
"""Gives the parts of one decoded piece of a body, located relative to that piece."""

CHUNK_CHARACTERS: Final = 512
"""About the 128 tokens of the finest step that best-effort caches document."""
MAX_REMEMBERED_BYTES: Final = 2**26

STEP, MARKABLE, LOOKS_BACK = int(Flag.STEP), int(Flag.MARKABLE), int(Flag.LOOKS_BACK)
_SETTINGS, _ESTIMATED = int(Flag.SETTINGS), int(Flag.ESTIMATED)
_PACK: Final = struct.Struct("<qiibBHi").pack
_ENTRY_BYTES: Final = 150
_UNKNOWN_CAPABILITIES: Final = Capabilities.model_construct()


def rows_of(*packed: bytes) -> Rows:
    return np.frombuffer(bytearray().join(packed), ROW)


def blocks_of(packed: bytes | bytearray) -> NDArray[np.void]:
    rows = np.frombuffer(packed, np.uint8).reshape(-1, ROW.itemsize)
    return rows[:, : BLOCK.itemsize].flatten().view(BLOCK)


def digest_of(data: bytes) -> int:
    return int.from_bytes(hashlib.sha256(data).digest()[:8], "little", signed=True)


class Reading:
    """Reads the bodies of one model, whose history repeats from each request to the next."""

    def __init__(
        self, model: Model | None, vendor: str, count_tokens: CountTokens | None = None
    ) -> None:
        """`vendor` is assumed where the model names none."""
        self.vendor = (model and model.vendor) or vendor
        self.capabilities = model.capabilities if model else _UNKNOWN_CAPABILITIES
        self.marks: MarkRules | None = model.cache.marks if model else None
        self.rates = RATES.get(self.vendor, RATES["other"])
        ratio = self.capabilities.token_ratio or 1.0
        self._estimator = Estimator(self.rates, ratio, count_tokens)
        by_interval = model is not None and model.cache.interval is not None
        self._chunks = by_interval or (self.marks is None and self.vendor != "anthropic")
        self._remembered: dict[object, dict[int, bytes]] = {}
        self._remembered_bytes = 0

    def each(self, head: Json, key: str, split: Split) -> bytes:
        """The rows of every item of a list, such as the messages."""
        items = head.get(key) or ()
        known = self._memory(split)
        keys = list(map(hash, map(bytes, items)))
        packed = list(map(known.get, keys))
        index = -1
        for _ in range(packed.count(None)):
            index = packed.index(None, index + 1)
            packed[index] = known[keys[index]] = self._packed(items[index], split, (key, index))
        return b"".join(packed)  # type: ignore[arg-type]

    def whole(self, head: Json, key: str, split: Split, within: Location = ()) -> bytes:
        """The rows of a field that mostly repeats as a whole, such as the tools."""
        if key not in head:
            return b""
        known, identity = self._memory(split), hash(bytes(head[key]))
        if identity not in known:
            known[identity] = self._packed(head[key], split, (*within, key))
        return known[identity]

    def settings(self, level: Level, **values: Any) -> bytes:
        """A block for the settings that are not at their defaults, if there are any."""
        stated = {name: value for name, value in values.items() if value is not None}
        if not stated:
            return b""
        content = msgspec.json.decode(msgspec.json.encode(stated, order="sorted"))
        return self.made(
            Part((), "settings", content, level, markable=False, step=False, traits=Trait.UNSENT)
        )

    def schema(self, location: Location, schema: Any, level: Level) -> bytes:
        if not schema:
            return b""
        return self.made(Part(location, "schema", schema, level, markable=False, step=False))

    @property
    def tool_prompt_tokens(self) -> int:
        """The hidden instructions of a request with tools."""
        return self.capabilities.tool_overhead_tokens or self.rates.tool_prompt

    def hidden(self, level: Level, tokens: int) -> bytes:
        """A block for text that the provider adds, if it adds any."""
        if tokens <= 0:
            return b""
        part = Part((), "hidden", tokens, level, markable=False, step=False, traits=Trait.UNSENT)
        part.hidden_tokens = tokens
        return self.made(part)

    def made(self, part: Part) -> bytes:
        """The rows of a part that is put together from a request's fields."""
        known = self._memory(part.kind)
        identity = hash((part.level, msgspec.json.encode(part.content)))
        if identity not in known:
            known[identity] = self._rows([part], ())
        return known[identity]

    def _memory(self, subject: object) -> dict[int, bytes]:
        """Rows by a 64-bit hash of the bytes they came from, so that no prompt text is held."""
        if self._remembered_bytes > MAX_REMEMBERED_BYTES:
            self._remembered, self._remembered_bytes = {}, 0
        return self._remembered.setdefault(subject, {})

    def _packed(self, piece: Raw, split: Split, location: Location) -> bytes:
        return self._rows(split(msgspec.json.decode(piece)), location)

    def _rows(self, parts: list[Part], location: Location) -> bytes:
        if self._chunks:
            parts = [chunk for part in parts for chunk in _chunked(part)]
        packed = b"".join([self._row(part, self._keep(part, location)) for part in parts])
        self._remembered_bytes += len(packed) + _ENTRY_BYTES
        return packed

    def _row(self, part: Part, index: int) -> bytes:
        digest = part.digest
        if digest is None:
            digest = digest_of(msgspec.json.encode((part.role, part.kind, part.content)))
        flags = part.step * STEP | part.markable * MARKABLE
        flags |= _SETTINGS if part.kind == "settings" else _ESTIMATED
        tokens = self._estimator.tokens(part)
        return _PACK(digest, tokens, part.mark, part.level, flags, part.traits, index)

    def _keep(self, part: Part, location: Location) -> int:
        return 0


class PartReading(Reading):
    """Reads one body and keeps its parts."""

    def __init__(self, model: Model | None, vendor: str) -> None:
        super().__init__(model, vendor)
        self._parts: list[Part] = []

    def parts(self, rows: Rows) -> list[Part]:
        """The part of each row, with what the rest of the request decided about it."""
        parts = [self._parts[index] for index in rows["part"]]
        for part, (_, _, mark, level, flags, _, _) in zip(parts, rows.tolist(), strict=True):
            part.mark, part.level, part.step = mark, Level(level), bool(flags & STEP)
            part.markable = bool(flags & MARKABLE)
        return parts

    def _memory(self, subject: object) -> dict[int, bytes]:
        return {}

    def _keep(self, part: Part, location: Location) -> int:
        self._parts.append(replace(part, location=(*location, *part.location)))
        return len(self._parts) - 1


def _chunked(part: Part) -> Iterator[Part]:
    """A long text that differs only near its end still shares its beginning."""
    text = part.content
    last = (len(text) - 1) // CHUNK_CHARACTERS * CHUNK_CHARACTERS if isinstance(text, str) else 0
    for start in range(0, last, CHUNK_CHARACTERS):
        chunk = text[start : start + CHUNK_CHARACTERS]
        yield Part(
            part.location, part.kind, chunk, part.level, part.role,
            markable=False, step=False, offset=start, traits=part.traits & ~Trait.MESSAGE_END,
            opens_message=part.opens_message and not start,
        )  # fmt: skip
    yield replace(part, content=text[last:], offset=last, opens_message=False) if last > 0 else part

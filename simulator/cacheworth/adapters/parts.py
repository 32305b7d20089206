"""A prompt's blocks with their content, before they are reduced to digests and sizes."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Final, Literal

from cacheworth.adapters.media import Media
from cacheworth.adapters.wire import Json, label
from cacheworth.model.duration import is_duration, parse_duration
from cacheworth.model.errors import RefusedError
from cacheworth.model.prompts import Level

Location = tuple[str | int, ...]
Kind = Literal[
    "text", "tool", "schema", "tool_call", "tool_result", "thinking", "media", "other",
    "settings", "hidden",
]  # fmt: skip

MARKERS: Final = ("cache_control", "prompt_cache_breakpoint", "cachePoint")
UNSTATED_TTL: Final = -2
"""The `mark` of a marker that names no TTL, until the request's default is known."""
BAD_TTL: Final = -3


class Trait:
    """What a block means for those around it. Plain integers, which NumPy takes at full speed."""

    THINKING: Final = 1
    PERSON: Final = 2
    """From the user, and not a tool's result."""
    CALL: Final = 4
    RESULT: Final = 8
    IMAGE: Final = 16
    CITED: Final = 32
    MESSAGE_END: Final = 64
    SUMMARY: Final = 128
    """Stands in for the whole conversation before it."""
    SIGNED: Final = 256
    """Thinking that carries one of our own signatures."""
    UNSENT: Final = 512
    """Settings, or text that the provider adds."""
    LONE_MARK: Final = 1024
    """No block: a marker for whichever block came before."""


@dataclass(slots=True)
class Part:
    """One block of a prompt."""

    location: Location
    """The keys that lead to it in the body; empty for settings and for hidden text."""
    kind: Kind
    content: Any
    """The text, or the block's JSON without markers. With `role`, it decides the digest."""
    level: Level = Level.CONVERSATION
    role: str = ""
    mark: int = 0
    markable: bool = True
    traits: int = 0
    visible: Any = None
    """What the model reads of `content`, where that is not all of it."""
    media: tuple[Media, ...] = ()
    hidden_tokens: int = 0
    opens_message: bool = False
    offset: int = 0
    """Where `content` starts, in a long text that was split."""
    step: bool = True
    digest: int | None = None
    """Set where the content does not decide it."""

    @property
    def path(self) -> str:
        """The location as it is usually written: `messages[3].content[0]`."""
        steps = (f"[{key}]" if isinstance(key, int) else f".{key}" for key in self.location)
        return "".join(steps).removeprefix(".")


def envelope(block: Json, ignored: Collection[str] = ()) -> Json:
    """A block without markers and nulls, its own keys sorted.

    The order of keys further in is kept: a schema or a call's arguments reach the model as sent.
    """
    return {
        key: value
        for key, value in sorted(block.items())
        if value is not None and key not in MARKERS and key not in ignored
    }


def mark_of(block: Json) -> int:
    """The TTL in seconds that a block's marker asks for, or 0 without one."""
    for key in MARKERS:
        if (marker := block.get(key)) is not None:
            return ttl_of(marker)
    return 0


def ttl_of(marker: Any) -> int:
    ttl = label(marker, "ttl")
    if ttl is None:
        return UNSTATED_TTL
    return int(min(parse_duration(ttl), 2**30)) if is_duration(ttl) else BAD_TTL


def located(content: Any, *location: str | int) -> list[tuple[Location, Json]]:
    """The blocks of a content field. A string is its one text block."""
    if content is None:
        return []
    if isinstance(content, str):
        return [(location, {"type": "text", "text": content})]
    if not isinstance(content, list):
        raise RefusedError(f"content is a {type(content).__name__}, not text or a list of blocks")
    return [((*location, index), an_object(block)) for index, block in enumerate(content)]


def an_object(value: Any) -> Json:
    if not isinstance(value, dict):
        raise RefusedError(f"found a {type(value).__name__} where the request needs an object")
    return value


def text_of(block: Json, key: str = "text") -> str:
    text = block.get(key) or ""
    if not isinstance(text, str):
        raise RefusedError(f"a block's {key} is a {type(text).__name__}, not text")
    return text


def spoken_by(role: str, parts: list[Part]) -> list[Part]:
    """Make some parts one message. Text beside a tool's result does not begin a new turn."""
    traits = 0
    for part in parts:
        part.role = role
        traits |= part.traits
    if parts:
        parts[0].opens_message = True
        is_person = role == "user" and not traits & Trait.RESULT
        parts[-1].traits |= Trait.MESSAGE_END | is_person * Trait.PERSON
    return parts


def tool_result(location: Location, content: Json, pieces: list[Part]) -> Part:
    """One block for a result that holds several pieces."""
    part = Part(location, "tool_result", content, visible="", traits=Trait.RESULT)
    for piece in pieces:
        part.visible += str(piece.content if piece.visible is None else piece.visible)
        part.media += piece.media
        part.traits |= piece.traits
        part.mark = piece.mark or part.mark
    return part

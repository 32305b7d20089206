"""Token estimates. A replay scales them to the reported total, so their shares matter most."""

import math
import string
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

import msgspec

from cacheworth.adapters.media import Media, page_count, pixel_size
from cacheworth.adapters.parts import Part

CountTokens = Callable[[str], int]

_CLASSES: Final = {
    b"a": string.ascii_letters.encode(),
    b"0": string.digits.encode(),
    b".": f"{string.punctuation}\n".encode(),
    b"2": bytes(range(0xC0, 0xE0)),  # first bytes of accented Latin, Greek, Cyrillic, Arabic
    b"3": bytes(range(0xE0, 0x100)),  # first bytes of Chinese, Japanese, Korean, Indic, emoji
}
_CLASS_OF_BYTE: Final = b"".join(
    next((name for name, members in _CLASSES.items() if byte in members), b" ")
    for byte in range(256)
)
_UNSEEN_IMAGE: Final = (1024, 768)
_TEXT_FORMATS: Final = ("text", "txt", "md", "csv", "html", "json")


def _by_area(width: int, height: int) -> float:
    shrink = min(1, 1568 / max(width, height, 1))
    return min(width * height * shrink**2 / 750, 1600)


def _by_512_tiles(width: int, height: int) -> float:
    shrink = min(1, 2048 / max(width, height, 1), 768 / max(min(width, height), 1))
    return 85 + 170 * math.ceil(width * shrink / 512) * math.ceil(height * shrink / 512)


def _by_768_tiles(width: int, height: int) -> float:
    return 258 * math.ceil(width / 768) * math.ceil(height / 768)


class Rates(NamedTuple):
    """One vendor's tokens for each thing in a prompt. docs/providers.md gives the method."""

    text: float
    """For each unit of `text_units`."""
    schema: float
    """The same, in a tool definition or an output schema."""
    message: int
    call: int
    """Around a tool call or its result."""
    tool_prompt: int
    """Hidden instructions that come with tools, where the price table has no figure."""
    page: int
    image: Callable[[int, int], float]


RATES: Final = {
    "anthropic": Rates(1.08, 1.08, 3, 30, 496, 1600, _by_area),
    "openai": Rates(1.01, 0.53, 4, 0, 0, 800, _by_512_tiles),
    "google": Rates(1.0, 0.6, 1, 4, 0, 258, _by_768_tiles),
    "other": Rates(1.0, 0.82, 3, 7, 224, 800, _by_area),
}


def text_units(text: bytes) -> float:
    """About the tokens of OpenAI's o200k tokenizer, from counts of each kind of character."""
    count = text.translate(_CLASS_OF_BYTE).count
    units = 0.15 * count(b"a") + 0.48 * count(b" a") + 0.68 * count(b".") + 0.35 * count(b"0")
    return units if text.isascii() else units + 0.35 * count(b"2") + 0.87 * count(b"3")


@dataclass(frozen=True)
class Estimator:
    rates: Rates
    ratio: float = 1.0
    """For a model whose tokenizer differs from the rest of its vendor's."""
    count_tokens: CountTokens | None = None

    def tokens(self, part: Part) -> int:
        if part.kind in ("settings", "hidden"):
            return part.hidden_tokens
        rate = self.rates.schema if part.kind in ("tool", "schema") else self.rates.text
        tokens = self._of_text(part.content if part.visible is None else part.visible, rate)
        tokens += part.hidden_tokens + part.opens_message * self.rates.message
        if part.kind in ("tool_call", "tool_result") and not part.offset:
            tokens += self.rates.call
        for media in part.media:
            tokens += self._of_media(media)
        return min(math.ceil(tokens), 2**30)

    def _of_text(self, content: Any, rate: float) -> float:
        text = content.encode() if isinstance(content, str) else msgspec.json.encode(content)
        if self.count_tokens:
            return self.count_tokens(text.decode())
        return text_units(text) * rate * self.ratio

    def _of_media(self, media: Media) -> float:
        data = media.decoded()
        if media.is_image:
            return self.rates.image(*(pixel_size(data) or _UNSEEN_IMAGE))
        if data and any(name in media.type for name in _TEXT_FORMATS):
            return self._of_text(data.decode(errors="replace"), self.rates.text)
        return self.rates.page * page_count(data)

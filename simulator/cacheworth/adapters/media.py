"""The size of images and documents, read from their own bytes."""

import binascii
import re
import struct
import zlib
from contextlib import suppress
from typing import Any, Final, NamedTuple

_MAX_INFLATED_BYTES: Final = 2**24
_JPEG_FRAMES: Final = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PAGE: Final = re.compile(rb"/Type\s*/Page\b")
_OBJECT_STREAM: Final = re.compile(rb"/ObjStm.{0,300}?stream\r?\n", re.DOTALL)


class Media(NamedTuple):
    type: str
    """A media type, or just its family or format: `image`, `pdf`, `txt`."""
    data: Any = None
    """Base64 or a data URL; anything else is a file that the request only points to."""

    @property
    def is_image(self) -> bool:
        return self.type.startswith("image")

    def decoded(self) -> bytes:
        if isinstance(self.data, str) and "://" not in self.data[:12]:
            # Google's SDK writes the URL-safe alphabet.
            encoded = self.data.rpartition(",")[2].replace("-", "+").replace("_", "/")
            with suppress(ValueError):
                return binascii.a2b_base64(encoded + "==")
        return b""


def pixel_size(image: bytes) -> tuple[int, int] | None:
    """The width and height of a PNG, GIF, WebP or JPEG."""
    with suppress(struct.error):
        if image.startswith(b"\x89PNG"):
            return struct.unpack_from(">II", image, 16)
        if image.startswith(b"GIF8"):
            return struct.unpack_from("<HH", image, 6)
        if image[8:12] == b"WEBP":
            return _webp_size(image)
        if image.startswith(b"\xff\xd8"):
            return _jpeg_size(image)
    return None


def _webp_size(image: bytes) -> tuple[int, int]:
    if image[12:16] == b"VP8X":
        return int.from_bytes(image[24:27], "little") + 1, int.from_bytes(
            image[27:30], "little"
        ) + 1
    if image[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", image, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    width, height = struct.unpack_from("<HH", image, 26)
    return width & 0x3FFF, height & 0x3FFF


def _jpeg_size(image: bytes) -> tuple[int, int]:
    start = 2
    while True:
        marker, length, height, width = struct.unpack_from(">xBHxHH", image, start)
        if marker in _JPEG_FRAMES:
            return width, height
        start += 2 + length


def page_count(pdf: bytes) -> int:
    """At least 1. Newer files keep their page objects in compressed streams."""
    pages, budget = len(_PAGE.findall(pdf)), _MAX_INFLATED_BYTES
    for stream in _OBJECT_STREAM.finditer(pdf):
        with suppress(zlib.error):
            objects = zlib.decompressobj().decompress(
                pdf[stream.end() : stream.end() + 2**18], budget
            )
            pages, budget = pages + len(_PAGE.findall(objects)), budget - len(objects)
        if budget <= 0:
            break
    return max(pages, 1)

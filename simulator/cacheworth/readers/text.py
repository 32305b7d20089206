"""A file's bytes as lines of JSON or as one JSON document."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar, cast

import msgspec

from cacheworth.model.errors import InputError
from cacheworth.readers.limits import (
    MAX_DOCUMENT_BYTES,
    MAX_GZIP_RATIO,
    MAX_LINE_BYTES,
    LimitError,
)

T = TypeVar("T")

GZIP_MAGIC = b"\x1f\x8b"
ANY = msgspec.json.Decoder()
BUFFER_BYTES = 2**16
_NEXT_VALUE = re.compile(r"[^\s,]")
_LENIENT = json.JSONDecoder(parse_constant=lambda _: None)


class Text(NamedTuple):
    """An open file, unzipped and in UTF-8."""

    stream: "io.BufferedReader[Any]"
    head: bytes
    """Its first few kilobytes."""
    inflater: "_Inflater | None"

    @property
    def cut_short(self) -> bool:
        """Whether the compressed data broke off before its end."""
        return self.inflater is not None and self.inflater.broken

    def lines(self) -> Iterator[bytes]:
        """Lines with their endings. One past the limit comes cut, a byte longer than that."""
        return iter(partial(self.stream.readline, MAX_LINE_BYTES + 1), b"")

    def rest(self) -> bytes:
        data = self.stream.read(MAX_DOCUMENT_BYTES + 1)
        if len(data) > MAX_DOCUMENT_BYTES:
            raise LimitError(
                f"a JSON document larger than the limit of {MAX_DOCUMENT_BYTES >> 20} MiB; "
                "write one record a line"
            )
        return data


def as_text(file: "io.BufferedReader[Any]", start: int = 0, stop: int | None = None) -> Text:
    """A file's text, or the bytes from `start` to `stop` of a plain one."""
    stream, inflater = file, None
    if stop is not None:
        file.seek(start)
        stream = io.BufferedReader(_Slice(file, stop - start), BUFFER_BYTES)
    head = stream.peek()
    if head.startswith(GZIP_MAGIC):
        inflater = _Inflater(stream)
        stream = io.BufferedReader(inflater, BUFFER_BYTES)
        head = stream.peek()
    encoding = json.detect_encoding(head)
    if encoding == "utf-8-sig":
        head = head.removeprefix(stream.read(len(codecs.BOM_UTF8)))
    elif encoding in {"utf-16", "utf-32"}:
        recoded = Text(stream, head, inflater).rest().decode(encoding, "replace").encode()
        stream, head = io.BufferedReader(cast(Any, io.BytesIO(recoded))), recoded[:BUFFER_BYTES]
    return Text(stream, head, inflater)


def is_document(head: bytes) -> bool:
    """Whether text opens an array, or an object that goes on past its first line."""
    first, _, rest = head.lstrip().partition(b"\n")
    if first.startswith(b"["):
        return (first[1:].lstrip() or rest.lstrip()).startswith((b"{", b"[", b"]"))
    first = first.rstrip()
    continues = first.endswith((b"{", b",")) and rest.lstrip().startswith(b'"')
    return first.startswith(b"{") and (continues or first.endswith(b"["))


def decode(data: bytes, decoder: "msgspec.json.Decoder[T]") -> T:
    """Decode JSON, also what JavaScript and Python write beyond the standard: half a surrogate
    pair, NaN. Raises `InputError` with a cause that quotes nothing of the data."""
    try:
        try:
            return decoder.decode(data)
        except msgspec.ValidationError:
            raise
        except ValueError:
            value = _LENIENT.decode(data.decode(errors="replace").lstrip("\ufeff"))
            return decoder.decode(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    except ValueError:
        raise InputError("not valid JSON (cut short or corrupted)") from None
    except RecursionError:
        raise InputError("nested deeper than the limit of about 1,000 levels") from None


def split_document(data: bytes) -> Iterator[tuple[int, bytes]]:
    """The elements of a JSON array, or a run of indented values, each with its first line.
    Whatever follows a fault comes as one last piece."""
    text = data.decode(errors="replace")
    position = counted = depth = 0
    line = 1
    while found := _NEXT_VALUE.search(text, position):
        position = found.start()
        if found[0] == ("]" if depth else "["):
            position, depth = position + 1, 1 - depth
            continue
        line, counted = line + text.count("\n", counted, position), position
        try:
            position = _LENIENT.raw_decode(text, position)[1]
        except (ValueError, RecursionError):
            yield line, text[counted:].encode()
            return
        yield line, text[counted:position].encode()
    if depth:
        yield text.count("\n") + 1, b"["


class _Slice(io.RawIOBase):
    def __init__(self, file: "io.BufferedReader[Any]", size: int) -> None:
        self._file, self._left = file, size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count


class _Inflater(io.RawIOBase):
    """Gzip data that ends quietly where it is broken, and refuses to expand without bound."""

    def __init__(self, file: "io.BufferedReader[Any]") -> None:
        self._file, self._gzip = file, gzip.GzipFile(fileobj=file)
        self._expanded = 0
        self.broken = False

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            data = b"" if self.broken else self._gzip.read1(len(buffer))
        except (EOFError, zlib.error, gzip.BadGzipFile):
            self.broken, data = True, b""
        self._expanded += len(data)
        if self._expanded > MAX_DOCUMENT_BYTES and self._file.seekable():  # noqa: SIM102
            if self._expanded > MAX_GZIP_RATIO * self._file.tell():
                raise LimitError(f"expands past the limit of {MAX_GZIP_RATIO} times its size")
        buffer[: len(data)] = data
        return len(data)

"""A file's bytes as lines of JSON or as one JSON document."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TypeVar, cast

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
_BUFFER_BYTES = 2**17
_BETWEEN_VALUES = re.compile(r"[\s,]*")


class Text:
    """An open file, unzipped and in UTF-8."""

    def __init__(self, stream: io.BufferedReader, inflater: "_Inflater | None") -> None:
        self.stream = stream
        self._inflater = inflater

    @property
    def cut_short(self) -> bool:
        """Whether the compressed data broke off before its end."""
        return self._inflater is not None and self._inflater.broken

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


@contextmanager
def open_text(path: str, start: int = 0, stop: int | None = None) -> Iterator[Text]:
    """Open a file, or the bytes from `start` to `stop` of a plain one."""
    with ExitStack() as stack:
        stream = cast(io.BufferedReader, stack.enter_context(Path(path).open("rb", _BUFFER_BYTES)))
        inflater = None
        if stop is not None:
            stream.seek(start)
            stream = io.BufferedReader(_Slice(stream, stop - start), _BUFFER_BYTES)
        elif stream.peek(2).startswith(GZIP_MAGIC):
            inflater = _Inflater(stream)
            stream = io.BufferedReader(inflater, _BUFFER_BYTES)
        encoding = json.detect_encoding(stream.peek(4)[:4])
        if encoding == "utf-8-sig":
            stream.read(len(codecs.BOM_UTF8))
        elif encoding in {"utf-16", "utf-32"}:
            recoded = Text(stream, inflater).rest().decode(encoding, "replace").encode()
            stream = io.BufferedReader(cast(Any, io.BytesIO(recoded)))
        yield Text(stream, inflater)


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
    end = len(text.rstrip())
    position, line, counted = end - len(text[:end].lstrip()), 1, 0
    while (position := _BETWEEN_VALUES.match(text, position).end()) < end:  # type: ignore[union-attr]
        if text[position] in "[]" and not text.startswith("[[", position):
            position += 1
            continue
        line, counted = line + text.count("\n", counted, position), position
        try:
            position = _LENIENT.raw_decode(text, position)[1]
        except (ValueError, RecursionError):
            position = end
        yield line, text[counted:position].encode()
    if text.lstrip().startswith("[") and text[end - 1] != "]" and position > counted:
        yield text.count("\n") + 1, b"["


_LENIENT = json.JSONDecoder(parse_constant=lambda _: None)


class _Slice(io.RawIOBase):
    def __init__(self, file: BinaryIO, size: int) -> None:
        self._file, self._left = cast(io.BufferedReader, file), size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        count = self._file.readinto(memoryview(buffer)[: self._left])
        self._left -= count
        return count


class _Inflater(io.RawIOBase):
    """Gzip data that ends quietly where it is broken, and refuses to expand without bound."""

    def __init__(self, file: io.BufferedReader) -> None:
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

"""Recognise each record of a file and hand it to its reader."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import msgspec

from cacheworth.model.errors import InputError
from cacheworth.model.notes import Skipped
from cacheworth.readers.formats import READERS
from cacheworth.readers.formats.flat_records import TableRows
from cacheworth.readers.limits import MAX_LINE_BYTES, MAX_UNUSABLE_LINES, LimitError
from cacheworth.readers.log import FAULTS, Findings, Log, Reader, decoder_for, describe
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.sources import Source
from cacheworth.readers.tables import is_usage_record
from cacheworth.readers.text import (
    ANY,
    BUFFER_BYTES,
    Text,
    as_text,
    decode,
    is_document,
    split_document,
)

_RECORDS_TO_RECOGNISE = 1000
_UNKNOWN_RECORD = "not a record of any known format"
_ENVELOPES = ("data", "requests", "responses", "results", "records", "rounds", "logs", "items")
_JSON_LINES = re.compile(rb"\s*+(?:[^\n]*+\n\s*+){0,4}?(?:\{|data: ?\{)")
_NO_RECORD = (b"event:", b"data: [DONE]", b"id:", b":", b"#", b"//", b"```")
"""How an event stream's framing and people's comments begin."""


class Piece(NamedTuple):
    """A file, or the bytes from `start` to `stop` of one whose format is known."""

    source: Source
    start: int = 0
    stop: int | None = None
    format: str | None = None


def scan(pieces: Sequence[Piece], options: ReadOptions) -> Findings:
    findings = Findings()
    for piece in pieces:
        FileScan(Log(piece.source, options, findings), piece.format).run(piece)
    findings.flush()
    return findings


class FileScan:
    def __init__(self, log: Log, format: str | None = None) -> None:
        self.log = log
        self.readers: dict[type[Reader[Any]], Reader[Any]] = {}
        self.current: Reader[Any] | None = None
        self._unplaced: list[tuple[int, str, bool]] = []
        """Lines before the first recognised one: number, fault, and whether it hints at a log."""
        self._blank_run = self._last_blank = 0
        self.is_document = False
        if format is not None:
            self._switch(READERS[format])

    def run(self, piece: Piece) -> None:
        log = self.log
        try:
            with io.BufferedReader(io.FileIO(piece.source.path), BUFFER_BYTES) as file:
                text = as_text(file, piece.start, piece.stop)
                self._read(self._records(text, is_part=piece.start > 0))
                if text.cut_short:
                    self._fault("the compressed data is cut short or corrupted", broken=True)
        except (OSError, LimitError) as error:
            cause = str(error.strerror if isinstance(error, OSError) else error)
            if log.source.named or self.current is not None:
                raise InputError(f"{log.name}: {cause}") from None
            log.findings.skipped.append(Skipped(log.name, None, cause))
            return
        log.findings.last_line = log.line
        for reader in self.readers.values():
            reader.finish()
        if self.current is None:
            faults = (Skipped(log.name, n, why) for n, why, broken in self._unplaced if broken)
            log.findings.unrecognised.append((log.source, next(faults, None)))

    def _records(self, text: Text, *, is_part: bool) -> Iterator[tuple[int, bytes]]:
        if not is_part and is_document(text.head):
            self.is_document = True
            return split_document(text.rest())
        if self.current is not None or _JSON_LINES.match(text.head) or text.head.isspace():
            return enumerate(text.lines(), 1)
        return iter(())

    def _read(self, records: Iterator[tuple[int, bytes]]) -> None:
        """Lines go straight to the current reader; any that it does not own are looked at."""
        log = self.log
        while self.current is None:
            log.line, data = next(records, (log.line, None))
            if data is None or len(self._unplaced) > _RECORDS_TO_RECOGNISE:
                return
            self._examine(data)
        reader = self.current
        decode_record = decoder_for(reader.record_type).decode
        for log.line, data in records:
            try:
                record = decode_record(data)
            except (ValueError, RecursionError):
                record = None
            if record is None or not reader.owns(record):
                self._examine(data)
                reader = self.current
                decode_record = decoder_for(reader.record_type).decode
                continue
            try:
                reader.take(record)
            except FAULTS as error:
                self._fault(describe(error))

    def _examine(self, data: bytes) -> None:
        if len(data) > MAX_LINE_BYTES and not self.is_document:
            limit = f"{MAX_LINE_BYTES >> 20} MiB"
            raise LimitError(f"line {self.log.line} is longer than the limit of {limit}")
        if data.isspace() or data.startswith(_NO_RECORD):
            self._count_blank()
            return
        data = data.removeprefix(b"data:").rstrip(b", \r\n")
        try:
            value = decode(data, ANY)
        except InputError as error:
            self._fault(str(error), broken=b"oken" in data or ".jsonl" in self.log.name)
        else:
            self._place(value, data)

    def _place(self, value: Any, data: bytes, depth: int = 0) -> None:
        """Give a value to the reader that recognises it, else look inside it."""
        reader_type = self._recognise(value)
        if reader_type is None and depth < 3 and (inner := _contents(value)) is not None:
            for element in inner:
                self._place(element, msgspec.json.encode(element), depth + 1)
            return
        reader = self.current if reader_type is None else self._switch(reader_type)
        if reader is None:
            self._fault(_UNKNOWN_RECORD)
            return
        try:
            record = decode(data, decoder_for(reader.record_type))
        except InputError as error:
            self._fault(str(error))
            return
        if reader_type is not None or reader.owns(record):
            with self.log.skipping_faults():
                reader.take(record)
        elif not reader.has_other_records:
            self._fault(_UNKNOWN_RECORD)

    def _recognise(self, value: Any) -> type[Reader[Any]] | None:
        if not isinstance(value, dict):
            return None
        forced = self.log.options.format
        in_agent_log = self.current is not None and self.current.has_other_records
        for reader_type in [READERS[forced]] if forced else READERS.values():
            if reader_type.is_last_resort and in_agent_log and "type" in value:
                continue
            try:
                if reader_type.recognises(value):
                    return reader_type
            except FAULTS:
                continue
        mapped = self.log.options.columns and forced in {None, TableRows.name}
        return TableRows if mapped and is_usage_record(value, self.log.options.columns) else None

    def _switch(self, reader_type: type[Reader[Any]]) -> Reader[Any]:
        if reader_type not in self.readers:
            self.readers[reader_type] = reader_type(self.log)
        self.current = self.readers[reader_type]
        for line, reason, _ in self._unplaced:
            if reason != _UNKNOWN_RECORD or not reader_type.has_other_records:
                self.log.skip(reason, line)
        self._unplaced = []
        return self.current

    def _fault(self, reason: str, *, broken: bool = False) -> None:
        if self.current is None:
            self._unplaced.append((self.log.line, reason, broken))
        else:
            self.log.skip(reason, self.log.line)

    def _count_blank(self) -> None:
        self._blank_run = self._blank_run + 1 if self._last_blank == self.log.line - 1 else 1
        self._last_blank = self.log.line
        if self._blank_run > MAX_UNUSABLE_LINES:
            raise LimitError(f"more than the limit of {MAX_UNUSABLE_LINES:,} blank lines in a row")


def _contents(value: Any) -> Iterable[Any] | None:
    """The records inside a list, or inside an object that only wraps them."""
    if isinstance(value, dict):
        value = next((value[key] for key in _ENVELOPES if _holds_records(value.get(key))), None)
    if not _holds_records(value):
        return None
    return [value] if isinstance(value, dict) else list(value)


def _holds_records(value: Any) -> bool:
    first = value[0] if isinstance(value, list) and value else value
    return isinstance(first, dict)

"""What a reader is, and where it puts what it finds."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import msgspec

from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption, Skipped
from cacheworth.readers.batch import Batch
from cacheworth.readers.limits import MAX_UNUSABLE_LINES, LimitError
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.rounds import Round
from cacheworth.readers.sources import Source
from cacheworth.readers.usage_objects import read_usage_objects

T = TypeVar("T")
Json = Mapping[str, Any]

BATCH_ROUNDS = 4096

FAULTS = (ValueError, TypeError, AttributeError, LookupError, OverflowError, RecursionError)
"""`InputError`, and what code raises when it walks JSON of an unexpected shape."""


class FlatRecords(NamedTuple):
    """JSON records that are rows of a usage table."""

    source: Source
    lines: list[int]
    records: list[Json]


@dataclass
class Findings:
    """What some files held."""

    batches: list[Batch] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    assumptions: dict[Assumption, None] = field(default_factory=dict)
    tables: list[FlatRecords] = field(default_factory=list)
    unrecognised: list[tuple[Source, Skipped | None]] = field(default_factory=list)
    """Files of no JSON format, each with the damage that may have hidden its format."""
    last_line: int = 0
    pending: list[Round] = field(default_factory=list)

    def flush(self) -> None:
        rounds, self.pending = read_usage_objects(self.pending, self.skipped), []
        if rounds:
            self.batches.append(Batch.of(rounds))


class Log:
    """The file being read."""

    def __init__(self, source: Source, options: ReadOptions, findings: Findings) -> None:
        self.source = source
        self.name = source.name
        self.options = options
        self.findings = findings
        self.line = 0
        self._damaged = 0

    def add(self, round: Round) -> None:
        """Add a finished round. Unless it says otherwise, it comes from the current line."""
        round.source_file = self.name
        round.source_line = round.source_line or self.line
        self.findings.pending.append(round)
        if len(self.findings.pending) >= BATCH_ROUNDS:
            self.findings.flush()

    def add_batch(self, batch: Batch) -> None:
        self.findings.flush()
        self.findings.batches.append(batch)

    def skip(self, reason: str, line: int | None) -> None:
        self.findings.skipped.append(Skipped(self.name, line, reason))
        self._damaged += 1
        if self._damaged > MAX_UNUSABLE_LINES:
            raise LimitError(f"more than the limit of {MAX_UNUSABLE_LINES:,} damaged lines")

    @contextmanager
    def skipping_faults(self, line: int | None = None, place: str = "") -> Iterator[None]:
        """Skip one part of a record if it is faulty, and go on with the others."""
        try:
            yield
        except FAULTS as error:
            self.skip(place + describe(error), line or self.line)

    def assume(self, assumption: Assumption) -> None:
        self.findings.assumptions[assumption] = None


class Reader(ABC, Generic[T]):
    """One log format. An instance is given the records of one file, in order."""

    name: ClassVar[str]
    record_type: ClassVar[Any]
    """What a record is decoded to. One that does not fit is skipped as damaged."""
    has_other_records: ClassVar[bool] = False
    """Whether records that no format knows are ordinary here, and no sign of damage."""
    is_last_resort: ClassVar[bool] = False
    """Whether it knows a record by counts alone, which an agent's summaries also have."""
    fresh_start: ClassVar[bytes | None] = None
    """A pattern for lines that need nothing before them, where a big file may be divided."""

    def __init__(self, log: Log) -> None:
        self.log = log

    @staticmethod
    @abstractmethod
    def recognises(record: Json) -> bool:
        """Whether a JSON object is of this format."""

    def owns(self, record: T) -> bool:
        """Whether a record that fits `record_type` is surely this format's. A format that comes
        in bulk says so, and its lines are then decoded once only."""
        return False

    @abstractmethod
    def take(self, record: T) -> None:
        """Read a record. Raising `InputError` skips it as damaged."""

    def finish(self) -> None:
        """Add whatever was held back until the end of the file."""


def describe(fault: Exception) -> str:
    """Why a record is skipped. Only our own messages are sure to quote no prompt."""
    if isinstance(fault, LimitError):
        raise fault
    return (
        str(fault) if isinstance(fault, InputError) else "a field has an unexpected type or value"
    )


@cache
def decoder_for(record_type: Any) -> "msgspec.json.Decoder[Any]":
    # Not strict, since exporters write numbers as text and counts as 12.0.
    return msgspec.json.Decoder(record_type, strict=False)

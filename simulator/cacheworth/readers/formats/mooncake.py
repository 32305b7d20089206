"""Mooncake's traces: lengths, milliseconds from the start, and a hash for each block."""

from operator import attrgetter
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from cacheworth.model.arrays import Bools, Ints
from cacheworth.readers.batch import Batch, Labels, counts_of
from cacheworth.readers.hashes import Hashes
from cacheworth.readers.limits import Count
from cacheworth.readers.log import BATCH_ROUNDS, Json, Log, Reader
from cacheworth.readers.times import ORIGIN, RELATIVE_TIMES

_BLOCK_SIZES = (512, 256, 128, 64, 32, 16, 1024, 2048)
"""Mooncake's own, then those of other traces in its format."""
_EPOCH_MILLISECONDS = 1e12


class Request(Struct, gc=False):
    input_length: Count
    hash_ids: list[int]
    output_length: Count | None = None
    timestamp: Annotated[float, Meta(ge=0, le=7e12)] | None = None
    model: str | None = None


class Mooncake(Reader[Request]):
    name = "mooncake"
    record_type = Request
    fresh_start = rb"\{"

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._requests: list[Request] = []
        self._lines: list[int] = []
        self._block_size = 0

    @staticmethod
    def recognises(record: Json) -> bool:
        return "hash_ids" in record and "input_length" in record

    def owns(self, record: Request) -> bool:
        return True

    def take(self, record: Request) -> None:
        self._requests.append(record)
        self._lines.append(self.log.line)
        if len(self._lines) == BATCH_ROUNDS:
            self.finish()

    def finish(self) -> None:
        requests, lines = self._requests, np.array(self._lines, np.int64)
        self._requests, self._lines = [], []
        tokens = counts_of([request.input_length for request in requests])
        lengths = counts_of([len(request.hash_ids) for request in requests])
        size = self._block_size = self._block_size or max(
            _BLOCK_SIZES, key=lambda size: int(_covers(lengths, tokens, size).sum())
        )
        sound = _covers(lengths, tokens, size)
        for line in lines[~sound].tolist():
            self.log.skip(f"hash_ids do not match input_length in blocks of {size} tokens", line)
        if sound.any():
            kept = requests if sound.all() else [requests[row] for row in np.flatnonzero(sound)]
            self._add(kept, tokens[sound], lines[sound])

    def _add(self, requests: list[Request], tokens: Ints, lines: Ints) -> None:
        def column(name: str) -> list[Any]:
            return list(map(attrgetter(name), requests))

        milliseconds = np.array(column("timestamp"), np.float64)
        relative = milliseconds < _EPOCH_MILLISECONDS
        if relative.any():
            self.log.assume(RELATIVE_TIMES)
        columns = {
            "timestamp": milliseconds / 1000 + relative * ORIGIN,
            "model": Labels.of(column("model")),
            "source_file": Labels.same(self.log.name, len(lines)),
            "source_line": lines,
            "input_tokens": tokens,
            "output_tokens": counts_of(column("output_length")),
        }
        prompts = Hashes.of(column("hash_ids"), tokens, self._block_size, self.log.name)
        self.log.add_batch(Batch(len(lines), columns, prompts))


def _covers(lengths: Ints, tokens: Ints, size: int) -> Bools:
    """Whether there is a hash for each whole block, and at most one more."""
    return (lengths >= tokens // size) & (lengths <= -(-tokens // size))

"""Prompts from the block hashes of workload traces."""

import hashlib
from array import array
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cacheworth.model.arrays import Ints
from cacheworth.model.prompts import Flag, Level


def digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


class Hashes(NamedTuple):
    """The prompts of some rounds, in under half the room that their blocks take."""

    ids: Ints
    lengths: Ints
    tokens: Ints
    block_size: int
    namespace: int

    @classmethod
    def of(cls, hashes: Sequence[list[int]], tokens: Ints, block_size: int, namespace: str) -> Self:
        """Prompts of `tokens` each, from hashes of their whole blocks and perhaps of the rest.
        Equal hashes match only within one `namespace`."""
        lengths = np.fromiter(map(len, hashes), np.int64, len(hashes))
        ids = _joined(hashes)
        if (unhashed := tokens > lengths * block_size).any():
            ids = np.insert(ids, np.cumsum(lengths)[unhashed], -1)
        return cls(ids, lengths + unhashed, tokens, block_size, digest(namespace))

    def write(self, blocks: NDArray[np.void]) -> None:
        """Fill an array of `BLOCK`, one for each of `ids`."""
        blocks["digest"], blocks["tokens"] = self.ids ^ self.namespace, self.block_size
        # A lookback counts content blocks, which hashes do not show, so these take no step of it.
        blocks["mark"], blocks["level"], blocks["flags"] = 0, Level.CONVERSATION, Flag.MARKABLE
        rest = self.tokens % self.block_size
        last = np.cumsum(self.lengths)[rest > 0] - 1
        blocks["tokens"][last], blocks["flags"][last] = rest[rest > 0], Flag.PARTIAL


def _joined(hashes: Sequence[list[int]]) -> Ints:
    ids = array("q")
    for row in hashes:
        try:
            ids.fromlist(row)
        except OverflowError:
            ids.fromlist([(each + 2**63) % 2**64 - 2**63 for each in row])
    return np.frombuffer(ids, np.int64)

"""What prompts are made of, without their text."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import Final, Self

import numpy as np
from numpy.typing import NDArray

from cacheworth.model.arrays import Ints


class Level(IntEnum):
    """The parts of a prompt. Providers differ in whether tools or system comes first."""

    TOOLS = 0
    SYSTEM = 1
    CONVERSATION = 2


class Flag(IntFlag):
    STEP = 1
    """Takes a lookback position of its own."""
    MARKABLE = 2
    """A mark may sit here."""
    LOOKS_BACK = 4
    """This block's mark also finds entries at earlier positions."""
    SETTINGS = 8
    """No tokens: stands for request settings whose change loses everything after it."""
    ESTIMATED = 16
    """The token count is an estimate, to be scaled to the reported total."""
    PARTIAL = 32
    """An unfinished last block of a hash trace, which a longer prompt never repeats."""


PLAIN: Final = Flag.STEP | Flag.MARKABLE
"""The flags of an ordinary block."""

LOOKUP_ONLY: Final = -1
"""A `mark` that reads and writes nothing."""

BLOCK: Final = np.dtype(
    [("digest", "<i8"), ("tokens", "<i4"), ("mark", "<i4"), ("level", "i1"), ("flags", "u1")]
)
"""`digest` identifies the block's own content. `mark` is the TTL in seconds that the recorded
request put on it (a provider's automatic breakpoint included), 0 for none, or `LOOKUP_ONLY`."""


@dataclass(frozen=True)
class Prompts:
    """The blocks of every round, in the provider's order. A usage-only round has none."""

    offsets: Ints
    """Round `r` owns `blocks[offsets[r]:offsets[r + 1]]`."""
    blocks: NDArray[np.void]

    @classmethod
    def empty(cls, rounds: int) -> Self:
        return cls(np.zeros(rounds + 1, np.int64), np.empty(0, BLOCK))

    @classmethod
    def from_lengths(cls, lengths: Ints | Sequence[int], blocks: NDArray[np.void]) -> Self:
        return cls(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), blocks)

    @classmethod
    def concat(cls, parts: Sequence["Prompts"]) -> Self:
        lengths = np.concatenate([part.lengths for part in parts])
        return cls.from_lengths(lengths, np.concatenate([part.blocks for part in parts]))

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    def of(self, row: int) -> NDArray[np.void]:
        return self.blocks[self.offsets[row] : self.offsets[row + 1]]

    def take(self, rows: Ints) -> Self:
        lengths = self.lengths[rows]
        shift = self.offsets[rows] - (np.cumsum(lengths) - lengths)
        picked = np.repeat(shift, lengths) + np.arange(lengths.sum())
        return self.from_lengths(lengths, self.blocks.take(picked))

    def sum(self, per_block: NDArray[np.generic]) -> Ints:
        """Each round's total of a value given for every block."""
        running = np.concatenate([[0], np.cumsum(per_block, dtype=np.int64)])
        return np.diff(running[self.offsets])

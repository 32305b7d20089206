"""The sizes of one conversation's rounds, which all conversations of a workload share."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cacheworth.model.arrays import Bools, Ints


@dataclass(frozen=True)
class Script:
    """One entry for each round. A round adds one block: the last reply and the new message."""

    added: Ints
    output: Ints
    compacted: Bools
    """This round's block is a summary that replaces the history."""
    summarises: Bools
    """This round only asks for that summary."""

    @classmethod
    def of(cls, messages: Ints, output_tokens: int) -> Self:
        added = messages.copy()
        added[1:] += output_tokens
        never = np.zeros(len(added), np.bool_)
        return cls(added, np.full(len(added), output_tokens), never, never)

    def compacting(self, room: int, summary_tokens: int) -> Self:
        """Whenever the history outgrows `room`, ask for a summary and go on from that."""
        total = np.cumsum(self.added)
        next_full = np.searchsorted(total, total - summary_tokens + room, side="right")
        repeats = np.ones(len(total), np.int64)
        full = np.searchsorted(total, room, side="right")
        while full < len(total):
            repeats[full] = 2
            full = next_full[full]
        compacted = np.zeros(repeats.sum(), np.bool_)
        compacted[np.cumsum(repeats)[repeats == 2] - 1] = True
        summarises = np.roll(compacted, -1)
        added = np.where(compacted, summary_tokens, self.added.repeat(repeats))
        output = np.where(summarises, summary_tokens, self.output.repeat(repeats))
        return type(self)(added, output, compacted, summarises)

    def __len__(self) -> int:
        return len(self.added)

    @property
    def history_from(self) -> Ints:
        """For each round, the earliest round whose block it still carries."""
        return np.maximum.accumulate(np.where(self.compacted, np.arange(len(self)), 0))

    @property
    def history_tokens(self) -> Ints:
        total = np.cumsum(self.added)
        return total - (total - self.added)[self.history_from]

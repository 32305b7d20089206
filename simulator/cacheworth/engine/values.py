"""What the replay loops take and give. Rounds are in time order; token counts fit 32 bits."""

from typing import Final, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cacheworth.model.arrays import Bools, Floats, Ints

Int32s = NDArray[np.int32]

NO_NODE: Final = -1
NO_LIMIT: Final = 2**31 - 1


class Tree(NamedTuple):
    """Every prefix that was sent, one node each. Isolated caches have separate roots."""

    parent: Int32s
    tokens: Int32s
    """Of the whole prefix."""
    position: Int32s
    creator: Int32s
    """The first round that sent it."""
    forks: Bools
    """Rounds may leave this node in more than one way."""


class Rounds(NamedTuple):
    start: Floats
    ready: Floats
    """When what the round writes becomes readable."""
    leaf: Int32s
    tokens: Int32s
    # What a log of counts says of a prefix in place of its content.
    cap: Int32s
    """The most that the round has in common with its conversation so far."""
    bonus: Int32s
    """Tokens that an unlogged call added to the conversation's entry."""
    shared_node: Int32s
    """The prefix common to conversations, of which the round can read `shared_tokens`."""
    shared_tokens: Int32s
    outside: Int32s
    """Tokens that an entry from outside the trace supplies."""
    grace: NDArray[np.float32]
    """Seconds by which the round finds an entry past its TTL."""

    @classmethod
    def plain(cls, start: Floats, ready: Floats, leaf: Int32s, tokens: Int32s) -> Self:
        """Rounds whose prefixes are fully known."""
        size = len(start)
        return cls(
            start,
            ready,
            leaf,
            tokens,
            cap=np.full(size, NO_LIMIT, np.int32),
            bonus=np.zeros(size, np.int32),
            shared_node=np.full(size, NO_NODE, np.int32),
            shared_tokens=np.zeros(size, np.int32),
            outside=np.zeros(size, np.int32),
            grace=np.zeros(size, np.float32),
        )


class Marks(NamedTuple):
    """Breakpoints, sorted by round."""

    round: Int32s
    node: Int32s
    tokens: Int32s
    ttl: Int32s
    """Seconds; 0 for a mark that is only looked up."""
    lookback: Int32s
    """Positions seen, the mark's own included; 0 for its own block alone."""

    @classmethod
    def of(cls, *columns: NDArray[np.integer] | int) -> Self:
        return cls(*(np.array(column, np.int32) for column in np.broadcast_arrays(*columns)))

    @classmethod
    def merge(cls, parts: "list[Marks]") -> "Marks":
        if not parts:
            return cls(*(np.empty(0, np.int32) for _ in cls._fields))
        joined = cls(*map(np.concatenate, zip(*parts, strict=True)))
        return joined.take(np.argsort(joined.round, kind="stable"))

    def take(self, rows: Ints | Bools) -> "Marks":
        return Marks(*(column[rows] for column in self))


class Outcome(NamedTuple):
    read: Int32s
    written: Int32s
    written_long: Int32s
    cacheable: Int32s
    """The prefix that the round asked to have cached; 0 if that is below the minimum."""
    found: Int32s
    """The deepest entry that the round could reach, or `NO_NODE`."""
    found_tokens: Int32s
    idle: NDArray[np.float32]
    """Seconds since a best-effort cache last saw that entry."""
    pending: Int32s
    """A deeper entry that was still being written, or `NO_NODE`."""
    wait: NDArray[np.float32]
    """Seconds until that entry became readable."""

    @classmethod
    def empty(cls, size: int) -> Self:
        def zeros() -> Int32s:
            return np.zeros(size, np.int32)

        return cls(
            read=zeros(),
            written=zeros(),
            written_long=zeros(),
            cacheable=zeros(),
            found=np.full(size, NO_NODE, np.int32),
            found_tokens=zeros(),
            idle=np.zeros(size, np.float32),
            pending=np.full(size, NO_NODE, np.int32),
            wait=np.zeros(size, np.float32),
        )

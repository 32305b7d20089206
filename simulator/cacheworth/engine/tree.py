"""Builds the prefix tree from prompts given as blocks."""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cacheworth.engine.compiled import kernel
from cacheworth.engine.values import NO_NODE, Int32s, Tree
from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.prompts import Flag, Prompts

MAX_SCALE: Final = 3.0
"""A reported total beyond this many times the estimate holds tokens that are not in the body."""

_STEP, _ESTIMATED, _PARTIAL = int(Flag.STEP), int(Flag.ESTIMATED), int(Flag.PARTIAL)
_MIX: Final = np.uint64(0x9E3779B97F4A7C15)
_HALF: Final = np.uint64(32)


class Requests(NamedTuple):
    """Where each round's blocks are, in time order, and what their estimates must add up to."""

    first_block: Ints
    end_block: Ints
    scope: Ints
    """Rounds share nodes only within a scope."""
    total: Ints
    """The reported size of the prompt, or `UNKNOWN`."""
    anchor_block: Ints
    """A block whose prefix is reported to hold `anchor_tokens`, or `UNKNOWN`."""
    anchor_tokens: Ints


class Paths(NamedTuple):
    node_of_block: Int32s
    leaf: Int32s
    seen_tokens: Int32s
    """The longest prefix that an earlier round also sent."""
    extends: Int32s
    """The latest round whose whole prompt this one continues, or `UNKNOWN`."""


class TreeBuilder:
    """Takes a whole trace at once, or one request after another."""

    def __init__(self) -> None:
        self._size = self._rounds = 0
        nodes = np.zeros(0, np.int32)
        self._tree = Tree(nodes, nodes, nodes, nodes, np.zeros(0, np.bool_))
        self._keys = np.zeros(0, np.uint64)
        self._ended = np.zeros(0, np.int32)
        self._slots = np.zeros(0, np.int32)

    @property
    def tree(self) -> Tree:
        return Tree._make(column[: self._size] for column in self._tree)

    def add(self, prompts: Prompts, requests: Requests) -> Paths:
        self._reserve(self._size + len(prompts.blocks))
        count = len(requests.scope)
        paths = Paths(
            np.full(len(prompts.blocks), NO_NODE, np.int32),
            np.full(count, NO_NODE, np.int32),
            np.zeros(count, np.int32),
            np.full(count, UNKNOWN, np.int32),
        )
        self._size = _grow(
            prompts.blocks, requests, self._rounds, self._size,
            self._tree, self._keys, self._ended, self._slots, paths,
        )  # fmt: skip
        self._rounds += count
        return paths

    def _reserve(self, nodes: int) -> None:
        if nodes <= len(self._keys) and len(self._slots):
            return
        room = max(nodes, 2 * len(self._keys), 1)
        self._tree = Tree._make(widened(column, room) for column in self._tree)
        self._keys, self._ended = widened(self._keys, room), widened(self._ended, room)
        self._slots = np.zeros(1 << (room + room // 3).bit_length(), np.int32)
        if self._size:
            _reindex(self._keys[: self._size], self._slots)


def widened(values: NDArray[Any], size: int) -> NDArray[Any]:
    """`values` followed by zeros, which take no memory until they are written."""
    result = np.zeros(size, values.dtype)
    result[: len(values)] = values
    return result


@kernel
def _reindex(keys: NDArray[np.uint64], slots: Int32s) -> None:
    mask = len(slots) - 1
    for node in range(len(keys)):
        slot = np.int64(keys[node] >> _HALF) & mask
        while slots[slot]:
            slot = (slot + 1) & mask
        slots[slot] = node + 1


@kernel
def _grow(
    blocks: NDArray[np.void],
    requests: Requests,
    first_round: int,
    size: int,
    tree: Tree,
    keys: NDArray[np.uint64],
    ended: Int32s,
    slots: Int32s,
    paths: Paths,
) -> int:
    """`slots` is an open-addressed index from a prefix's chained hash to its node, and `ended`
    the latest round to end at each node. Both hold 1 more, so that 0 is none."""
    mask = len(slots) - 1
    for r in range(len(requests.scope)):
        first, end = requests.first_block[r], requests.end_block[r]
        key = np.uint64(requests.scope[r] + 1) * _MIX
        node = NO_NODE
        first_new = end
        for b in range(first, end):
            if node != NO_NODE and ended[node]:
                paths.extends[r] = ended[node] - 1
            key = (key ^ (key >> _HALF) ^ np.uint64(blocks[b]["digest"])) * _MIX + _MIX
            # Blocks that were new together lie side by side, which spares most lookups.
            child = node + 1
            if child >= size or keys[child] != key:
                slot = np.int64(key >> _HALF) & mask
                while slots[slot] and keys[slots[slot] - 1] != key:
                    slot = (slot + 1) & mask
                child = slots[slot] - 1
                if child < 0:
                    child = size
                    size += 1
                    slots[slot], keys[child] = size, key
                    tree.parent[child], tree.creator[child] = node, first_round + r
                    tree.position[child] = blocks[b]["flags"] & _STEP
                    tree.forks[child] = True  # A later request may leave it anywhere.
                    if node != NO_NODE:
                        tree.position[child] += tree.position[node]
                    first_new = min(first_new, b)
            paths.node_of_block[b] = node = child
        if node == NO_NODE:
            continue
        paths.leaf[r] = node
        whole = tree.parent[node] if blocks[end - 1]["flags"] & _PARTIAL else node
        if whole != NO_NODE:
            ended[whole] = first_round + r + 1
        if first_new > first:
            paths.seen_tokens[r] = tree.tokens[paths.node_of_block[first_new - 1]]

        # New blocks share what the reported sizes leave, before and after the anchor.
        so_far = float(paths.seen_tokens[r])
        while first_new < end:
            stop, target = end, requests.total[r]
            if requests.anchor_block[r] >= first_new:
                stop, target = requests.anchor_block[r] + 1, requests.anchor_tokens[r]
            estimate = 0
            for b in range(first_new, stop):
                estimate += blocks[b]["tokens"]
            scale = 1.0
            if target != UNKNOWN and estimate > 0:
                scale = max(target - so_far, 0) / estimate
                estimated = blocks[stop - 1]["flags"] & _ESTIMATED
                if requests.anchor_block[r] < first_new:
                    scale = min(scale, MAX_SCALE if estimated else 1.0)
            for b in range(first_new, stop):
                so_far += blocks[b]["tokens"] * scale
                tree.tokens[paths.node_of_block[b]] = int(so_far + 0.5)
            first_new = stop
    return size

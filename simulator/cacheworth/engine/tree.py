"""Builds the prefix tree from prompts given as blocks."""

from typing import Any, Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cacheworth.engine.compiled import kernel, step
from cacheworth.engine.values import NO_NODE, Int32s, Tree
from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.prompts import Flag, Prompts

MAX_SCALE: Final = 3.0
"""A reported total beyond this many times the estimate holds tokens that are not in the body."""

_STEP, _ESTIMATED, _PARTIAL = int(Flag.STEP), int(Flag.ESTIMATED), int(Flag.PARTIAL)
_MIX: Final = np.uint64(0x9E3779B97F4A7C15)
_HALF: Final = np.uint64(32)
_SLOT: Final = np.dtype([("digest", "i8"), ("above", "i4"), ("node", "i4")])
"""`above` is the parent, or for a root a negative scope; `node` is 1 more, so that 0 is free."""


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
    """Takes a whole trace at once, or one request after another.

    Blocks that were new together become consecutive nodes, so a node's child is usually the next
    one. Only the first new node of each round needs a place in the index.
    """

    def __init__(self) -> None:
        self._size = self._rounds = 0
        nodes = np.zeros(0, np.int32)
        self._tree = Tree(nodes, nodes, nodes, nodes, np.zeros(0, np.bool_))
        self._digests, self._ended = np.zeros(0, np.int64), nodes
        self._index = np.zeros(0, _SLOT)

    @property
    def tree(self) -> Tree:
        return Tree._make(column[: self._size] for column in self._tree)

    def add(self, prompts: Prompts, requests: Requests) -> Paths:
        count = len(requests.scope)
        self._reserve(self._size + len(prompts.blocks), self._rounds + count)
        paths = Paths(
            np.full(len(prompts.blocks), NO_NODE, np.int32),
            np.full(count, NO_NODE, np.int32),
            np.zeros(count, np.int32),
            np.full(count, UNKNOWN, np.int32),
        )
        self._size = _grow(
            prompts.blocks, requests, self._rounds, self._size,
            self._tree, self._digests, self._ended, self._index, paths,
        )  # fmt: skip
        self._rounds += count
        return paths

    def _reserve(self, nodes: int, rounds: int) -> None:
        if nodes > len(self._digests):
            room = max(nodes, 2 * len(self._digests))
            self._tree = Tree._make(widened(column, room) for column in self._tree)
            self._digests, self._ended = widened(self._digests, room), widened(self._ended, room)
        if 2 * rounds >= len(self._index):
            taken = self._index[self._index["node"] > 0]
            self._index = np.zeros(1 << (2 * rounds).bit_length(), _SLOT)
            if len(taken):
                _reindex(taken, self._index)


def widened(values: NDArray[Any], size: int) -> NDArray[Any]:
    """`values` followed by zeros, which take no memory until they are written."""
    result = np.zeros(size, values.dtype)
    result[: len(values)] = values
    return result


@step
def _slot_of(index: NDArray[np.void], above: np.int64, digest: int) -> int:
    """Where the index holds the child of `above` with this digest, or else has room for it."""
    mixed = (np.uint64(above) * _MIX ^ np.uint64(digest)) * _MIX
    slot = int(mixed >> _HALF) & (len(index) - 1)
    while index[slot]["node"] and (
        index[slot]["above"] != above or index[slot]["digest"] != digest
    ):
        slot = (slot + 1) & (len(index) - 1)
    return slot


@kernel
def _reindex(taken: NDArray[np.void], index: NDArray[np.void]) -> None:
    for entry in taken:
        index[_slot_of(index, np.int64(entry["above"]), entry["digest"])] = entry


@kernel
def _grow(
    blocks: NDArray[np.void],
    requests: Requests,
    first_round: int,
    size: int,
    tree: Tree,
    digests: Ints,
    ended: Int32s,
    index: NDArray[np.void],
    paths: Paths,
) -> int:
    """`ended` is 1 more than the latest round to end at each node, or 0."""
    for r in range(len(requests.scope)):
        first, end = requests.first_block[r], requests.end_block[r]
        node, first_new = NO_NODE, end
        for b in range(first, end):
            if node != NO_NODE and ended[node]:
                paths.extends[r] = ended[node] - 1
            child, digest = node + 1, blocks[b]["digest"]
            if (
                node == NO_NODE
                or child == size
                or tree.parent[child] != node
                or digests[child] != digest
            ):
                above = np.int64(node) if node != NO_NODE else -1 - requests.scope[r]
                entry = index[_slot_of(index, above, digest)]
                if not entry["node"]:
                    entry["above"], entry["digest"], entry["node"] = above, digest, size + 1
                    first_new = b
                    break
                child = entry["node"] - 1
            paths.node_of_block[b] = node = child
        for b in range(first_new, end):
            digests[size], tree.parent[size] = blocks[b]["digest"], node
            tree.position[size] = blocks[b]["flags"] & _STEP
            if node != NO_NODE:
                tree.position[size] += tree.position[node]
            # A later request may leave it anywhere.
            tree.creator[size], tree.forks[size] = first_round + r, True
            paths.node_of_block[b] = node = size
            size += 1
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

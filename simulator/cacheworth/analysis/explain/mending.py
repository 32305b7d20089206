"""A trace's blocks as they would be with one kind of change undone."""

import numpy as np
import pandas as pd

from cacheworth.analysis.explain.edits import BlockChanges
from cacheworth.analysis.explain.pairs import runs
from cacheworth.analysis.explain.texts import Pattern
from cacheworth.model.arrays import Ints
from cacheworth.model.prompts import Flag, Level, Prompts


def mended(changes: BlockChanges, pattern: Pattern, pairs: Ints) -> Prompts:
    prompts = changes.subject.prompts
    if pattern == Pattern.TOOL_ORDER:
        return _with_sorted_tools(prompts)
    if pattern == Pattern.SETTINGS:
        kept = prompts.blocks["flags"] & Flag.SETTINGS == 0
        return Prompts.from_lengths(prompts.sum(kept), prompts.blocks[kept])
    aligned = changes.pairs
    room = np.minimum(aligned.length, aligned.their_length) - aligned.diverges
    span = np.minimum(changes.span, room)[pairs]
    ours, theirs = runs(changes.block[pairs], span), runs(changes.their_block[pairs], span)
    return _with_same_content(prompts, ours, theirs)


def _with_sorted_tools(prompts: Prompts) -> Prompts:
    """Marks stay in their places, as a client that marks its last tool leaves them."""
    blocks = prompts.blocks.copy()
    tools = np.flatnonzero(blocks["level"] == Level.TOOLS)
    owner = np.searchsorted(prompts.offsets, tools, "right")
    order = tools[np.lexsort((blocks["digest"][tools], owner))]
    for name in ("digest", "tokens"):
        blocks[name][tools] = blocks[name][order]
    return Prompts(prompts.offsets, blocks)


def _with_same_content(prompts: Prompts, ours: Ints, theirs: Ints) -> Prompts:
    """Make each of some blocks the same as its counterpart, wherever either is sent."""
    blocks = prompts.blocks.copy()
    codes, digests = pd.factorize(blocks["digest"][np.concatenate([theirs, ours])])
    root = _components(*np.split(codes, 2), size=len(digests))
    place = pd.Index(digests).get_indexer(pd.Index(blocks["digest"]))
    blocks["digest"][place >= 0] = digests[root[place[place >= 0]]]
    return Prompts(prompts.offsets, blocks)


def _components(a: Ints, b: Ints, *, size: int) -> Ints:
    """For each number the least that a chain of pairs links it with."""
    root = np.arange(size)
    while (root[a] != root[b]).any():
        np.minimum.at(root, np.maximum(root[a], root[b]), np.minimum(root[a], root[b]))
        while (root[root] != root).any():
            root = root[root]
    return root

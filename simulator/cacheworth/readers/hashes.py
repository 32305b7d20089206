"""Prompts from the block hashes of workload traces."""

import hashlib
from array import array
from collections.abc import Sequence

import numpy as np

from cacheworth.model.arrays import Ints
from cacheworth.model.prompts import BLOCK, Flag, Level, Prompts


def digest(text: str) -> int:
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), signed=True)


def hashed_prompts(
    hashes: Sequence[list[int]], tokens: Ints, block_size: int, namespace: str
) -> Prompts:
    """Prompts of `tokens` each, from hashes of their whole blocks and perhaps of the rest.
    Equal hashes match only within one `namespace`."""
    lengths = np.fromiter(map(len, hashes), np.int64, len(hashes))
    ids = _joined(hashes)
    unhashed = tokens > lengths * block_size
    if unhashed.any():
        ids = np.insert(ids, np.cumsum(lengths)[unhashed], -1)
        lengths += unhashed
    # A lookback counts content blocks, which hashes do not show, so these take no step of it.
    template = np.array([(0, block_size, 0, Level.CONVERSATION, Flag.MARKABLE)], BLOCK)
    blocks = np.frombuffer(bytearray(template.tobytes()) * len(ids), BLOCK)
    blocks["digest"] = ids ^ digest(namespace)
    rest = tokens - (lengths - 1) * block_size
    partial = (lengths > 0) & (unhashed | (rest < block_size))
    last = np.cumsum(lengths)[partial] - 1
    blocks["tokens"][last] = rest[partial]
    blocks["flags"][last] = Flag.PARTIAL
    return Prompts.from_lengths(lengths, blocks)


def _joined(hashes: Sequence[list[int]]) -> Ints:
    ids = array("q")
    for row in hashes:
        try:
            ids.fromlist(row)
        except OverflowError:
            ids.fromlist([(each + 2**63) % 2**64 - 2**63 for each in row])
    return np.frombuffer(ids, np.int64)

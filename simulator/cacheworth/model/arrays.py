"""Array types of the bulk paths."""

from collections.abc import Iterator
from typing import Any, Final

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

UNKNOWN: Final = -1
"""Stands for null in arrays of counts and codes, none of which can be negative."""


def members(group: Ints) -> Iterator[tuple[int, Ints]]:
    """Each number that occurs in `group`, with its places in rising order."""
    sizes = np.bincount(group)
    # numpy sorts 16-bit keys by radix, several times faster than wider ones.
    order = np.argsort(group.astype(np.min_scalar_type(len(sizes))), kind="stable")
    ends = np.cumsum(sizes)
    for number in np.flatnonzero(sizes).tolist():
        yield number, order[ends[number] - sizes[number] : ends[number]]


def release_memory() -> None:
    """Arrow keeps what it has freed for later, where numpy cannot use it."""
    import pyarrow as pa

    pa.default_memory_pool().release_unused()


def sums_by(group: Ints, values: NDArray[Any], groups: int = 0) -> Floats:
    """Each group's sum, for at least `groups` groups."""
    return np.bincount(group, values, groups).astype(np.float64, copy=False)

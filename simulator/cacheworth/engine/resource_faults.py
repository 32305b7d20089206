"""Which rounds a scenario's faults strike, and with what."""

from collections import Counter
from typing import Final
from zlib import crc32

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from cacheworth.model.arrays import UNKNOWN, Floats, Ints
from cacheworth.model.context_cache import ContextCache, Fault

FAULTS: Final = np.dtype(
    [
        ("restart", "?"),
        ("creation_seconds", "f8"),
        ("creation_status", "i2"),
        ("creation_lost", "?"),
        ("rejection_seconds", "f8"),
        ("rejection_status", "i2"),
        ("failure_seconds", "f8"),
        ("failure_status", "i2"),
        ("unconfirmed", "?"),
    ]
)
"""What would go wrong at each stage, should the round get that far. All zeros is no fault."""


def draws(numbers: Ints, seed: int, purpose: str) -> Floats:
    """A uniform draw for each round that depends on nothing but these three."""
    key = pd.util.hash_array(np.array([seed % 2**64], np.uint64)) ^ crc32(purpose.encode())
    bits = pd.util.hash_array(pd.util.hash_array(numbers.astype(np.uint64)) ^ key)
    return np.asarray((bits >> 11) / 2.0**53, np.float64)


def faults_by_round(numbers: Ints, settings: ContextCache, seed: int) -> NDArray[np.void]:
    """Where two faults set the same thing on a round, the later one wins."""
    faults = np.zeros(len(numbers), FAULTS)
    seen: Counter[str] = Counter()
    for fault in settings.faults:
        seen[fault.kind] += 1
        struck = np.isin(numbers, fault.rounds)
        if fault.rate:
            struck |= draws(numbers, seed, f"{fault.kind} {seen[fault.kind]}") < fault.rate
        for field, value in _effects(fault).items():
            faults[field][struck] = value
    return faults


def _effects(fault: Fault) -> dict[str, float]:
    status, seconds = fault.http_status or UNKNOWN, fault.takes or 0
    match fault.kind:
        case "worker_restart":
            return {"restart": True}
        case "creation_rejected":
            return {"creation_status": status}
        case "creation_slow":
            return {"creation_seconds": seconds}
        case "creation_timeout":
            return {"creation_seconds": np.inf}
        case "creation_lost" | "creation_invalid":
            return {"creation_lost": True}
        case "cached_generation_rejected":
            return {"rejection_status": status, "rejection_seconds": seconds}
        case "generation_failed":
            return {"failure_status": status, "failure_seconds": seconds}
        case "usage_unconfirmed":
            return {"unconfirmed": True}

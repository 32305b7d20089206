"""Divides a trace into the traffic that a policy is chosen on and the traffic it is tested on."""

from datetime import UTC, datetime
from typing import Final, NamedTuple

import numpy as np

from cacheworth.analysis.replay import Subject
from cacheworth.analysis.replay.timing import start_times
from cacheworth.model.arrays import Bools

FEWEST_ROUNDS: Final = 20
SHORTEST_SPAN: Final = 600
"""Of each part. Less holds too few pauses to tell one TTL from another."""
LEEWAY: Final = 0.05
"""The split moves by up to this share of the rounds to reach a pause, so as not to cut a burst."""


class Split(NamedTuple):
    at: datetime | None
    """The start of the later traffic; None if the trace is not split."""
    earlier: Bools
    later: Bools
    """Both are the whole trace if it is not split."""
    why_not: str | None = None


def split_of(subject: Subject, share: float) -> Split:
    start, size = subject.timing.start, len(subject)
    everything = np.ones(len(subject.trace), np.bool_)
    first = max(round((share - LEEWAY) * size), FEWEST_ROUNDS)
    last = min(round((share + LEEWAY) * size), size - FEWEST_ROUNDS)
    if share == 1:
        why_not = "No later traffic was set aside"
    elif subject.timing.undated.mean() >= 0.5:
        why_not = "The trace has no timestamps to split it by"
    else:
        why_not = "The trace is too short to split"
        cuts = np.arange(first, last + 1)
        cuts = cuts[
            np.minimum(start[cuts - 1] - start[0], start[-1] - start[cuts]) >= SHORTEST_SPAN
        ]
        if len(cuts):
            cuts = cuts[np.argsort(np.abs(cuts - share * size), kind="stable")]
            at = start[cuts[np.argmax((start[cuts] - start[cuts - 1]).round(3))]]
            later = start_times(subject.trace) >= at
            return Split(datetime.fromtimestamp(at, UTC), ~later, later)
    return Split(None, everything, everything, why_not)

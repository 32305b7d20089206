"""When each round starts, and when what it writes can be read."""

from typing import Final

import numpy as np
import pandas as pd

from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints
from cacheworth.model.trace import Trace

FIRST_TOKEN_SECONDS: Final = 1.0
FIRST_TOKEN_RANGE: Final = (0.25, 5.0)
OUTPUT_TOKENS_PER_SECOND: Final = 50


def start_times(trace: Trace) -> Floats:
    """An undated round follows the one before it at once."""
    start = trace.seconds()
    if np.isnan(start).any():
        return np.array(pd.Series(start).ffill().bfill().fillna(0), np.float64)
    return start


class Timing:
    """For rounds in time order."""

    def __init__(self, trace: Trace, rows: Ints, start: Floats, on_completion: Bools) -> None:
        self.start = start
        self.undated = np.isnan(trace.seconds()[rows])
        self._first_token = trace.seconds("first_token_at")[rows]
        self._finished = trace.seconds("finished_at")[rows]
        self._late = np.flatnonzero(on_completion)
        self._output = np.maximum(trace.counts("output_tokens")[rows[self._late]], 0)
        self.assumed = np.isnan(self._first_token) & ~self.undated
        """Rounds whose time to first token the log does not give."""

    def first_token(self, assumed_seconds: float) -> Floats:
        guess = np.fmin(self.start + assumed_seconds, self._finished)
        return np.where(self.assumed, guess, self._first_token)

    def ready(self, first_token_seconds: float, follows: Ints) -> Floats:
        """`follows` is the round whose reply each round carries, or `UNKNOWN`."""
        ready = self.first_token(first_token_seconds)
        finished = self._finished[self._late]
        spoken = ready[self._late] + self._output / OUTPUT_TOKENS_PER_SECOND
        ready[self._late] = np.where(np.isnan(finished), spoken, finished)
        ready = np.where(self.undated, self.start, np.maximum(ready, self.start))
        # A reply that is carried has begun, however close the logged times.
        carries = follows != UNKNOWN
        np.minimum.at(ready, follows[carries], self.start[carries])
        return ready

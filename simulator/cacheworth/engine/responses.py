"""A client's store of whole answers."""

import numpy as np

from cacheworth.engine.compiled import kernel
from cacheworth.model.arrays import Bools, Floats, Ints


def answered_from_store(request: Ints, start: Floats, finished: Floats, ttl: float | None) -> Bools:
    """Which rounds, in time order, repeat a request whose answer has arrived and not expired."""
    answered = np.zeros(len(request), np.bool_)
    stored = np.full(request.max(initial=-1) + 1, np.nan)
    _look_up(request, start, finished, np.inf if ttl is None else float(ttl), stored, answered)
    return answered


@kernel
def _look_up(
    request: Ints, start: Floats, finished: Floats, ttl: float, stored: Floats, answered: Bools
) -> None:
    for r in range(len(request)):
        age = start[r] - stored[request[r]]
        answered[r] = 0 <= age <= ttl
        if not age <= ttl:
            stored[request[r]] = finished[r]

"""Virtual time, in seconds since 1970 and to the microsecond that a trace keeps."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final, NamedTuple

TIMES: Final = "cacheworth.times"
"""The extension of an offline response that holds its `Times`."""


class Times(NamedTuple):
    """Named as a trace's columns are."""

    timestamp: float
    first_token_at: float | None = None
    finished_at: float | None = None


def after(moment: float, seconds: float) -> float:
    return round(moment + seconds, 6)


class Clock:
    """Moves on to the end of each call, unless calls are being started together."""

    def __init__(self, start: float) -> None:
        self.now = self._latest_end = start
        self._holds = 0
        self._lock = threading.RLock()

    def advance(self, seconds: float) -> None:
        with self._lock:
            self.now = after(self.now, seconds)

    def wait_for(self, end: float) -> None:
        with self._lock:
            self._latest_end = max(self._latest_end, end)
            if not self._holds:
                self.now = max(self.now, self._latest_end)

    @contextmanager
    def held(self) -> Iterator[None]:
        with self._lock:
            self._holds += 1
        try:
            yield
        finally:
            with self._lock:
                self._holds -= 1
                self.wait_for(self.now)

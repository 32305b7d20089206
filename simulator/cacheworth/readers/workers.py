"""Child processes that help to read big inputs.

Unlike forked ones they are safe beside a notebook's threads, and unlike those of `multiprocessing`
they never run the caller's script again. This module imports little, so that they start early.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from subprocess import DEVNULL, PIPE

BYTES_PER_PROCESS = 24 * 2**20
"""Less than this is read before another process would have started."""
MAX_PROCESSES = 8
_PIPE_BYTES = 2**20
_SERVE = "import gc; gc.disable(); from cacheworth.readers.parallel import serve; serve()"

Worker = subprocess.Popen[bytes]

errand: ContextVar[Callable[[], object] | None] = ContextVar("errand", default=None)
"""What the caller would do after reading, and can do while workers read."""


@contextmanager
def meanwhile(prepare: Callable[[], object]) -> Iterator[None]:
    token = errand.set(prepare)
    try:
        yield
    finally:
        errand.reset(token)


@contextmanager
def started(work: int) -> Iterator[list[Worker]]:
    """As many workers as are worth starting for `work` bytes."""
    command = [sys.executable, "-P", "-c", _SERVE]
    search_path = os.pathsep.join(filter(None, sys.path))
    environment = os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"}
    workers = []
    try:
        with suppress(OSError):
            for _ in range(min(work // BYTES_PER_PROCESS, _cores()) - 1):
                workers.append(
                    subprocess.Popen(
                        command,
                        stdin=PIPE,
                        stdout=PIPE,
                        stderr=DEVNULL,
                        env=environment,
                        pipesize=_PIPE_BYTES,
                    )
                )
        yield workers
    finally:
        for worker in workers:
            worker.kill()
            with suppress(OSError), worker:
                pass


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_PROCESSES)

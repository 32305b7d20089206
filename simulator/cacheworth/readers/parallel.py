"""Reading big inputs on several cores.

Workers are plain child processes that run `serve`. Unlike forked ones they are safe beside a
notebook's threads, and unlike those of `multiprocessing` they never run the caller's script again.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from subprocess import DEVNULL, PIPE
from threading import Thread

from cacheworth.model.errors import InputError
from cacheworth.readers.log import Findings
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.scan import Piece, scan

BYTES_PER_PROCESS = 24 * 2**20
"""Less than this is read before another process would have started."""
MAX_PROCESSES = 8

Task = list[Piece]
Worker = subprocess.Popen[bytes]


def scan_all(
    tasks: list[Task], work: int, options: ReadOptions, receive: Callable[[Findings], None]
) -> list[Findings]:
    """The findings of each task. `receive` sees each early, in the calling thread."""
    queue = deque(enumerate(tasks))
    answered: deque[tuple[int, Findings]] = deque()
    results: dict[int, Findings] = {}

    def collect() -> None:
        while answered:
            number, results[number] = answered.popleft()
            receive(results[number])

    def work_here() -> None:
        for number, task in _taken(queue):
            answered.append((number, scan(task, options)))
            collect()

    def work_there(process: Worker) -> None:
        # Whatever a worker fails at is done again below, where its error reaches the caller.
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            _answer(process)
            for number, task in _taken(queue):
                answered.append((number, _ask(process, task, options)))

    with _workers(min(work // BYTES_PER_PROCESS, len(tasks), _cores()) - 1) as workers, _no_gc():
        threads = [Thread(target=work_there, args=(worker,), daemon=True) for worker in workers]
        for thread in threads:
            thread.start()
        work_here()
        for thread in threads if len(results) < len(tasks) else ():
            thread.join()
        collect()
        queue.extend(entry for entry in enumerate(tasks) if entry[0] not in results)
        work_here()
    return [results[number] for number in range(len(tasks))]


def _taken(queue: deque[tuple[int, Task]]) -> Iterator[tuple[int, Task]]:
    """Entries of a queue that several threads take from."""
    while True:
        try:
            entry = queue.popleft()
        except IndexError:
            return
        yield entry


def serve() -> None:
    """Answer each task on standard input with its findings, until one fails."""
    gc.disable()
    answer: Findings | None = None
    with suppress(EOFError, InputError):
        while True:
            pickle.dump(answer, sys.stdout.buffer, pickle.HIGHEST_PROTOCOL)
            sys.stdout.buffer.flush()
            answer = scan(*pickle.load(sys.stdin.buffer))
            gc.collect(0)


def _ask(process: Worker, task: Task, options: ReadOptions) -> Findings:
    assert process.stdin is not None
    pickle.dump((task, options), process.stdin)
    process.stdin.flush()
    return _answer(process)


def _answer(process: Worker) -> Findings:
    assert process.stdout is not None
    findings: Findings = pickle.load(process.stdout)
    return findings


@contextmanager
def _workers(count: int) -> Iterator[list[Worker]]:
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    search_path = os.pathsep.join(filter(None, sys.path))
    environment = os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"}
    workers = []
    try:
        with suppress(OSError):
            for _ in range(count):
                workers.append(
                    subprocess.Popen(
                        command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, env=environment
                    )
                )
        yield workers
    finally:
        for worker in workers:
            worker.kill()
            with suppress(OSError), worker:
                pass


@contextmanager
def _no_gc() -> Iterator[None]:
    """Decoded JSON has no cycles, and looking for them would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return min(len(affinity(0)) if affinity else os.cpu_count() or 1, MAX_PROCESSES)

"""Reading big inputs on several cores.

Helpers are plain child processes that run `serve`. Unlike forked ones they are safe beside a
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
from threading import Thread

from cacheworth.model.errors import InputError
from cacheworth.readers.log import Findings
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.scan import Piece, scan

BYTES_PER_PROCESS = 24 * 2**20
"""Less than this is read before another process would have started."""
MAX_PROCESSES = 8

Task = list[Piece]


def scan_all(
    tasks: list[Task], work: int, options: ReadOptions, receive: Callable[[Findings], None]
) -> list[Findings]:
    """The findings of each task. `receive` sees each as soon as it is there."""
    queue = deque(enumerate(tasks))
    results: dict[int, Findings] = {}

    def drain(run: Callable[[Task], Findings]) -> None:
        while queue:
            with suppress(IndexError):
                number, task = queue.popleft()
                findings = run(task)
                receive(findings)
                results[number] = findings

    def help_out(process: "subprocess.Popen[bytes]") -> None:
        # Whatever a worker fails at is done again below, where its error reaches the caller.
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            _receive(process)
            drain(lambda task: _ask(process, task, options))

    with _workers(min(work // BYTES_PER_PROCESS, len(tasks), _cores()) - 1) as workers, _no_gc():
        threads = [Thread(target=help_out, args=(worker,), daemon=True) for worker in workers]
        for thread in threads:
            thread.start()
        drain(lambda task: scan(task, options))
        for thread in threads:
            thread.join()
        queue.extend(entry for entry in enumerate(tasks) if entry[0] not in results)
        drain(lambda task: scan(task, options))
    return [results[number] for number in range(len(tasks))]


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


def _ask(process: "subprocess.Popen[bytes]", task: Task, options: ReadOptions) -> Findings:
    assert process.stdin is not None
    pickle.dump((task, options), process.stdin)
    process.stdin.flush()
    return _receive(process)


def _receive(process: "subprocess.Popen[bytes]") -> Findings:
    assert process.stdout is not None
    findings: Findings = pickle.load(process.stdout)
    return findings


@contextmanager
def _workers(count: int) -> Iterator[list["subprocess.Popen[bytes]"]]:
    command = [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"]
    search_path = os.pathsep.join(filter(None, sys.path))
    environment = os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"}
    workers = []
    try:
        with suppress(OSError):
            for _ in range(count):
                pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
                workers.append(
                    subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL, **pipes)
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

"""Shares out the reading of files among this process and its workers."""

import gc
import pickle
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from threading import Thread

from cacheworth.model.errors import InputError
from cacheworth.readers.log import Findings
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.scan import Piece, scan
from cacheworth.readers.sources import Source
from cacheworth.readers.tasks import plan_tasks
from cacheworth.readers.workers import Worker, errand

Task = list[Piece]


def scan_all(sources: list[Source], options: ReadOptions, workers: list[Worker]) -> Findings:
    tasks = plan_tasks(sources, options)
    queue = deque(enumerate(tasks))
    answered: deque[tuple[int, Findings]] = deque()
    results: dict[int, Findings] = {}

    def collect() -> None:
        while answered:
            number, results[number] = answered.popleft()
            _compact(results[number])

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

    with _no_gc():
        workers = workers[: max(len(tasks) - 1, 0)]
        threads = [Thread(target=work_there, args=(worker,), daemon=True) for worker in workers]
        for thread in threads:
            thread.start()
        if workers and (prepare := errand.get()):
            prepare()
        work_here()
        for thread in threads if len(results) < len(tasks) else ():
            thread.join()
        collect()
        queue.extend(entry for entry in enumerate(tasks) if entry[0] not in results)
        work_here()
    return _merged(tasks, [results[number] for number in range(len(tasks))])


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
    answer: Findings | None = None
    gc.freeze()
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
def _no_gc() -> Iterator[None]:
    """Decoded JSON has no cycles, and looking for them would take a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _compact(findings: Findings) -> None:
    from cacheworth.readers.assemble import compact

    for batch in findings.batches:
        compact(batch)


def _merged(tasks: list[Task], results: list[Findings]) -> Findings:
    """One set of findings. Each part of a divided file numbered its lines from 1."""
    whole, lines_before = Findings(), 0
    for task, part in zip(tasks, results, strict=True):
        lines_before = lines_before if task[0].start else 0
        for batch in part.batches:
            batch.columns["source_line"] += lines_before
        whole.batches += part.batches
        whole.skipped += [s._replace(line=s.line and s.line + lines_before) for s in part.skipped]
        whole.assumptions |= part.assumptions
        whole.tables += part.tables
        whole.unrecognised += part.unrecognised
        lines_before += part.last_line
    return whole

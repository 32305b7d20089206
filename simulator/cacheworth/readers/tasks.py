"""Dividing files into tasks of about equal size."""

import mmap
import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from cacheworth.readers.log import Findings, Log
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.scan import FileScan, Piece
from cacheworth.readers.sources import Source

TASK_BYTES = 8 * 2**20
_PROBE_BYTES = 2**20


def plan_tasks(sources: list[Source], options: ReadOptions) -> list[list[Piece]]:
    """Tasks in the files' order. A part of a file is a task alone."""
    tasks: list[list[Piece]] = []
    room = 0
    for source in sources:
        if source.size > 2 * TASK_BYTES and (parts := _parts(source, options)):
            tasks.extend([part] for part in parts)
            room = 0
            continue
        if room <= 0:
            tasks.append([])
            room = TASK_BYTES
        tasks[-1].append(Piece(source))
        room -= source.work
    return tasks


def _parts(source: Source, options: ReadOptions) -> list[Piece]:
    """A big file of JSON lines cut where its format allows, or nothing."""
    try:
        with Path(source.path).open("rb") as file:
            if file.read(2) not in {b'{"', b"{ "}:
                return []
            probe = FileScan(Log(source, options, Findings()))
            probe.run(Piece(source, 0, _PROBE_BYTES))
            reader = probe.current
            if reader is None or reader.fresh_start is None or probe.is_document:
                return []
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                cuts = [0, *_cuts(data, re.compile(b"\n" + reader.fresh_start)), len(data)]
    except OSError:
        return []
    return [Piece(source, start, stop, reader.name) for start, stop in pairwise(cuts)]


def _cuts(data: mmap.mmap, fresh_start: re.Pattern[bytes]) -> Iterator[int]:
    position = 0
    while found := fresh_start.search(data, position + TASK_BYTES):
        position = found.start() + 1
        yield position

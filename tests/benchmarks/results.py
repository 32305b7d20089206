"""The rows of the results table."""

import os
import platform
import re
from pathlib import Path
from typing import NamedTuple

HEADER = "| Work | Ours | Theirs | Ratio | Target | Result |\n|---|---|---|---|---|---|"


class Row(NamedTuple):
    work: str
    ours: str
    theirs: str = ""
    ratio: str = ""
    target: str = ""
    met: bool | None = None

    def __str__(self):
        result = {True: "met", False: "**missed**", None: ""}[self.met]
        return f"| {' | '.join([*self[:-1], result])} |"


def duration(seconds):
    unit, size = ("s", 1) if seconds >= 0.1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{figure(seconds / size)} {unit}"


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def faster(work, ours, peer, theirs, *, times):
    """Our seconds must go at least that many `times` into a peer's."""
    if ours <= 0:
        return Row(work, "lost in the noise", f"{peer}: {duration(theirs)}")
    ratio, target = f"{figure(theirs / ours)}x as fast", f"at least {times}x"
    met = theirs >= times * ours
    return Row(work, duration(ours), f"{peer}: {duration(theirs)}", ratio, target, met)


def within(work, ours, reference, theirs, *, times):
    """Our seconds must be at most that many `times` those of a reference."""
    ratio, target = f"{figure(ours / theirs)}x the time", f"at most {times}x"
    met = ours <= times * theirs
    return Row(work, duration(ours), f"{reference}: {duration(theirs)}", ratio, target, met)


def hardware():
    details = Path("/proc/cpuinfo")
    named = details.exists() and re.search(r"model name\s*: (.+)", details.read_text())
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return (
        f"{named[1] if named else platform.machine()}, {cores} cores, {memory:.0f} GB, "
        f"{platform.system()}, Python {platform.python_version()}"
    )

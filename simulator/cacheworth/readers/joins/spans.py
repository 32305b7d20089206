"""A call is often reported by several nested spans. The innermost one with usage counts."""

from collections import defaultdict

import numpy as np

from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.trace import Trace
from cacheworth.readers.assemble import working
from cacheworth.readers.rounds import Role


def innermost_spans(trace: Trace) -> Trace:
    role = working("role")
    rows = np.flatnonzero(trace.equals(role, Role.PLAIN_SPAN, Role.CALL_SPAN, Role.SUMMARY_SPAN))
    if not len(rows):
        return trace
    keep = ~trace.equals(role, Role.PLAIN_SPAN)
    links, parents = (_texts(trace, working(name), rows) for name in ("link", "parent_link"))
    row_of = {
        link: row for link, row in zip(links, rows.tolist(), strict=True) if link and keep[row]
    }
    prompt, output = trace.counts("input_tokens"), trace.counts("output_tokens")
    is_call, failed = trace.equals(role, Role.CALL_SPAN), trace.equals("kind", "failed")
    repeated: set[str] = set()
    for outer, inner in _nesting(dict(zip(links, parents, strict=True)), row_of).items():
        row = row_of[outer]
        counted = [row_of[link] for link in inner if prompt[row_of[link]] != UNKNOWN]
        if prompt[row] != UNKNOWN and not counted:
            repeated.update(link for link in inner if not failed[row_of[link]])
        elif not is_call[row] or prompt[row] == UNKNOWN or _repeats(row, counted, prompt, output):
            repeated.add(outer)
    keep[rows[[link in repeated for link in links]]] = False
    return trace.take(np.flatnonzero(keep))


def _texts(trace: Trace, name: str, rows: Ints) -> list[str]:
    return (
        trace.frame[name].iloc[rows].fillna("").tolist()
        if name in trace.frame
        else [""] * len(rows)
    )


def _nesting(parent_of: dict[str, str], calls: dict[str, int]) -> dict[str, list[str]]:
    """For each call with calls inside it, the nearest of those."""
    inside = defaultdict(list)
    for link in calls:
        way, above = {link}, parent_of[link]
        while above and above not in calls and above not in way:
            way.add(above)
            above = parent_of.get(above, "")
        above = "" if above in way else above
        parent_of.update(dict.fromkeys(way, above))
        if above:
            inside[above].append(link)
    return inside


def _repeats(row: int, inner: list[int], *counters: Ints) -> bool:
    """Whether a call's counts are those of the calls inside it. If not, its tools made them."""
    return any(
        counts[row] in counts[inner] or counts[row] == counts[inner].sum() for counts in counters
    )

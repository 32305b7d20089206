"""A cache whose entries are written only at marks."""

from typing import Final, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from cacheworth.catalog.rules import MarkRules
from cacheworth.engine.compiled import kernel
from cacheworth.engine.values import NO_NODE, Marks, Outcome, Rounds, Tree
from cacheworth.model.arrays import Bools, Ints

ENTRY: Final = np.dtype([("expires", "f8"), ("ready", "f8"), ("ttl", "i4"), ("tokens", "i4")])
"""One for each node; all zeros where nothing was ever written."""

RENEW_OWN, RENEW_SHORT, RENEW_REQUEST, RENEW_NONE = range(4)


class MarkCache(NamedTuple):
    minimum: int
    short_ttl: int
    renewal: int
    long_rewrites_short: bool

    @classmethod
    def of(cls, rules: MarkRules, minimum: int) -> Self:
        renewal = ("own", "short", "request", "none").index(rules.renewal)
        return cls(minimum, int(rules.short_ttl), renewal, rules.long_mark_rewrites_short)


@kernel
def replay_marks(
    rows: Ints,
    rounds: Rounds,
    marks: Marks,
    first_mark: Ints,
    waits: Bools,
    tree: Tree,
    cache: MarkCache,
    entries: NDArray[np.void],
    out: Outcome,
) -> None:
    """Serve `rows` in order. Round `r` owns `marks[first_mark[r]:first_mark[r + 1]]`, and if it
    `waits` it is held until an entry in flight can be read."""
    for r in rows:
        now = rounds.start[r]
        alive_after = now - rounds.grace[r]
        last = last_long = longest_ttl = 0
        long_node = NO_NODE
        for m in range(first_mark[r], first_mark[r + 1]):
            if marks.ttl[m] > 0 and marks.tokens[m] >= cache.minimum:
                last = max(last, marks.tokens[m])
                longest_ttl = max(longest_ttl, marks.ttl[m])
                if marks.ttl[m] > cache.short_ttl and marks.tokens[m] > last_long:
                    last_long, long_node = marks.tokens[m], marks.node[m]
        if last == 0:
            continue

        long_only = False
        if cache.long_rewrites_short and long_node != NO_NODE:
            entry = entries[long_node]
            long_only = entry["expires"] < alive_after or entry["ttl"] <= cache.short_ttl

        read = pending_tokens = 0
        hit = NO_NODE
        for m in range(first_mark[r], first_mark[r + 1]):
            node = marks.node[m]
            edge = tree.position[node] - marks.lookback[m]
            while True:
                entry = entries[node]
                usable = entry["ttl"] > (cache.short_ttl if long_only else 0)
                if usable and entry["expires"] >= alive_after:
                    tokens = min(np.int64(entry["tokens"]) + rounds.bonus[r], rounds.cap[r])
                    if node == rounds.shared_node[r]:
                        tokens = np.int64(rounds.shared_tokens[r])
                    if entry["ready"] > now and tokens > pending_tokens:
                        pending_tokens = tokens
                        out.pending[r], out.wait[r] = node, entry["ready"] - now
                    if entry["ready"] <= now or waits[r]:
                        if tokens > read:
                            read, hit = tokens, node
                        break
                node = tree.parent[node]
                if node == NO_NODE or tree.position[node] <= edge:
                    break
        if pending_tokens < read or (pending_tokens == read and not waits[r]):
            out.pending[r], out.wait[r] = NO_NODE, 0
        out.found[r], out.found_tokens[r] = hit, read
        read = min(max(read, rounds.outside[r]), last)
        out.read[r], out.cacheable[r] = read, last
        out.written[r], out.written_long[r] = last - read, max(last_long - read, 0)

        # The step before the round's first mark is the hit itself, which may no longer be marked.
        for m in range(first_mark[r] - 1, first_mark[r + 1]):
            is_hit = m < first_mark[r]
            if hit == NO_NODE if is_hit else marks.ttl[m] == 0 or marks.tokens[m] < cache.minimum:
                continue
            entry = entries[hit if is_hit else marks.node[m]]
            alive = entry["ttl"] > 0 and entry["expires"] >= alive_after
            was_read = is_hit or marks.tokens[m] <= read
            ready = now if was_read and not waits[r] else rounds.ready[r]
            entry["ready"] = min(entry["ready"], ready) if alive else ready
            if alive and was_read:
                lifetime = entry["ttl"]
                if cache.renewal != RENEW_OWN:
                    lifetime = cache.short_ttl if cache.renewal == RENEW_SHORT else longest_ttl
                if cache.renewal != RENEW_NONE:
                    entry["expires"] = max(entry["expires"], now + lifetime)
            else:
                entry["ttl"] = max(entry["ttl"], marks.ttl[m]) if alive else marks.ttl[m]
                entry["expires"] = max(entry["expires"], now + marks.ttl[m])
                entry["tokens"] = marks.tokens[m]

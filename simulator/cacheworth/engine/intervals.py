"""A best-effort cache that keeps every prefix it sees."""

from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cacheworth.engine.compiled import kernel
from cacheworth.engine.values import NO_NODE, Outcome, Rounds, Tree
from cacheworth.model.arrays import Bools, Floats, Ints

VISIT: Final = np.dtype([("used", "f8"), ("ready", "f8"), ("above", "i4"), ("seen", "?")], True)
"""One for each node; all zeros until a round passes through it."""


class IntervalCache(NamedTuple):
    minimum: int
    step: int
    idle_limits: Floats
    """Rising. An entry idle for at most `idle_limits[i]` is found with chance `hit_rates[i]`."""
    hit_rates: Floats


@kernel
def replay_intervals(
    rows: Ints,
    rounds: Rounds,
    draws: Floats,
    waits: Bools,
    tree: Tree,
    cache: IntervalCache,
    visits: NDArray[np.void],
    out: Outcome,
) -> None:
    """Serve `rows` in order. A round whose draw is NaN reads its expected number of tokens."""
    for r in rows:
        node = rounds.leaf[r]
        if node == NO_NODE or rounds.tokens[r] < cache.minimum:
            continue
        now = rounds.start[r]
        outside = min(rounds.outside[r], rounds.tokens[r])
        gain = reached = 0.0
        below = NO_NODE
        while node != NO_NODE:
            visit = visits[node]
            chance = 0.0
            if visit["seen"]:
                idle = now - visit["used"]
                for band in range(len(cache.idle_limits)):
                    if idle <= cache.idle_limits[band]:
                        chance = cache.hit_rates[band]
                        break
                tokens = min(tree.tokens[node] + rounds.bonus[r], rounds.cap[r])
                if node == rounds.shared_node[r]:
                    tokens = rounds.shared_tokens[r]
                tokens = min(tokens, rounds.tokens[r]) // cache.step * cache.step
                if tokens >= max(cache.minimum, 1):
                    in_flight = visit["ready"] > now
                    if in_flight and out.pending[r] == out.found[r] == NO_NODE:
                        out.pending[r], out.wait[r] = node, visit["ready"] - now
                    if waits[r] or not in_flight:
                        if out.found[r] == NO_NODE:
                            out.found[r], out.found_tokens[r], out.idle[r] = node, tokens, idle
                        # One draw decides every depth: shallower entries are never staler.
                        drawn = chance if np.isnan(draws[r]) else 1.0 * (chance > draws[r])
                        if drawn > reached:
                            gain += (drawn - reached) * max(tokens - outside, 0)
                            reached = drawn
            else:
                visit["above"] = tree.parent[node]
            # An entry that has probably gone is being written anew.
            kept = visit["seen"] and chance > 0 and chance >= cache.hit_rates[0] / 2
            visit["ready"] = min(visit["ready"], rounds.ready[r]) if kept else rounds.ready[r]
            visit["used"], visit["seen"] = now, True
            # Every later round through a node that never forks also passes the one below it,
            # so long conversations need not renew their whole history.
            if below != NO_NODE and not tree.forks[node] and visits[below]["ready"] <= now:
                visits[below]["above"] = visit["above"]
            else:
                below = node
            node = visit["above"]
        # An expected read is rounded as a real one is, to the nearest step that was there to read.
        steps = int((outside + gain) / cache.step + 0.5)
        out.read[r] = (
            max(min(steps * cache.step, out.found_tokens[r]), outside) if gain else outside
        )
        out.cacheable[r] = rounds.tokens[r]

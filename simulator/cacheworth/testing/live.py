"""The engine of bulk replay, fed one request at a time."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cacheworth.analysis.replay.caches import interval_cache, stated_curve
from cacheworth.analysis.replay.routes import Route
from cacheworth.analysis.replay.rows import STATUSES, statuses
from cacheworth.analysis.replay.schedule import Mode
from cacheworth.engine.intervals import VISIT, replay_intervals
from cacheworth.engine.marks import ENTRY, MarkCache, replay_marks
from cacheworth.engine.resource_faults import draws
from cacheworth.engine.tree import Paths, Requests, TreeBuilder, widened
from cacheworth.engine.values import Marks, Outcome, Rounds
from cacheworth.model.arrays import UNKNOWN
from cacheworth.model.prompts import Flag, Prompts
from cacheworth.model.scenario import Scenario
from cacheworth.testing.clock import Times, after

_THE_ROUND = np.zeros(1, np.int64)
_NEVER_WAITS = np.zeros(1, np.bool_)


class Served(NamedTuple):
    times: Times
    read: int
    written: int
    written_long: int
    status: str
    mode: Mode


class LiveCaches:
    """Every model's cache. A request costs time in proportion to its own blocks."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._builder = TreeBuilder()
        self._scopes: dict[Hashable, int] = {}
        self._entries = np.zeros(0, ENTRY)
        self._visits = np.zeros(0, VISIT)
        self._answered: list[tuple[int, float]] = []
        """For each round, the number of its blocks and the end of its reply."""

    def serve(
        self,
        route: Route,
        scope: Hashable,
        blocks: NDArray[np.void],
        now: float,
        waits: tuple[float, float],
        holds_reply_from: Callable[[int], bool],
    ) -> Served:
        """`waits` is the seconds to the first token and to the last, and `holds_reply_from` tells
        whether the blocks from some index on hold a model's words."""
        paths, tokens = self._add(scope, blocks), int(blocks["tokens"].sum())
        if paths.extends[0] != UNKNOWN:
            # A turn that carries a reply cannot start before it, even while the clock is held.
            earlier_blocks, replied = self._answered[paths.extends[0]]
            if replied > now and holds_reply_from(earlier_blocks):
                now = replied
        first_token, end = (after(now, seconds) for seconds in waits)
        self._answered.append((len(blocks), end))

        rules = route.cache.marks or route.cache.interval
        ready = end if rules and rules.readable_at == "completion" else first_token
        sizes = np.array([tokens], np.int32)
        rounds = Rounds.plain(np.array([now]), np.array([ready]), paths.leaf, sizes)
        out = Outcome.empty(1)
        mode = self._replay(route, blocks, paths, rounds, out)
        status = STATUSES[statuses(out, np.array([mode], np.int8))[0]]
        read, written, written_long = (int(column[0]) for column in out[:3])
        return Served(Times(now, first_token, end), read, written, written_long, status, mode)

    def _add(self, scope: Hashable, blocks: NDArray[np.void]) -> Paths:
        number = self._scopes.setdefault(scope, len(self._scopes))
        stated = np.array([[0], [len(blocks)], [number], [UNKNOWN], [UNKNOWN], [UNKNOWN]])
        paths = self._builder.add(Prompts.from_lengths([len(blocks)], blocks), Requests(*stated))
        if (nodes := len(self._builder.tree.parent)) > len(self._entries):
            self._entries = widened(self._entries, 2 * nodes)
            self._visits = widened(self._visits, 2 * nodes)
        return paths

    def _replay(
        self, route: Route, blocks: NDArray[np.void], paths: Paths, rounds: Rounds, out: Outcome
    ) -> Mode:
        scenario, tree, rules = self._scenario, self._builder.tree, route.cache.marks
        (marked,) = blocks["mark"].nonzero()
        if rules and len(marked):
            node = paths.node_of_block[marked]
            tokens = np.minimum(tree.tokens[node], rounds.tokens)
            lookback = rules.lookback * (blocks["flags"][marked] & Flag.LOOKS_BACK > 0)
            marks = Marks.of(0, node, tokens, np.maximum(blocks["mark"][marked], 0), lookback)
            cache = MarkCache.of(rules, route.minimum(rules.minimum_tokens, scenario))
            replay_marks(
                _THE_ROUND, rounds, marks, np.array([0, len(marked)]), _NEVER_WAITS,
                tree, cache, self._entries, out,
            )  # fmt: skip
            return Mode.MARKS
        if route.cache.interval is None:
            return Mode.OFF
        stored = interval_cache(route, stated_curve(route, scenario), scenario)
        draw = np.full(1, np.nan)
        if scenario.draw:
            draw = draws(np.array([len(self._answered)]), scenario.seed, "hit")
        replay_intervals(_THE_ROUND, rounds, draw, _NEVER_WAITS, tree, stored, self._visits, out)
        return Mode.INTERVAL

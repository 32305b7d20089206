"""The search for one group's cheapest policy."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Final

import numpy as np

from cacheworth.analysis.compare.advice import WORTH_CHANGING
from cacheworth.analysis.compare.groups import Group
from cacheworth.analysis.optimize.leads import leads
from cacheworth.analysis.optimize.places import Places, is_small
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.model.duration import parse_duration
from cacheworth.model.errors import InputError
from cacheworth.model.policy import KeepAlive, Policy

RESOURCE_TTLS: Final = (
    *("1m", "2m", "3m", "5m", "7m", "10m", "15m", "20m", "30m", "45m"),
    *("1h", "1h30m", "2h", "3h", "4h", "6h", "8h", "12h", "24h"),
)
LEADS_TRIED: Final = (8, 60)
"""On a long trace, and on a small one."""
GUESS_ERROR: Final = (0.02, 0.15)
"""A lead is replayed unless its guessed cost is this share above the best known."""


class Trials:
    """What policies cost on the rounds of a subject that today's setup can be priced on."""

    def __init__(self, subject: Subject) -> None:
        self.caches = Caches(subject)
        self.costs: dict[str, float] = {}
        """In the order tried; infinite for a policy that is refused or cannot be priced."""
        today = Simulation(self.caches, "as-recorded")
        self._priced = ~np.isnan(today.per_round(today.costs["total_cost"].floats))

    def cost(self, policy: str) -> float:
        if policy not in self.costs:
            self.replay(policy)
        return self.costs[policy]

    def cheapest(self, policies: Iterable[str]) -> str:
        """Among equals the first, which is the simplest."""
        return min(policies, key=self.cost)

    def replay(self, policy: str) -> Simulation | None:
        self.costs[policy] = math.inf
        try:
            run = Simulation(self.caches, policy)
        except InputError:
            return None
        total, origin = run.costs["total_cost"], run.rows.origin
        rows = self._priced if origin is None else self._priced[origin]
        if not total.known[rows].all():
            return None
        self.costs[policy] = float(total.total(rows))
        return run


class Search(Trials):
    """`subject` holds the group's rounds alone, and `today` names what they do now."""

    def __init__(self, subject: Subject, group: Group, today: str) -> None:
        super().__init__(subject)
        self._guesses: dict[tuple[float, KeepAlive | None, str | None], Policy] = {}
        rules = next((route.cache.marks for route in group.routes if route.cache.marks), None)
        self._places = rules and Places.of(subject, rules, group)
        self._today, self._few = today, is_small(subject)
        starts = map(Policy.parse, _starting_points(group, today))
        self._try(policy for policy in starts if not group.shortens_unseen(policy))
        if self._places:
            self._try(self._places.policies())
        while self._try(self._untried_leads()) or self._try(self._neighbours()):
            pass

    @property
    def ranked(self) -> list[str]:
        return sorted((p for p in self.costs if self.costs[p] < math.inf), key=self.cost)

    @property
    def best(self) -> str:
        return self.cheapest(self.costs)

    def simpler_than(self, policy: str) -> str | None:
        """The plainest policy that costs next to nothing more, if it is plainer."""
        limit = self.cost(policy) * (1 + WORTH_CHANGING)
        plainest = min((p for p in self.ranked if self.costs[p] <= limit), key=self._effort)
        return plainest if self._effort(plainest) < self._effort(policy) else None

    def _effort(self, text: str) -> int:
        policy = Policy.parse(text)
        marks = 1 if policy.marks_everything else max(len(policy.breakpoints), 1)
        upkeep = bool(policy.keep_alive) + bool(policy.warm_up)
        return 0 if text in (self._today, "as-recorded") else marks + 4 * upkeep

    def _try(self, policies: Iterable[Policy]) -> bool:
        """Replay those that are new, and say whether there were any."""
        before = len(self.costs)
        for policy in policies:
            text = str(policy)
            if text in self.costs or not (run := self.replay(text)):
                continue
            for saving, other in () if policy.keep_alive or policy.warm_up else leads(run, policy):
                guess = round(self.costs[text] - saving, 9), other.keep_alive, other.warm_up
                self._guesses.setdefault(guess, other)
        return len(self.costs) > before

    def _untried_leads(self) -> Iterator[Policy]:
        for guess in sorted(self._guesses, key=lambda guess: guess[0])[: LEADS_TRIED[self._few]]:
            if guess[0] < self.cost(self.best) * (1 + GUESS_ERROR[self._few]):
                yield self._guesses[guess]

    def _neighbours(self) -> Iterator[Policy]:
        best = Policy.parse(self.best)
        plain = Policy.parse(self.cheapest(p for p in self.costs if _is_plain(Policy.parse(p))))
        if self._places:
            yield from self._places.near(plain)
            yield from self._places.near(best)
        if best.warm_up:
            yield replace(best, warm_up="prewarm")
        if ping := best.keep_alive:
            for stop in (ping.stop_after - ping.interval, ping.stop_after + ping.interval):
                if stop >= ping.interval:
                    yield replace(best, keep_alive=KeepAlive(ping.interval, stop))


def _is_plain(policy: Policy) -> bool:
    return not (policy.keep_alive or policy.warm_up)


def _starting_points(group: Group, today: str) -> list[str]:
    policies = [today, "as-recorded", *["none"] * group.can_switch_off, *group.stock_policies()]
    if any(route.caches_unasked for route in group.routes):
        policies.append("default")
    rules = [route.cache.resource for route in group.routes if route.has_resources]
    if rules and group.shows_system and group.dated:
        shortest = max((each and each.minimum_ttl) or 0 for each in rules)
        policies += [f"explicit:{t}" for t in RESOURCE_TTLS if parse_duration(t) >= shortest]
    return policies

"""What a policy asks of each round: a kind of cache, marks, and what the adapter adjusted."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Final

import numpy as np
from numpy.typing import NDArray

from cacheworth.analysis.replay.placement import (
    block_marks,
    level_marks,
    recorded_marks,
    shows_system,
)
from cacheworth.analysis.replay.prefixes import AGENTS
from cacheworth.analysis.replay.routes import Route
from cacheworth.analysis.replay.subject import Subject
from cacheworth.catalog.rules import MarkRules
from cacheworth.engine.values import Marks
from cacheworth.model.adjustments import Adjustment, Dropped, Option
from cacheworth.model.arrays import Ints
from cacheworth.model.errors import InputError
from cacheworth.model.options import Options, PromptCache
from cacheworth.model.policy import Policy, PolicySet, Ttl
from cacheworth.model.prompts import Level

AS_RECORDED: Final = Policy("as-recorded")
_NO_BOUNDARY: Final = (
    "counts do not show where the system prompt ends, so give its size with --shared-prefix-tokens"
)


class Mode(IntEnum):
    OFF = 0
    MARKS = 1
    INTERVAL = 2
    IDEAL = 3
    UNKNOWN = 4
    """The model is not in the table."""


@dataclass(frozen=True)
class Assignment:
    """One policy on rounds that share a route."""

    route: Route
    policy: Policy
    rounds: Ints
    adjustments: tuple[Adjustment, ...]
    changes_thinking: bool


class Schedule:
    def __init__(self, subject: Subject, policies: PolicySet) -> None:
        self._subject = subject
        self.mode: NDArray[np.int8] = np.zeros(len(subject), np.int8)
        self.asked = np.zeros(len(subject), np.bool_)
        """Rounds with marks other than the provider's automatic one."""
        self._marks: list[Marks] = []
        refuse_groups(policies, unmatched_groups(subject, policies))
        cells = [(r, policy_for(policies, r, agent), rounds) for r, agent, rounds in subject.cells]
        scoped = [cell for cell in cells if _needs_system(*cell[:2])]
        blind = [cell for cell in scoped if not shows_system(subject, cell[2])]
        if blind and len(blind) == len(scoped):
            raise InputError(f"policy {blind[0][1]} cannot be replayed: {_NO_BOUNDARY}")
        self.assignments = [
            self._assign(cell[0], AS_RECORDED, cell[2], Dropped(Option.PROMPT_CACHE, _NO_BOUNDARY))
            if any(cell is each for each in blind)
            else self._assign(*cell)
            for cell in cells
        ]
        self.marks = Marks.merge(self._marks)
        self.mode[subject.answered_locally] = Mode.OFF
        self.asked &= self.mode == Mode.MARKS

    def _assign(self, route: Route, policy: Policy, rounds: Ints, *noted: Adjustment) -> Assignment:
        subject, rules = self._subject, route.cache.marks
        asked = PromptCache.of(ttls) if (ttls := _level_ttls(policy)) else None
        options = subject.scenario.options.model_copy(update={"prompt_cache": asked})
        plan = route.adapter.plan(options, route.model)
        adjustments = (*noted, *plan.adjustments)
        if policy.kind == "explicit" and not route.has_resources:
            adjustments += (Dropped(Option.PROMPT_CACHE, "this model has no cache resources"),)

        if policy.kind == "none":
            pass
        elif route.model is None:
            self.mode[rounds] = Mode.UNKNOWN
        elif policy.kind == "ideal":
            self.mode[rounds] = Mode.IDEAL if rules or route.cache.interval else Mode.OFF
        elif rules and policy.kind == "as-recorded":
            marks, silent = recorded_marks(subject, rounds, rules)
            if policy.recorded_ttl and plan.marks:
                ttl = np.sign(marks.ttl) * np.int32(plan.marks[Level.CONVERSATION])
                marks = marks._replace(ttl=ttl)
            if route.cache.interval:
                self.mode[rounds] = Mode.INTERVAL
            self._unasked(route, rounds[silent])
            self._place(marks.round.astype(np.int64), [marks])
            stated = ~np.isnan(subject.trace.seconds("request_ttl")[subject.rows[rounds]])
            self.asked[rounds] = stated | (not rules.automatic)
        elif rules and plan.marks:
            self._place(rounds, self._planned(route, policy, dict(plan.marks), rounds, rules))
            self.asked[rounds] = True
        else:
            self._unasked(route, rounds)
        if rules and not rules.in_batches:
            batch = subject.trace.equals("service_tier", "batch")[subject.rows[rounds]]
            self.mode[rounds[batch]] = Mode.OFF
        return Assignment(route, policy, rounds, adjustments, plan.changes_thinking)

    def _unasked(self, route: Route, rounds: Ints) -> None:
        rules = route.cache.marks
        if rules and rules.automatic:
            marks = level_marks(self._subject, rounds, Level.CONVERSATION, rules.short_ttl, rules)
            self._place(rounds, [marks])
        elif route.cache.interval:
            self.mode[rounds] = Mode.INTERVAL

    def _planned(
        self, route: Route, policy: Policy, ttls: dict[Level, float], rounds: Ints, rules: MarkRules
    ) -> list[Marks]:
        subject = self._subject
        scopes = {point.place for point in policy.breakpoints}
        marks = [
            level_marks(subject, rounds, level, ttl, rules)
            for level, ttl in ttls.items()
            if level.name.lower() in scopes
        ]
        for point in policy.breakpoints:
            if isinstance(point.place, int):
                ttl = planned_ttl(route, point.ttl)
                marks.append(block_marks(subject, rounds, point.place, ttl, rules))
        if any(isinstance(place, int) for place in scopes):
            _check_marks(Marks.merge(marks), rules, policy)
        return marks

    def _place(self, rounds: Ints, marks: list[Marks]) -> None:
        self.mode[rounds] = Mode.MARKS
        self._marks += marks


def policy_for(policies: PolicySet, route: Route, agent: str | None) -> Policy:
    return next(
        (policy for name, policy in policies.groups if _matches(name, route, agent)), AS_RECORDED
    )


def planned_ttl(route: Route, ttl: Ttl) -> float:
    """The lifetime that the adapter sends for one that is asked for."""
    options = Options(prompt_cache=PromptCache.of({Level.CONVERSATION: ttl}))
    return route.adapter.plan(options, route.model).marks[Level.CONVERSATION]


def _needs_system(route: Route, policy: Policy) -> bool:
    """The policy caches the system prompt apart from the history."""
    if policy.kind == "explicit":
        return route.has_resources
    return route.cache.marks is not None and policy.sets_system_apart


def _level_ttls(policy: Policy) -> dict[Level, Ttl]:
    named = {Level[p.place.upper()]: p.ttl for p in policy.breakpoints if isinstance(p.place, str)}
    # Recorded marks and those on numbered blocks are planned as the conversation's would be.
    other = policy.breakpoints[0].ttl if policy.breakpoints else policy.recorded_ttl
    return named or ({Level.CONVERSATION: other} if other else {})


def _matches(name: str | None, route: Route, agent: str | None) -> bool:
    names = route.names | {(agent or "main").lower()}
    return name is None or name.lower() in names or set(name.lower().split("@", 1)) <= names


def unmatched_groups(subject: Subject, policies: PolicySet) -> set[str]:
    """The names in a policy that stand for none of the subject's rounds."""
    names = {name for name, _ in policies.groups if name and name.lower() not in AGENTS}
    return {n for n in names if not any(_matches(n, *cell[:2]) for cell in subject.cells)}


def refuse_groups(policies: PolicySet, unmatched: set[str]) -> None:
    if unmatched:
        cause = f"no agent or model is called {min(unmatched)!r}"
        raise InputError(f"bad policy {str(policies)!r}: {cause}")


def _check_marks(marks: Marks, rules: MarkRules, policy: Policy) -> None:
    if np.bincount(marks.round).max(initial=0) > rules.max_marks:
        raise InputError(f"policy {policy} needs more than the {rules.max_marks} marks allowed")
    ordered = marks.take(np.lexsort((-marks.ttl, marks.tokens, marks.round)))
    lengthens = (np.diff(ordered.round) == 0) & (np.diff(ordered.ttl) > 0)
    if rules.long_marks_first and lengthens.any():
        raise InputError(f"policy {policy} puts a long TTL after a short one, which is refused")

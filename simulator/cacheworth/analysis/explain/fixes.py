"""What to change, and what a replay with the change saves."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Final

import numpy as np

from cacheworth.accounting import Amounts
from cacheworth.analysis.compare.estimates import Estimator
from cacheworth.analysis.compare.result import ranged
from cacheworth.analysis.explain.causes import CAUSES, Cause
from cacheworth.analysis.explain.edits import BlockChanges
from cacheworth.analysis.explain.mending import mended
from cacheworth.analysis.explain.result import Fix, RankedCause
from cacheworth.analysis.explain.texts import Pattern
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.analysis.replay.schedule import AS_RECORDED
from cacheworth.model.arrays import Bools, Ints, members
from cacheworth.model.errors import InputError
from cacheworth.model.policy import Policy, PolicySet, Ttl
from cacheworth.model.prompts import Prompts

MOST_MENDS: Final = 4
_WORTH_A_REPLAY: Final = 0.02
"""The least share of the gap, or of the lost tokens, for which a fix is tried."""

_MENDS: Final = {
    Pattern.TIMESTAMP: "Take the timestamp out of {}",
    Pattern.DATE: "Take the date out of {}",
    Pattern.UUID: "Take the UUID out of {}",
    Pattern.ID: "Take the id out of {}",
    Pattern.NUMBER: "Take the changing number out of {}",
    Pattern.TOOL_ORDER: "Send the {} in a fixed order",
    Pattern.KEY_ORDER: "Write the keys of {} in a fixed order",
    Pattern.SETTINGS: "Keep {} the same from call to call",
    Pattern.EDIT: "Keep {} the same from call to call",
}
_AGENTS: Final = (("main", "the main agent"), ("subagent", "subagents"))
_MARK: Final = "Mark the tools, the system prompt and the conversation"
_POLICIES: Final = {
    Cause.NO_MARK: {"short": _MARK, "long": f"{_MARK}, with the long TTL"},
    Cause.UNREAD_WRITE: {
        "tools+system:short": "Mark only the tools and the system prompt",
        "none": "Turn caching off",
    },
    Cause.STORAGE: {"default": "Use no cache resources"},
}


class Fixer:
    """Changes to the prompts build on one another. Each policy is then tried on their result."""

    def __init__(self, run: Simulation, priced: Bools) -> None:
        self._run, self._priced = run, priced

    def fixes(self, causes: list[RankedCause], changes: BlockChanges | None) -> list[Fix]:
        mends = list(self._of_prompts(changes)) if changes else []
        large = [each.cause for each in causes if (each.share or 0) >= _WORTH_A_REPLAY]
        lost = sum(each.cost for each in causes if each.cause in {fix.cause for fix in mends})
        if float(sum(map(_saving_of, mends))) < float(lost) * (1 - _WORTH_A_REPLAY):
            # A steady prefix is of no use until it is marked and lives long enough.
            large += [Cause.EXPIRED, Cause.NO_MARK]
        best: dict[str | None, Fix] = {}
        for cause in dict.fromkeys(large):
            tried = [self._of_policy(cause, *option) for option in self._options(cause).items()]
            if saving := [fix for fix in tried if fix.saving and fix.saving > 0]:
                fix = max(saving, key=_saving_of)
                best.setdefault(fix.policy, fix)
        return mends + sorted(self._with_ranges(list(best.values())), key=_saving_of, reverse=True)

    def _of_prompts(self, changes: BlockChanges) -> Iterator[Fix]:
        """The change that loses most comes first. Undoing it may bring another to light."""
        tried: set[tuple[Pattern, str]] = set()
        least = changes.lost.sum() * _WORTH_A_REPLAY
        while len(tried) < MOST_MENDS and (worst := _worst(changes, tried)):
            pattern, where, pairs = worst
            if changes.lost[pairs].sum() < least:
                return
            if self._run.subject.moved:  # Both replays must read the new model's trace alike.
                self._run = self._with_prompts(changes.subject.prompts)
            tried.add((pattern, where))
            after = self._with_prompts(mended(changes, pattern, pairs))
            cause = CAUSES[np.bincount(changes.cause[pairs]).argmax()]
            yield Fix(_MENDS[pattern].format(where), cause, self._saving(after))
            self._run, changes = after, BlockChanges(after.subject)

    def _options(self, cause: Cause) -> dict[str, str]:
        """The policies that may answer a cause, each with what it asks of the user."""
        subject = self._run.subject
        if subject.timing.undated.any() and cause not in (Cause.NO_MARK, Cause.UNREAD_WRITE):
            return {}
        if cause in (Cause.EXPIRED, Cause.LONG_TTL) and len(self._run.schedule.marks.round):
            return self._ttl_options("long" if cause == Cause.EXPIRED else "short")
        # Only its maker can move the marks of a ready-made client, or hold back its calls.
        if subject.usual_client(np.arange(len(subject))):
            return {}
        if cause == Cause.PARALLEL:
            warmed = self._varied(lambda policy: replace(policy, warm_up="warm"))
            return {warmed: "Hold each burst until its first call has begun to answer"}
        if cause in (Cause.PROVIDER_MISS, Cause.EXPIRED):
            offered = all(route.has_resources for route in subject.routes)
            return {"explicit": "Keep the instructions in a cache resource"} if offered else {}
        return _POLICIES.get(cause, {})

    def _ttl_options(self, ttl: Ttl) -> dict[str, str]:
        policy, action = self._varied(lambda policy: _with_ttl(policy, ttl)), f"Use the {ttl} TTL"
        agents = {agent or "main" for _, agent, _ in self._run.subject.cells}
        if agents != {"main", "subagent"} or len(self._run.policy.groups) > 1:
            return {policy: action}
        today = self._varied(lambda policy: policy)
        apart = {f"{name}={policy};{today}": f"{action} for {who} only" for name, who in _AGENTS}
        return {policy: action} | apart

    def _varied(self, change: Callable[[Policy], Policy]) -> str:
        groups = self._run.policy.groups
        if groups[-1][0] is not None:
            groups += ((None, AS_RECORDED),)
        return str(PolicySet(tuple((name, change(policy)) for name, policy in groups)))

    def _of_policy(self, cause: Cause, policy: str, action: str) -> Fix:
        try:
            return Fix(action, cause, self._saving(Simulation(self._run.caches, policy)), policy)
        except InputError:  # The trace lacks what this policy needs.
            return Fix(action, cause, None, policy)

    def _with_ranges(self, fixes: list[Fix]) -> Iterator[Fix]:
        if not fixes:
            return
        run = self._run
        estimator = Estimator(run.caches, self._priced, np.zeros(len(self._priced), np.int64), 1)
        today = estimator.estimate(str(run.policy), run).cost()
        for fix in fixes:
            gain = today.minus(estimator.estimate(str(fix.policy)).cost())
            _, low, high = ranged(fix.saving, gain)
            yield fix._replace(saving_low=low, saving_high=high)

    def _with_prompts(self, prompts: Prompts) -> Simulation:
        subject, curves = self._run.subject, self._run.caches.curves
        applied = dict.fromkeys(("model", "token_ratio", "compaction"))
        scenario = subject.scenario.model_copy(update=applied)
        caches = Caches(Subject(replace(subject.trace, prompts=prompts), scenario, subject.known))
        # Fitted anew, hit rates would take the recorded misses for the provider's.
        was = {now: subject.cache_of[rounds[0]] for now, rounds in members(caches.subject.cache_of)}
        caches.curves = {now: curves[then] for now, then in was.items() if then in curves}
        return Simulation(caches, self._run.policy)

    def _saving(self, after: Simulation) -> Decimal | None:
        saving = (_by_round(self._run) - _by_round(after))[self._priced]
        return saving.total() if saving.known.all() else None


def _saving_of(fix: Fix) -> Decimal:
    return fix.saving or Decimal()


def _with_ttl(policy: Policy, ttl: Ttl) -> Policy:
    if policy.kind in ("as-recorded", "default"):
        return replace(Policy.parse(f"as-recorded:{ttl}"), warm_up=policy.warm_up)
    return replace(policy, breakpoints=tuple(replace(p, ttl=ttl) for p in policy.breakpoints))


def _by_round(run: Simulation) -> Amounts:
    total, origin = run.costs["total_cost"], run.rows.origin
    return total if origin is None else total.by_group(origin, len(run.subject.trace))


def _worst(
    changes: BlockChanges, tried: set[tuple[Pattern, str]]
) -> tuple[Pattern, str, Ints] | None:
    """The untried change that loses most tokens and can be undone, with the pairs that show it."""
    lost = changes.lost * ~np.isin(changes.cause, [Cause.MODEL.code, Cause.COMPACTION.code])
    by_difference = np.bincount(changes.difference, lost, len(changes.differences))
    numbers: dict[tuple[Pattern, str], list[int]] = {}
    for number, each in enumerate(changes.differences):
        if each.pattern in _MENDS and by_difference[number] and each[:2] not in tried:
            numbers.setdefault((each.pattern, each.where), []).append(number)
    if not numbers:
        return None
    worst = max(numbers, key=lambda key: by_difference[numbers[key]].sum())
    return *worst, np.flatnonzero(np.isin(changes.difference, numbers[worst]) & (lost > 0))

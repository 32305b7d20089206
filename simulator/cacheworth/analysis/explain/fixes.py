"""What to change, and what a replay with the change saves."""

from collections.abc import Iterator
from dataclasses import replace
from decimal import Decimal
from typing import Final

import numpy as np

from cacheworth.accounting import Amounts
from cacheworth.analysis.explain.causes import CAUSES, Cause
from cacheworth.analysis.explain.edits import BlockChanges
from cacheworth.analysis.explain.mending import mended
from cacheworth.analysis.explain.result import Fix, RankedCause
from cacheworth.analysis.explain.texts import Pattern
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.model.arrays import Bools, Ints
from cacheworth.model.errors import InputError
from cacheworth.model.policy import PolicySet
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
_POLICIES: Final = {
    Cause.EXPIRED: {"long": "Use the long TTL"},
    Cause.LONG_TTL: {"short": "Use the short TTL"},
    Cause.NO_MARK: {
        "short": "Mark the tools, the system prompt and the conversation",
        "long": "Mark the tools, the system prompt and the conversation, with the long TTL",
    },
    Cause.UNREAD_WRITE: {
        "tools+system:short": "Mark only the tools and the system prompt",
        "none": "Turn caching off",
    },
    Cause.STORAGE: {"default": "Use no cache resources"},
}


class Fixer:
    def __init__(self, run: Simulation, priced: Bools) -> None:
        self._run, self._priced = run, priced

    def of_prompts(self, changes: BlockChanges) -> Iterator[Fix]:
        """The change that loses most first. One can hide another, so each builds on the last."""
        before, tried = None, set[tuple[Pattern, str]]()
        while len(tried) < MOST_MENDS and (worst := _worst(changes, tried)):
            pattern, where, pairs = worst
            if not tried:
                least = changes.lost.sum() * _WORTH_A_REPLAY
                moved = self._run.subject.routes is not self._run.subject.sources
                before = self._with_prompts(changes.subject.prompts) if moved else self._run
            if changes.lost[pairs].sum() < least or before is None:
                return
            tried.add((pattern, where))
            after = self._with_prompts(mended(changes, pattern, pairs))
            cause = CAUSES[np.bincount(changes.cause[pairs]).argmax()]
            yield Fix(_MENDS[pattern].format(where), cause, self._saving(before, after))
            before, changes = after, BlockChanges(after.subject)

    def of_policy(self, causes: list[RankedCause]) -> Iterator[Fix]:
        """For each large cause the stock policy that answers it best, if any saves."""
        subject = self._run.subject
        # Only its maker can move the marks of a ready-made client, or hold back its calls.
        ready_made = subject.usual_client(np.arange(len(subject))) is not None
        for each in causes:
            if (each.share or 0) < _WORTH_A_REPLAY:
                continue
            if ready_made and each.cause not in (Cause.EXPIRED, Cause.LONG_TTL):
                continue
            fixes = [self._tried(each.cause, *option) for option in self._options(each.cause)]
            saving = [fix for fix in fixes if fix.saving and fix.saving > 0]
            if saving:
                yield max(saving, key=lambda fix: fix.saving or 0)

    def _options(self, cause: Cause) -> list[tuple[str, str]]:
        if cause != Cause.PARALLEL:
            return list(_POLICIES.get(cause, {}).items())
        groups = tuple((name, replace(p, warm_up="warm")) for name, p in self._run.policy.groups)
        return [(str(PolicySet(groups)), "Hold each burst until its first call has answered")]

    def _tried(self, cause: Cause, policy: str, action: str) -> Fix:
        try:
            after = Simulation(self._run.caches, policy)
        except InputError:  # The trace lacks what this policy needs.
            return Fix(action, cause, None, policy)
        return Fix(action, cause, self._saving(self._run, after), policy)

    def _with_prompts(self, prompts: Prompts) -> Simulation:
        subject = self._run.subject
        scenario = subject.scenario.model_copy(update={"model": None, "token_ratio": None})
        caches = Caches(Subject(replace(subject.trace, prompts=prompts), scenario, subject.known))
        # Fitted anew, hit rates would take the recorded misses for the provider's.
        caches.curves = {
            n: self._run.caches.curves[subject.cache_of[np.argmax(caches.subject.cache_of == n)]]
            for n in caches.curves
        }
        return Simulation(caches, self._run.policy)

    def _saving(self, before: Simulation, after: Simulation) -> Decimal | None:
        saving = (_by_round(before) - _by_round(after))[self._priced]
        return saving.total() if saving.known.all() else None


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

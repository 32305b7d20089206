"""What each group should do."""

from dataclasses import dataclass
from typing import Final, Literal

import numpy as np

from cacheworth.analysis.compare.estimates import Estimate, Spread
from cacheworth.analysis.compare.groups import Group
from cacheworth.analysis.replay import Simulation
from cacheworth.analysis.replay.beliefs import Uncertain
from cacheworth.engine.values import NO_NODE
from cacheworth.model.duration import format_duration
from cacheworth.model.wording import percent

WORTH_CHANGING: Final = 0.005
"""A smaller share of the bill is within what a replay of recorded counters gets wrong."""


@dataclass(frozen=True)
class Advice:
    group: Group
    action: Literal["keep", "change", "too close to call"]
    today: str
    policy: str
    """The cheapest on the central assumptions; today's unless another is worth the change."""
    cost: float
    """Of the group, today."""
    saving: Spread
    rival: str | None
    """The nearest alternative that is really different."""
    lead: Spread | None
    """How much more the rival costs."""
    decided_by: Uncertain | None
    """The assumption that does most to put the rival ahead, if any range does."""
    uncached_cost: float
    why_not: str | None = None
    """Why caching does not pay, where it does not."""
    saving_if_shared: float = 0.0
    """What it could still save, had the calls a system prompt in common that counts do not show."""


def advise(
    group: Group,
    number: int,
    today: str,
    baseline: Estimate,
    options: list[Estimate],
    none: Estimate,
) -> Advice:
    now = baseline.cost(number)
    margin = WORTH_CHANGING * now.value
    costs = {option.policy: option.cost(number) for option in options if option.total is not None}
    # Among equals the first listed wins, which is the simplest.
    best = min(costs, key=lambda policy: round(costs[policy].value, 9), default=today)
    changes = best in costs and now.value - costs[best].value > margin
    chosen = costs[best] if changes else now
    leads = {name: cost.minus(chosen) for name, cost in costs.items() if name != today}
    if changes:
        leads = {today: now.minus(chosen)} | leads
    different = {n: lead for n, lead in leads.items() if max(-lead.low, lead.high) > margin}
    flipped = [name for name, lead in different.items() if lead.low < -margin]
    unsure = changes and leads[today].low < 0
    rival = (
        today if unsure else min(flipped or different, key=lambda n: leads[n].value, default=None)
    )
    falls = leads[rival].falls() if rival and (flipped or unsure) else {}
    close = unsure or bool(flipped and not changes)
    return Advice(
        group=group,
        action="too close to call" if close else "change" if changes else "keep",
        today=today,
        policy=best if changes else today,
        cost=now.value,
        saving=now.minus(chosen),
        rival=rival,
        lead=leads[rival] if rival else None,
        decided_by=max(falls, key=lambda about: falls[about], default=None),
        uncached_cost=none.cost(number).value,
    )


def todays_policy(group: Group, baseline: Simulation) -> str:
    """A name for what the group does now."""
    marks, subject = baseline.schedule.marks, baseline.subject
    own = np.zeros(len(subject), np.bool_)
    own[group.rounds] = True
    marks = marks.take(own[marks.round] & (marks.ttl > 0))
    if group.uses_resources:
        return "as-recorded"
    # One long write serves many rounds whose own counters show only short ones.
    if group.client is None and subject.recorded.long_end[group.rounds].any():
        return "as-recorded"
    if not len(marks.round):
        return "default" if any(route.cache.interval for route in group.routes) else "none"
    whole = np.zeros(len(subject), np.bool_)
    whole[marks.round[marks.tokens >= 0.9 * subject.tokens[marks.round]]] = True
    if whole[group.rounds].mean() >= 0.95:
        ttls, counts = np.unique(marks.ttl, return_counts=True)
        if counts.max() >= 0.99 * counts.sum():
            return format_duration(ttls[counts.argmax()])
    return "as-recorded"


def why_caching_fails(group: Group, run: Simulation) -> str:
    """The main reason that a caching policy gains the group nothing."""
    rounds, out = group.rounds, run.outcome
    if (out.cacheable[rounds] == 0).mean() > 0.5:
        minimum = group.routes[0].usual_minimum(run.subject.scenario)
        return f"most prefixes are below the minimum of {minimum:,} tokens"
    if (out.pending[rounds] != NO_NODE).mean() > 0.3:
        return (
            "calls start together, before the first one's write can be read; "
            f"send one call first (--policy {run.policy},warm)"
        )
    written = max(int(out.written[rounds].sum()), 1)
    reused = percent(int(out.read[rounds].sum()) / written)
    subject = run.subject
    repeats = subject.blocks.paths.seen_tokens.any() or subject.counted.inference.grew.any()
    if not repeats and not out.read[rounds].any():
        if subject.has_blocks[rounds].all():
            return "no prompt repeats an earlier one's beginning"
        return "no call continues an earlier one"
    return f"reads come to only {reused} of what is written; prefixes change or expire before reuse"

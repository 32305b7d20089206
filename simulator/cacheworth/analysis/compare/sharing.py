"""What a log of counts cannot rule out: that its conversations begin alike."""

import numpy as np

from cacheworth.analysis.compare.advice import WORTH_CHANGING
from cacheworth.analysis.compare.groups import Group, groups_of
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.model.arrays import Bools
from cacheworth.model.trace import Trace
from cacheworth.model.wording import amount

MAY_SHARE = (
    "This assumes that the calls share no system prompt, which counts do not show; "
    "if they do, give its size with --shared-prefix-tokens."
)
_COUNTERS = ["cached_input_tokens", "cache_created_tokens", "cache_created_long_tokens"]


def saving_if_shared(subject: Subject, group: Group, compared: Bools) -> float:
    """Against no caching, what a mark on the system prompt saves if that is as long as the
    shortest cacheable prompt; 0 if the trace rules it out. `compared` is of the trace's rounds."""
    if not group.ttls() or group.client or subject.scenario.shared_prefix_tokens is not None:
        return 0.0
    rounds = group.rounds[~subject.has_blocks[group.rounds] & compared[subject.rows[group.rounds]]]
    named = subject.trace.holds("conversation")[subject.rows[rounds]]
    broken = named & subject.counted.inference.broken[subject.counted.place[rounds]]
    minimum = group.routes[0].usual_minimum(subject.scenario)
    rounds = np.sort(rounds[~broken & (subject.tokens[rounds] >= minimum)])
    if len(rounds) < 2:
        return 0.0
    frame = subject.base.take(subject.rows[rounds]).frame.drop(columns=_COUNTERS, errors="ignore")
    applied = dict.fromkeys(("model", "token_ratio", "compaction", "response_cache"))
    shared = {"shared_prefix_tokens": int(subject.tokens[rounds].min())}
    caches = Caches(Subject(Trace(frame), subject.scenario.model_copy(update=applied | shared)))
    uncached, *cached = (
        Simulation(caches, policy).costs["total_cost"].floats
        for policy in ["none", *(f"system:{ttl}" for ttl in group.ttls())]
    )
    saving = max(float(np.nansum(uncached - each)) for each in cached)
    return saving if saving > WORTH_CHANGING * np.nansum(uncached) else 0.0


def understated(subject: Subject, groups: list[Group]) -> list[str]:
    """A caveat for groups in which caching pays, but whose conversations all begin uncached."""
    inference = subject.counted.inference
    if subject.scenario.shared_prefix_tokens is not None:
        return []
    for group in groups:
        if not group.ttls() or group.client:
            continue
        counted = subject.counted.place[group.rounds[~subject.has_blocks[group.rounds]]]
        first = counted[~inference.continues[counted]]
        sizes = inference.counts.prompt[
            first[inference.shared_size[inference.counts.family[first]] == 0]
        ]
        sizes = sizes[sizes >= group.routes[0].usual_minimum(subject.scenario)]
        at_stake = (len(sizes) - 1) * sizes.min() if len(sizes) else 0
        if at_stake > WORTH_CHANGING * subject.tokens[group.rounds].sum():
            return [MAY_SHARE]
    return []


def undecided(otherwise: str, saving: float, currency: str) -> str:
    """Makes advice against caching depend on what the log does not show."""
    return (
        "the answer depends on whether the calls share a system prompt, which counts do not show: "
        "give its size with --shared-prefix-tokens. If they do, caching it could save up to "
        f"{amount(saving, currency)} against no caching. If they do not, {otherwise}"
    )


def hidden_sharing(subject: Subject, compared: Bools) -> list[str]:
    """A caveat for a result that finds nothing worth caching."""
    if not any(saving_if_shared(subject, group, compared) for group in groups_of(subject)):
        return []
    return [MAY_SHARE]

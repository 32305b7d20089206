"""Sends rounds through a client that keeps their instructions in a cache resource."""

from typing import Final

import numpy as np

from cacheworth.analysis.replay.schedule import Assignment
from cacheworth.analysis.replay.subject import Subject
from cacheworth.engine.resources import ResourceOutcome, ResourceRounds, run_resources
from cacheworth.model.arrays import UNKNOWN, Ints
from cacheworth.model.duration import format_duration
from cacheworth.model.errors import InputError
from cacheworth.model.prompts import Level

CHARACTERS_PER_TOKEN: Final = 4


def resource_attempts(subject: Subject, assignments: list[Assignment]) -> list[ResourceOutcome]:
    """The attempts of every round under an explicit policy; their `round` is the subject's."""
    by_ttl: dict[float, list[Assignment]] = {}
    for each in assignments:
        if each.policy.kind == "explicit" and each.route.has_resources:
            ttl = each.policy.resource_ttl or subject.scenario.context_cache.ttl
            by_ttl.setdefault(ttl, []).append(each)
    return [_attempts(subject, chosen, ttl) for ttl, chosen in by_ttl.items()]


def _attempts(subject: Subject, assignments: list[Assignment], ttl: float) -> ResourceOutcome:
    scenario, minimum = subject.scenario, np.zeros(len(subject), np.int64)
    for each in assignments:
        if rules := each.route.cache.resource:
            minimum[each.rounds] = each.route.minimum(rules.minimum_tokens, scenario)
            if ttl < (rules.minimum_ttl or 0):
                shortest = format_duration(rules.minimum_ttl or 0)
                raise InputError(f"a cache resource on {each.route.name} lasts at least {shortest}")
    rounds = np.sort(np.concatenate([each.rounds for each in assignments]))
    rounds = rounds[~subject.answered_locally[rounds]]
    if subject.timing.undated[rounds].any():
        raise InputError("storage is paid by the hour, so an explicit policy needs timestamps")
    settings = scenario.context_cache.model_copy(update={"enabled": True, "ttl": ttl})
    node, rows = prefix_nodes(subject)[rounds], subject.rows[rounds]
    tokens = np.where(node >= 0, np.minimum(subject.tree.tokens[node], subject.tokens[rounds]), 0)
    stated = subject.trace.counts("prefix_chars")[rows]
    app_of, apps = subject.trace.labels("app")
    required = np.array([settings.requires(app) for app in [*apps, None]])
    sent = ResourceRounds(
        start=subject.timing.start[rounds],
        identity=node,
        prefix_tokens=tokens,
        prefix_chars=np.where(stated == UNKNOWN, tokens * CHARACTERS_PER_TOKEN, stated),
        minimum_tokens=minimum[rounds],
        required=required[app_of[rows]],
        number=rows + 1,
    )
    attempts = run_resources(sent, settings, scenario.seed)
    return attempts._replace(round=rounds[attempts.round])


def prefix_nodes(subject: Subject) -> Ints:
    """Where each round's instructions, tools and schema end, or `UNKNOWN`."""
    blocks, nodes = subject.blocks, np.empty(len(subject), np.int64)
    block = blocks.last_where(blocks.blocks["level"] != Level.CONVERSATION)
    nodes[blocks.rounds] = np.append(blocks.paths.node_of_block, UNKNOWN)[block]
    nodes[subject.counted.rounds] = subject.counted.shared_node
    return nodes

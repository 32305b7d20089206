"""Fits the observed behaviour of caches and clients to a trace with counters."""

from typing import Any, Final

import numpy as np

from cacheworth.analysis.replay import Caches, Subject
from cacheworth.analysis.replay.prefixes import AGENTS
from cacheworth.analysis.validate.hiding import hidden
from cacheworth.catalog.observed import Client, HitRates, Observed
from cacheworth.model.arrays import UNKNOWN, Ints, members

COVERED_CONVERSATIONS: Final = 0.95
"""A client's range reaches the loss of this share of its conversations."""
LONG_CONVERSATION: Final = 20


def calibrated(seen: Subject) -> Observed:
    """The bundled figures, with each one that `seen` has evidence for fitted to it alone."""
    known, counted = seen.known, seen.counted
    clients = dict(known.clients)
    for name, client in known.clients.items():
        if client in counted.clients:
            rounds = np.flatnonzero(counted.client_of == counted.clients.index(client))
            clients[name] = client.model_copy(update=_prefix_habits(seen, client, rounds))
    known = known.model_copy(update={"clients": clients})

    # Hit rates are fitted under what a blind replay assumes, since that is where they are used.
    blind = Caches(Subject(hidden(seen), seen.scenario, known))
    read = np.full(len(seen.trace), UNKNOWN)
    read[seen.rows] = np.maximum(seen.all_usage.cached_input_tokens[seen.rows], 0)
    read[seen.trace.holds("cache_resource")] = UNKNOWN
    users: dict[int, tuple[HitRates, list[Ints]]] = {}
    for number, rounds in members(blind.subject.cache_of):
        route = blind.subject.routes[number]
        if route.cache.interval and not route.cache.marks:
            curve = blind.listed_curve(number, rounds)
            users.setdefault(id(curve), (curve, []))[1].append(rounds)
    fits = {}
    for key, (curve, parts) in users.items():
        rounds = np.sort(np.concatenate(parts))
        fit = blind.fit(curve, rounds, read[blind.subject.rows[rounds]], weight=0)
        fits[key] = fit.model_copy(update={"odds_spread": curve.odds_spread})

    def refitted(curves: dict[str, HitRates]) -> dict[str, Any]:
        return {"hit_rates": {name: fits.get(id(c), c) for name, c in curves.items()}}

    clients = {name: c.model_copy(update=refitted(c.hit_rates)) for name, c in clients.items()}
    return known.model_copy(update={"clients": clients, **refitted(known.hit_rates)})


def _prefix_habits(seen: Subject, client: Client, rounds: Ints) -> dict[str, Any]:
    inference = seen.counted.inference
    counts = inference.counts
    rounds = rounds[counts.read[rounds] != UNKNOWN]
    warm = rounds[(~inference.grew & (counts.read > 0))[rounds]]
    if not len(warm):
        return {}
    agent_of = seen.counted.subagent * 1
    reads = [counts.read[warm[agent_of[warm] == agent]] for agent in range(len(AGENTS))]
    sizes = np.array([np.median(own if len(own) else counts.read[warm]) for own in reads], np.int64)
    habits: dict[str, Any] = {
        "shared_prefix_tokens": dict(zip(AGENTS, sizes.tolist(), strict=True))
    }

    live = rounds[(inference.witnessed & inference.grew)[rounds]]
    if not len(live):
        return habits
    common = np.minimum(inference.previous_prompt, counts.prompt)[live]
    lost, history = common - counts.read[live], np.maximum(common - sizes[agent_of[live]], 0)
    band = np.searchsorted(client.prompt_limits, counts.prompt[live])
    lost_sum, at_stake = (np.bincount(band, v, len(client.lost_shares)) for v in (lost, history))
    overall = lost.sum() / max(history.sum(), 1)
    shares = np.clip(np.where(at_stake > 0, lost_sum / np.maximum(at_stake, 1), overall), 0, 1)
    habits["lost_shares"] = tuple(shares.round(5).tolist())

    thread = counts.thread[live]
    expected = np.bincount(thread, shares[band] * history)
    long = (np.bincount(thread) >= LONG_CONVERSATION) & (expected > 0)
    if long.any():
        ratios = np.bincount(thread, lost)[long] / expected[long]
        habits["lost_spread"] = round(max(float(np.quantile(ratios, COVERED_CONVERSATIONS)), 1), 1)
    return habits

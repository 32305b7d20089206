"""What a replay takes as true where a log is silent, and how far each belief may be off."""

from enum import StrEnum
from typing import Final, NamedTuple

import numpy as np

from cacheworth.catalog.observed import Client
from cacheworth.engine.inference import Beliefs, Inference
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints, sums_by
from cacheworth.model.notes import Assumption
from cacheworth.model.scenario import Scenario

LOWEST_INTACT: Final = 0.9
LOWEST_INTACT_ACROSS_EXPIRY: Final = 0.8


class Uncertain(StrEnum):
    """The assumptions that give results their range."""

    INTACT = "unchanged history"
    ACROSS_EXPIRY = "prefix intact across an expiry"
    OUTSIDE = "outside entries"
    ORIGINS = "which calls share a prefix"
    WARM = "warm starts"
    FIRST_TOKEN = "time to first token"
    HIT_RATE = "hit rate"
    MINIMUM = "minimum prefix"
    TOKENS = "tokens per block"
    CREATION = "creation charge"


class Doubt(NamedTuple):
    """One assumption at an end of its range."""

    about: Uncertain
    favours_caching: bool


def side(doubt: Doubt | None, about: Uncertain) -> int:
    """1 if the doubt takes this assumption to the end that favours caching, -1 to the other."""
    if doubt is None or doubt.about != about:
        return 0
    return 1 if doubt.favours_caching else -1


class UsageBeliefs:
    """Beliefs about usage-only rounds: the scenario's, else the client's, else the trace's own."""

    def __init__(
        self,
        inference: Inference,
        client_of: Ints,
        clients: list[Client],
        chained: Bools,
        scope: Ints,
        scenario: Scenario,
    ) -> None:
        self._inference, self._scenario = inference, scenario
        self._client_of, self._clients, self._chained = client_of, clients, chained
        counts = inference.counts
        self._unseen = inference.grew & (counts.read == UNKNOWN)
        self._unseen |= inference.fixed_mark & (client_of == UNKNOWN)
        self._lost = np.zeros(len(client_of))
        for index, client in enumerate(clients):
            rows = self._unseen & (client_of == index)
            band = np.searchsorted(client.prompt_limits, counts.prompt[rows])
            self._lost[rows] = np.take(client.lost_shares, band)
        listed = self._per_client("intact_across_expiry", np.nan)
        self._across_expiry = np.where(np.isnan(listed), self._own_intact_share(scope), listed)
        if scenario.intact_across_expiry is not None:
            self._across_expiry[:] = scenario.intact_across_expiry

    def at(self, doubt: Doubt | None) -> Beliefs:
        across = self._across_expiry
        if leaning := side(doubt, Uncertain.ACROSS_EXPIRY):
            across = np.ones_like(across) if leaning > 0 else across * LOWEST_INTACT_ACROSS_EXPIRY
        warm = self._per_client("starts_warm", 0.0)
        if leaning := side(doubt, Uncertain.WARM):
            warm = (self._client_of != UNKNOWN) * float(leaning > 0)
        resumed = warm * (leaning > 0)
        return Beliefs(self._intact(side(doubt, Uncertain.INTACT)), across, warm, resumed)

    def doubts(self) -> list[Doubt]:
        inference, scenario = self._inference, self._scenario
        blind_client = (self._client_of != UNKNOWN) & (inference.counts.read == UNKNOWN)
        open_questions = {
            Uncertain.INTACT: self._unseen.any() and scenario.intact is None,
            Uncertain.ACROSS_EXPIRY: (inference.expired & inference.grew).any()
            and scenario.intact_across_expiry is None,
            Uncertain.WARM: blind_client.any(),
        }
        ends = [
            Doubt(about, end) for about, on in open_questions.items() if on for end in (False, True)
        ]
        central = self.at(None)
        return [end for end in ends if not all(map(np.array_equal, self.at(end), central))]

    def assumptions(self) -> list[Assumption]:
        inference, scenario, notes = self._inference, self._scenario, []
        if (chained := self._chained & inference.grew).any():
            value = f"{chained.sum():,} growing prompts continue the one before"
            source = "the log names no conversations; chained per key, app and model"
            notes.append(Assumption("conversations", value, source, "--conversation"))
        if self._unseen.any():
            share = self._intact(0)[self._unseen].mean()
            value = f"{share:.1%} of the previous prompt recurs in a prompt that has not shrunk"
            notes.append(
                Assumption(Uncertain.INTACT, value, self._source(scenario.intact), "--intact")
            )
        if (expired := inference.expired & inference.grew).any():
            share = self._across_expiry[expired].mean()
            value = f"{share:.1%}, over {expired.sum():,} recorded expiries"
            source = self._source(scenario.intact_across_expiry)
            notes.append(
                Assumption(Uncertain.ACROSS_EXPIRY, value, source, "--intact-across-expiry")
            )
        for index, client in enumerate(self._clients):
            guessed = (self._client_of == index) & (inference.counts.read == UNKNOWN)
            if guessed.any() and scenario.shared_prefix_tokens is None:
                start = "already cached" if client.starts_warm else "cold until the log writes it"
                sizes = (f"{n:,} ({agent})" for agent, n in client.shared_prefix_tokens.items())
                value = f"a shared prefix of about {' or '.join(sizes)} tokens, {start}"
                override = "--shared-prefix-tokens"
                notes.append(Assumption(Uncertain.WARM, value, client.source, override))
        return notes

    def _intact(self, leaning: int) -> Floats:
        if self._scenario.intact is not None:
            return np.where(self._unseen, self._scenario.intact, 1.0)
        if leaning >= 0:
            return 1 - self._lost * (leaning == 0)
        lost = self._lost * self._per_client("lost_spread", 1.0)
        lowest = np.where(self._client_of == UNKNOWN, LOWEST_INTACT, 1 - np.minimum(lost, 1))
        lowest = np.where(self._chained, lowest * self._true_chain_share(), lowest)
        return np.where(self._unseen, lowest, 1.0)

    def _true_chain_share(self) -> Floats:
        """Unrelated prompts grow half the time, so only growth beyond that shows conversations.
        Prompts of one size show nothing."""
        inference = self._inference
        thread = inference.counts.thread
        grew = np.bincount(thread, inference.grew)
        shrank = np.bincount(thread, inference.previous != UNKNOWN) - grew
        longer = inference.grew & (inference.counts.prompt > inference.previous_prompt)
        shares: Floats = np.clip((np.bincount(thread, longer) - shrank) / np.maximum(grew, 1), 0, 1)
        return shares[thread]

    def _own_intact_share(self, scope: Ints) -> Floats:
        """Taken within each scope, so that no scope's replay depends on another."""
        seen = self._inference.witnessed & self._inference.grew
        broken = sums_by(scope, seen & self._inference.broken)
        shares: Floats = 1 - broken / np.maximum(sums_by(scope, seen), 1)
        return shares[scope]

    def _per_client(self, name: str, otherwise: float) -> Floats:
        values = [getattr(client, name) for client in self._clients]
        known = [otherwise if value is None else float(value) for value in values]
        return np.array([*known, otherwise])[self._client_of]

    def _source(self, given: float | None) -> str:
        if given is not None:
            return "given"
        return self._clients[0].source if self._clients else "counts cannot show it"

"""A trace made ready for replay: all the work that no policy changes, done once."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property
from typing import Final, Self

import numpy as np
import pandas as pd

from cacheworth.accounting import Pricer
from cacheworth.analysis.compaction import ORIGIN, compacted
from cacheworth.analysis.inputs import terms_of
from cacheworth.analysis.replay.beliefs import Doubt, Uncertain, side
from cacheworth.analysis.replay.bodies import answer_keys, prompts_of
from cacheworth.analysis.replay.passes import own_usage
from cacheworth.analysis.replay.prefixes import BlockPrefixes, CountedPrefixes, joined
from cacheworth.analysis.replay.recorded import recorded_caching
from cacheworth.analysis.replay.retarget import retarget
from cacheworth.analysis.replay.routes import (
    Route,
    cache_numbers,
    recorded_routes,
    route_assumptions,
    target_route,
)
from cacheworth.analysis.replay.timing import (
    FIRST_TOKEN_RANGE,
    FIRST_TOKEN_SECONDS,
    Timing,
    start_times,
)
from cacheworth.analysis.replay.unnamed import with_named_resources
from cacheworth.catalog import Model
from cacheworth.catalog.observed import Client, Observed, observed
from cacheworth.engine.responses import answered_from_store
from cacheworth.engine.values import NO_LIMIT, Rounds
from cacheworth.model.arrays import UNKNOWN, Bools, Floats, Ints, members
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace, nullable, numbered
from cacheworth.model.usage import UsageColumns

LONGEST_PROMPT: Final = NO_LIMIT // 2
"""A row with more tokens is a sum of many calls, which cannot be replayed."""
_ROUNDS_KEPT_FOR_EACH_DOUBT: Final = 250_000


class Subject:
    """Unless it says otherwise, each array has one entry for each replayed round, in time order."""

    def __init__(self, trace: Trace, scenario: Scenario, known: Observed | None = None) -> None:
        self.scenario = scenario
        self.known = known or observed()
        self.terms = terms_of(scenario, creation_billed=scenario.creation_billed)
        catalog = self.terms.catalog
        trace = with_named_resources(trace.with_model(scenario.model))
        if trace.bodies is not None and (scenario.compaction or scenario.model):
            # Both change the sizes of blocks, so bodies must be blocks first.
            parsed = prompts_of(trace, *recorded_routes(trace, catalog), scenario)
            trace = replace(trace, prompts=parsed)
        if "reported_cost" in trace.frame:
            trace = Pricer(trace, self.terms).trace  # A billed cost may settle a missing count.
        self.logged = trace = compacted(trace, scenario)
        """The trace before any change of model."""
        self.given_row = trace.counts(ORIGIN) if scenario.compaction else np.arange(len(trace))
        """For each of the trace's rounds, the one in the given trace that it is or serves."""
        if not trace.labels("model")[1]:
            raise InputError("the trace names no model; give one with --model")
        self.all_route_of, self.sources = recorded_routes(trace, catalog)
        self.routes = self.sources
        if scenario.model is not None:
            target = target_route(catalog, scenario.model)
            trace, self.routes = retarget(
                trace, self.all_route_of, self.sources, target, scenario.token_ratio
            )
        self.moved = self.routes is not self.sources
        """The rounds go to another model than their bodies were written for."""
        self.trace = trace
        self.prompts = prompts_of(trace, self.all_route_of, self.sources, scenario)

        self.all_usage = own_usage(trace)
        start = start_times(trace)
        rows = np.flatnonzero(self._replayable())
        self.rows: Ints = rows[np.argsort(start[rows], kind="stable")]
        """Where each replayed round stands in the trace."""
        self.route_of = self.all_route_of[self.rows]
        self.timing = Timing(trace, self.rows, start[self.rows], self._readable_on_completion())
        usage = UsageColumns._make(column[self.rows] for column in self.all_usage)
        self.cache_of = np.array(cache_numbers(self.sources))[self.route_of]
        """The first route on the same model: rounds share entries only if they share this."""
        self.scope = self.group()
        self.thread = self._threads()
        asked_ttl = trace.seconds("request_ttl")[self.rows]
        self.recorded = recorded_caching(
            usage, asked_ttl, self.thread, self.scope, self.route_of, self.sources
        )
        stated = trace.counts("prompt_tokens")[self.rows]
        self.tokens = np.where(stated == UNKNOWN, usage.input_tokens, stated)
        """The cacheable prompt; `UNKNOWN` until the blocks have been estimated."""

        self.on_resource = trace.holds("cache_resource")[self.rows]
        """Rounds whose recorded read says nothing of any other cache."""
        self.has_blocks = self.prompts.lengths[self.rows] > 0
        bodies = np.zeros(len(trace)) if trace.bodies is None else trace.bodies
        self.has_body = bodies.astype(np.bool_)[self.rows]
        self.blocks = BlockPrefixes(self)
        self.estimated = self.tokens == UNKNOWN
        self.tokens[self.blocks.rounds] = self.blocks.tokens
        self.counted = CountedPrefixes(self)
        self.tree, self.leaf, self.previous = joined(self.blocks, self.counted)
        self._rounds: dict[Doubt | None, Rounds] = {}

    def __len__(self) -> int:
        return len(self.rows)

    def with_models(self, change: Callable[[Model], Model]) -> Self:
        """The same traffic and the same reading of its log, under other rates or cache rules."""
        changed = copy(self)
        changed.terms = replace(self.terms, catalog=self.terms.catalog.changed(change))
        changed.routes = [replace(r, model=r.model and change(r.model)) for r in self.routes]
        for stale in ("cells", "pricer"):
            vars(changed).pop(stale, None)
        return changed

    def group(self, *columns: str) -> Ints:
        """Number the rounds by their cache and, within it, their values of some columns."""
        within = self.logged.groups("scope", *columns)[0][self.rows]
        return numbered(within * len(self.routes) + self.cache_of)

    @cached_property
    def cells(self) -> list[tuple[Route, str | None, Ints]]:
        """The smallest groups that a policy can tell apart: a route, an agent and their rounds."""
        agent_of, agents = self.trace.labels("agent")
        cell = self.route_of * (len(agents) + 1) + agent_of[self.rows] + 1
        names = [None, *agents]
        return [
            (self.routes[number // len(names)], names[number % len(names)], rounds)
            for number, rounds in members(cell)
        ]

    def usual_client(self, rounds: Ints) -> Client | None:
        """The ready-made client that sent most of some rounds, if the table knows it."""
        client_of, names = self.trace.labels("client")
        usual = int(np.bincount(client_of[self.rows[rounds]] + 1).argmax())
        return self.known.clients.get([None, *names][usual] or "")

    def runs_only_on(self, name: str) -> bool:
        target = target_route(self.terms.catalog, name)
        return all(route.same_model(target) for route in self.routes)

    @cached_property
    def base(self) -> Trace:
        """The trace with what every simulation of it shares: sizes, and none of the log's bill."""
        total = self.trace.counts("input_tokens").copy()
        total[self.rows[self.estimated]] = self.tokens[self.estimated]
        frame = self.trace.frame.drop(columns=["reported_cost", ORIGIN], errors="ignore")
        trace = Trace(frame, skipped=self.trace.skipped, assumptions=self.trace.assumptions)
        return trace.assign(input_tokens=nullable(total))

    @cached_property
    def pricer(self) -> Pricer:
        return Pricer(self.base, self.terms)

    @cached_property
    def answered_locally(self) -> Bools:
        """Rounds that the scenario's response cache spares."""
        store = self.scenario.response_cache
        if store is None:
            return np.zeros(len(self), np.bool_)
        if not self.has_blocks.any():
            raise InputError("a response cache needs request bodies or segments, not counts alone")
        keys = answer_keys(self.logged, self.all_route_of, self.sources)[self.rows]
        request = pd.MultiIndex.from_arrays([self.leaf, self.tokens, keys]).factorize()[0]
        finished = np.fmax(self.trace.seconds("finished_at")[self.rows], self.rounds().ready)
        return answered_from_store(request, self.timing.start, finished, store.ttl)

    def rounds(self, doubt: Doubt | None = None) -> Rounds:
        """The engine's input, with one assumption moved if `doubt` concerns it."""
        if doubt not in self._rounds:
            tokens = self.tokens.astype(np.int32)
            rounds = Rounds.plain(self.timing.start, self.ready(doubt), self.leaf, tokens)
            self.blocks.limit(rounds)
            self.counted.limit(rounds, doubt)
            rounds.outside[self.on_resource] = 0
            if len(self) > _ROUNDS_KEPT_FOR_EACH_DOUBT:
                self._rounds = {key: kept for key, kept in self._rounds.items() if key is None}
            self._rounds[doubt] = rounds
        return self._rounds[doubt]

    def ready(self, doubt: Doubt | None = None) -> Floats:
        return self.timing.ready(self.first_token_seconds(doubt), self._follows)

    def first_token_seconds(self, doubt: Doubt | None = None) -> float:
        if self.scenario.first_token_seconds is not None:
            return self.scenario.first_token_seconds
        fastest, slowest = FIRST_TOKEN_RANGE
        return (FIRST_TOKEN_SECONDS, fastest, slowest)[side(doubt, Uncertain.FIRST_TOKEN)]

    def assumptions(self) -> list[Assumption]:
        notes = route_assumptions(self.routes, self.scenario)
        notes += self.blocks.assumptions() + self.counted.beliefs.assumptions()
        if self.timing.assumed.any():
            given = self.scenario.first_token_seconds is not None
            source = "given" if given else "a round figure; the log does not give it"
            value, override = f"{self.first_token_seconds():g} s", "--first-token-seconds"
            notes.append(Assumption(Uncertain.FIRST_TOKEN, value, source, override))
        if undated := int(self.timing.undated.sum()):
            value = f"{undated:,} run one after another, so nothing expires between them"
            notes.append(Assumption("undated rounds", value, "they have no timestamp"))
        if warm := int((self.rounds().outside > 0).sum()):
            value = (
                f"{warm:,} reads that no logged round explains are free under every caching "
                f"policy, and {self.scenario.outside_survival:.0%} survive a shorter TTL"
            )
            source = "their writers are not in the log"
            notes.append(Assumption(Uncertain.OUTSIDE, value, source, "--outside-survival"))
        if unsure := len(self.counted.origins.rounds):
            value = f"one shared prefix for each app and model; {unsure:,} rounds may have another"
            source = "counts do not show whose entry a call read; name conversations and apps"
            notes.append(Assumption(Uncertain.ORIGINS, value, source))
        return notes

    @cached_property
    def _follows(self) -> Ints:
        """The round whose reply each round carries."""
        previous, start = self.previous, self.timing.start
        named = self.trace.holds("conversation")[self.rows]
        grew = self.tokens > self.tokens[previous]
        later = start > start[previous]
        same_conversation = named & (self.thread == self.thread[previous])
        carries = np.where(same_conversation, grew | later, grew & later)
        return np.where(carries, previous, UNKNOWN)

    def _threads(self) -> Ints:
        by_conversation = self.group("conversation")
        named = self.trace.holds("conversation")[self.rows]
        if named.all():
            return by_conversation
        by_app = self.group("app", "agent")
        return np.where(named, by_conversation, by_conversation.max() + 1 + by_app)

    def _replayable(self) -> Bools:
        trace, usage = self.trace, self.all_usage
        size = usage.input_tokens
        parts = np.maximum(usage.cached_input_tokens, 0)
        parts += np.maximum(usage.cache_created_tokens, 0) * np.isnan(
            trace.seconds("storage_seconds")
        )
        sized = np.where(size == UNKNOWN, self.prompts.lengths > 0, parts <= size)
        if (size == UNKNOWN).any():
            size = np.maximum(size, self.prompts.sum(self.prompts.blocks["tokens"]))
        sized &= size <= LONGEST_PROMPT
        return sized & ~trace.equals("kind", "failed", "allocation") & ~trace.flags("free")

    def _readable_on_completion(self) -> Bools:
        rules = [route.cache.marks or route.cache.interval for route in self.routes]
        late = [rule is not None and rule.readable_at == "completion" for rule in rules]
        return np.array(late)[self.route_of]

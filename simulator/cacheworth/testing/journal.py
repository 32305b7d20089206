"""The rounds that the offline provider has served, and their ledger."""

from typing import Any, Final

import numpy as np

from cacheworth.accounting import Ledger, Pricer, Terms
from cacheworth.analysis.replay import hit_rates
from cacheworth.analysis.replay.beliefs import Uncertain
from cacheworth.analysis.replay.caches import stated_curve
from cacheworth.analysis.replay.routes import Route, route_assumptions
from cacheworth.analysis.replay.timing import OUTPUT_TOKENS_PER_SECOND
from cacheworth.model.adjustments import Adjustment, format_adjustments
from cacheworth.model.notes import Assumption
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import COLUMNS, TIME, Trace, moments
from cacheworth.readers.joins.resources import book_resources
from cacheworth.readers.rounds import Round

_FIELDS: Final = [name for name in Round.__struct_fields__ if name in COLUMNS]
_ALWAYS: Final = ("timestamp", "model", "input_tokens")


class Journal:
    def __init__(self, scenario: Scenario, terms: Terms) -> None:
        self._scenario, self._terms = scenario, terms
        self._rounds: list[Round] = []
        self._remarks: dict[str, list[str | None]] = {"cache_status": [], "adjustments": []}
        self._routes: dict[Route, None] = {}

    def add(
        self,
        call: Round,
        route: Route | None = None,
        status: str | None = None,
        adjustments: tuple[Adjustment, ...] = (),
    ) -> None:
        self._rounds.append(call)
        self._remarks["cache_status"].append(status)
        self._remarks["adjustments"].append(format_adjustments(adjustments))
        if route is not None:
            self._routes[route] = None

    def trace(self) -> Trace:
        columns: dict[str, Any] = dict(self._remarks)
        for name in _FIELDS:
            values = [getattr(call, name) for call in self._rounds]
            if name in _ALWAYS or values.count(None) < len(values):
                is_time = COLUMNS[name] == TIME
                columns[name] = moments(np.array(values, np.float64)) if is_time else values
        bodies = np.array([call.body for call in self._rounds], object)
        return book_resources(Trace.from_columns(columns, bodies=bodies))

    def ledger(self) -> Ledger:
        ledger = Pricer(self.trace(), self._terms).ledger(assumptions=self._assumptions())
        ledger.config_hash = self._scenario.config_hash
        return ledger

    def _assumptions(self) -> list[Assumption]:
        scenario, source = self._scenario, "the offline provider"
        pace = (
            f"{scenario.first_token_seconds:g} s, then {OUTPUT_TOKENS_PER_SECOND} tokens a second"
        )
        notes = [Assumption(Uncertain.FIRST_TOKEN, pace, source, "first_token_seconds")]
        if scenario.count_tokens is None:
            notes.append(Assumption("tokens", "estimated", "no tokenizer is run", "count_tokens"))
        notes += route_assumptions(list(self._routes), scenario)
        allocated = any(call.kind == "allocation" for call in self._rounds)
        for route in self._routes:
            if route.cache.interval:
                notes.append(hit_rates.assumption(stated_curve(route, scenario), str(route.name)))
            if allocated and route.cache.resource and route.cache.resource.creation_billed is None:
                value = "the input price" if scenario.creation_billed else "none"
                source = "the Gemini API does not say"
                notes.append(Assumption(Uncertain.CREATION, value, source, "creation_billed"))
        return notes

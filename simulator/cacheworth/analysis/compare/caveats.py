"""What a comparison leaves out or cannot answer."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Final, Self

import numpy as np

from cacheworth.accounting import Pricer, Terms
from cacheworth.analysis.compare.contest import Contest, with_known_output
from cacheworth.analysis.compare.estimates import Estimate
from cacheworth.analysis.inputs import terms_of
from cacheworth.analysis.replay import Subject
from cacheworth.model.arrays import UNKNOWN, Bools
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace
from cacheworth.model.wording import amount, listed, percent

LEADS_THE_VERDICT: Final = 0.2
FAR_FROM_THE_BILL: Final = 0.05
OUTLIVED: Final = 1.2
"""An entry may last a little beyond its TTL, but not this many times as long."""
OUTLIVED_SHARE: Final = 0.002
"""Rewriting this share of all tokens adds about 2% to the input bill of a cache that works."""


@dataclass(frozen=True)
class Coverage:
    share: float
    rounds: int
    cause: str
    damaged: int
    output_known: bool
    undated: bool
    """Some rounds with a choice of TTL have no timestamps."""
    storage_left_out: bool

    @classmethod
    def of(cls, today: Contest, compared: Bools) -> Self:
        trace, compared = today.subject.base, compared[today.subject.given_row]
        tokens = np.maximum(trace.counts("input_tokens"), 0) + np.maximum(
            trace.counts("output_tokens"), 0
        )
        cause = "" if compared.all() else _cause(today, ~compared)
        if not tokens[compared].any() and not compared.all():
            raise InputError(f"no round can be priced: {cause}")
        share = float(tokens[~compared].sum() / max(tokens.sum(), 1))
        damaged = sum(skip.damaged for skip in trace.skipped)
        undated = any(group.ttls() and not group.dated for group in today.groups)
        storage = not np.isnan(trace.seconds("storage_seconds")[~compared]).all()
        rounds = int((~compared).sum())
        return cls(share, rounds, cause, damaged, today.output_known, undated, storage)

    def sentences(
        self, simulated: Decimal | None, recorded: Decimal | None, currency: str
    ) -> tuple[list[str], list[str]]:
        """What goes before the advice, and what goes after."""
        opening: list[str] = []
        closing: list[str] = []
        if self.rounds:
            rounds = f"{self.rounds:,} round{'s' * (self.rounds > 1)}"
            share = percent(self.share).capitalize()
            text = f"{share} of the tokens ({rounds}) are left out: {self.cause}."
            (opening if self.share > LEADS_THE_VERDICT else closing).append(text)
        if self.storage_left_out:
            opening.append(
                "Some cache resources cannot be priced, so their storage is in no figure and they "
                "look cheaper than they are."
            )
        if self.damaged:
            closing.append(
                f"The figures are incomplete: {self.damaged:,} damaged records were skipped."
            )
        if self.undated:
            closing.append(
                "Without timestamps nothing expires in the replay, so caching is shown at its "
                "best and this is no verdict on the TTL."
            )
        if not self.output_known:
            closing.append(
                "A change of thinking makes the output's length unknown, so totals are too and "
                "savings are on input alone; --output-tokens gives a figure."
            )
        if recorded and simulated and abs(simulated / recorded - 1) > FAR_FROM_THE_BILL:
            closing.append(
                f"Take care: today's setup replays at {amount(simulated, currency)}, but the "
                f"recorded counts cost {amount(recorded, currency)}."
            )
        return opening, closing


def unpriced(estimates: Iterable[Estimate]) -> list[str]:
    """Says which policies have no total, since one of them might have won."""
    reasons = {each.policy: each.unknown_reason for each in estimates if each.unknown_reason}
    if not reasons:
        return []
    return [
        f"There is no price for {listed(list(reasons), 2)}, which might cost less: "
        f"{next(iter(reasons.values()))} (see --prices)."
    ]


def recorded_cost(trace: Trace, terms: Terms, compared: Bools) -> Decimal | None:
    bill = Pricer(trace, terms).costs()["total_cost"]
    return bill.total(compared) if bill.known[compared].all() else None


def with_absent_reads_as_misses(trace: Trace) -> Trace:
    """Some APIs omit a read of 0. An absent write stays unknown: every read was once written."""
    absent = (trace.counts("cached_input_tokens") == UNKNOWN) & (trace.counts("input_tokens") >= 0)
    if not absent.any():
        return trace
    note = Assumption("absent cached counts", f"0 on {absent.sum():,} rounds", "taken as misses")
    trace = trace.assign(cached_input_tokens=trace.column("cached_input_tokens").mask(absent, 0))
    return replace(trace, assumptions=(*trace.assumptions, note))


def likely_bill(trace: Trace, scenario: Scenario, compared: Bools) -> Decimal | None:
    """The recorded cost on a replay's own assumptions, to hold the replay of today against."""
    if scenario.output_tokens is not None or not trace.holds("cached_input_tokens").any():
        return None
    terms = terms_of(scenario, creation_billed=scenario.creation_billed)
    return recorded_cost(with_absent_reads_as_misses(with_known_output(trace)), terms, compared)


def unstated_ttl(subject: Subject) -> list[str]:
    """Warns where writes are taken to be short, yet history outlives the short TTL."""
    inference, rounds = subject.counted.inference, subject.counted.rounds
    counts = inference.counts
    paused = np.flatnonzero(inference.grew & (inference.gap > OUTLIVED * counts.ttl))
    paused = paused[(inference.previous_end[paused] > 0)]
    rows = subject.rows[rounds[inference.previous[paused]]]
    unstated = subject.all_usage.cache_created_long_tokens[rows] == UNKNOWN
    unstated &= np.isnan(subject.trace.seconds("request_ttl")[rows])
    read = counts.read[paused[unstated & inference.read_previous[paused]]]
    if (hits := len(read)) < 2 or read.sum() <= OUTLIVED_SHARE * counts.prompt.sum():
        return []
    return [
        f"The log gives no TTL, so the figures take the short one, but {hits:,} calls read their "
        "history after it would have expired. If you use the long TTL, the figures for the short "
        "one and for today are too low: add a cache_created_long_tokens column."
    ]


def open_questions(contest: Contest) -> list[str]:
    """What the trace cannot answer, and what to supply so that it can."""
    choosing = [
        group
        for group in contest.groups
        if group.client is None and (group.ttls() or any(r.has_resources for r in group.routes))
    ]
    notes = []
    if any(not group.dated for group in contest.groups):
        notes.append("Rounds without timestamps support no verdict on TTL or storage; supply them.")
    if any(not contest.subject.has_blocks[g.rounds].any() and not g.shows_system for g in choosing):
        notes.append(
            "Counts do not show what conversations share. Give --shared-prefix-tokens to count "
            "it, and to try caching the system prompt alone or in a cache resource."
        )
    return notes


def _cause(today: Contest, left_out: Bools) -> str:
    subject, run = today.subject, today.baseline_run
    unlisted = []
    for number, route in enumerate(subject.routes):
        rows = np.flatnonzero(left_out & (subject.all_route_of == number))
        if route.model is None and len(rows):
            host = subject.trace.label("provider", rows[0])
            unlisted.append(
                (route.name or "rounds with no model") + (f" on {host}" if host else "")
            )
    if unlisted:
        return f"the price table lacks {listed(unlisted)} (see --prices)"
    reasons = run.pricer.ledger(run.rows.trace).unknown_reasons
    return next(iter(reasons), "one of the models asked for has no price for them")

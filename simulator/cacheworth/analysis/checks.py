"""Checks on a ledger, for a test or a build. An unknown value fails a check about it."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, Final, NamedTuple

import numpy as np
import pandas as pd

from cacheworth.accounting import Ledger
from cacheworth.accounting.evidence import count_of
from cacheworth.analysis.diff import ROUNDS_SHOWN, Diff, ledger_of
from cacheworth.analysis.explain import Cause, Explanation, explain
from cacheworth.analysis.explain.causes import MEANINGS
from cacheworth.analysis.inputs import ScenarioLike, scenario_of
from cacheworth.model.adjustments import NOTHING_CACHED, SEPARATOR, nothing_was_cached
from cacheworth.model.arrays import Bools
from cacheworth.model.displayed import Displayed
from cacheworth.model.duration import format_duration
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.model.scenario import Scenario
from cacheworth.model.wording import amount, listed, printable

Number = Decimal | float | str

_UNSTABLE: Final = [c for c in Cause if c.is_change and c not in (Cause.MODEL, Cause.COMPACTION)]
"""A change of model and a compaction are made on purpose."""
_WORTH_LISTING: Final = 0.01
"""Of the dearest miss."""


class Check(NamedTuple):
    name: str
    """cost, hit rate, stable prefix, no dropped option, no unknowns or stored ledger."""
    passed: bool
    expected: str
    found: str
    details: tuple[str, ...] = ()
    """For a failure, a line for each round that is most to blame."""

    def __str__(self) -> str:
        head = f"{self.name}: expected {self.expected}, found {self.found}"
        return "\n  ".join((head, *self.details))


@dataclass(frozen=True, repr=False)
class Checks(Displayed):
    checks: Sequence[Check]
    ledger: Ledger

    def __repr__(self) -> str:
        return f"<Checks: {self.verdict}>"

    @property
    def passed(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def assumptions(self) -> tuple[Assumption, ...]:
        return self.ledger.assumptions

    @property
    def verdict(self) -> str:
        failed = [check.name for check in self.checks if not check.passed]
        count = f"{len(self.checks)} check{'s' * (len(self.checks) != 1)}"
        if not failed:
            return f"{count} passed."
        return f"{len(failed)} of {count} failed: {listed(failed, len(failed))}."

    @cached_property
    def frame(self) -> pd.DataFrame:
        """One row for each check."""
        rows = [(*check[:-1], "\n".join(check.details) or None) for check in self.checks]
        types = dict.fromkeys(Check._fields, "string") | {"passed": "boolean"}
        return pd.DataFrame(rows, columns=list(Check._fields)).astype(types)

    def summary(self) -> dict[str, Any]:
        return {
            "verdict": self.verdict,
            "passed": self.passed,
            "rounds": len(self.ledger),
            "checks": [check._asdict() | {"details": list(check.details)} for check in self.checks],
            "assumptions": [str(assumption) for assumption in self.assumptions],
        }


class Checker:
    """Each public method is one check."""

    def __init__(self, ledger: Ledger, scenario: Scenario, quote: bool = False) -> None:
        """`quote` lets a failure show a little of the prompts that differ."""
        self.ledger, self._scenario, self._quote = ledger, scenario, quote
        self._billed = ~ledger.trace.flags("free")

    def cost_at_most(self, limit: Number) -> Check:
        most, currency = _number(limit, "a cost limit"), self.ledger.currency
        name, expected = "cost", f"at most {most:f} {currency}"
        if unknown := self._unless_known(name, expected, ~self.ledger.costs["total_cost"].known):
            return unknown
        cost = self.ledger.totals()["total_cost"]
        return self._judged(name, cost <= most, expected, f"{cost:f} {currency}")

    def hit_rate_at_least(self, share: Number) -> Check:
        """The share of all input tokens that were read from a cache, such as 0.8 or `80%`."""
        least = _number(str(share).removesuffix("%"), "a hit rate")
        least /= 100 if str(share).endswith("%") else 1
        if least > 1:
            raise InputError(f"a hit rate is from 0 to 1, or a percentage such as {share}%")
        name, expected = "hit rate", f"at least {(100 * least).normalize():f}%"
        uncounted = self.ledger.column("uncached_input_tokens").isna().to_numpy()
        if unknown := self._unless_known(name, expected, uncounted):
            return unknown
        read, sent = (
            int(self.ledger.trace.counts(column)[self._billed].sum())
            for column in ("cached_input_tokens", "input_tokens")
        )
        rate = Fraction(read, max(sent, 1))
        found = f"{int(rate * 1000) / 10}% ({read:,} of {sent:,} input tokens)"
        return self._judged(name, rate >= Fraction(least), expected, found)

    def prefix_stable(self) -> Check:
        name, expected = "stable prefix", "no change before reusable content"
        if unknown := self._unless_known(
            name, expected, ~self.ledger.costs["estimated_cost"].known
        ):
            return unknown
        if isinstance(self._explanation, InputError):
            return Check(name, False, expected, f"unknown: {self._explanation}")
        misses = self._explanation.misses
        changed = misses[misses["cause"].isin(_UNSTABLE) & (misses["tokens"] > 0)]
        if len(changed):
            cost = amount(changed["cost"].sum(), self.ledger.currency)
            found = f"a change on {count_of(changed['row'].nunique())}, costing {cost}"
            return Check(name, False, expected, found, self._blame(_UNSTABLE))
        reason = "counts alone do not show whether its prefix held"
        unknown = self._unless_known(name, expected, self._prefix_unseen(misses), reason)
        return unknown or Check(name, True, expected, "no change")

    def no_dropped_option(self) -> Check:
        name, expected = "no dropped option", "none"
        cells, unseen = self._adjustments()
        rows = np.flatnonzero(cells.str.contains("Dropped(", regex=False))
        if not len(rows):
            reason = "the log does not show whether its marks had an effect"
            unknown = self._unless_known(name, expected, unseen, reason)
            return unknown or Check(name, True, expected, "none")
        lines = (
            f"{self._round(row)}: {each}"
            for row in rows[:ROUNDS_SHOWN]
            for each in cells.iloc[row].split(SEPARATOR)
            if each.startswith("Dropped(")
        )
        found = f"one on {count_of(len(rows))}"
        return Check(name, False, expected, found, _shown(lines, len(rows)))

    def no_unknowns(self) -> Check:
        name, expected = "no unknowns", "every round's cost"
        unknown = self._unless_known(name, expected, ~self.ledger.costs["total_cost"].known)
        return unknown or Check(name, True, expected, f"all {len(self.ledger):,}")

    def equals(self, stored: Ledger) -> Check:
        name, expected = "stored ledger", "the same rounds and costs"
        if unknown := self._unless_known(name, expected, ~self.ledger.costs["total_cost"].known):
            return unknown
        changes = Diff(stored, self.ledger)
        if not changes.differs:
            return Check(name, True, expected, "no difference")
        lines = _shown(map(str, changes.rounds()), changes.differing_rounds)
        dearer = (changes.totals["total_cost"].amount or 0) > 0
        found = changes.verdict.removesuffix(".")
        return Check(name, False, expected, found, lines + (self._blame() if dearer else ()))

    def _judged(self, name: str, passed: bool, expected: str, found: str) -> Check:
        return Check(name, passed, expected, found, () if passed else self._blame())

    def _unless_known(
        self, name: str, expected: str, unknown: Bools, reason: str | None = None
    ) -> Check | None:
        """A failure if the figures of some rounds are unknown, or if rounds may be missing."""
        ledger, rows = self.ledger, np.flatnonzero(unknown & self._billed)
        if damaged := [skip for skip in ledger.skipped if skip.damaged]:
            found = f"unknown: damaged records were skipped ({len(damaged):,})"
            return Check(name, False, expected, found, _shown(map(str, damaged[:ROUNDS_SHOWN])))
        if not len(rows):
            return None if self._billed.any() else Check(name, False, expected, "no answered call")
        reasons = ledger.column("unknown_reason").astype("str").fillna("a count is not reported")
        lines = (f"{self._round(r)}: {reason or reasons.iloc[r]}" for r in rows[:ROUNDS_SHOWN])
        details = _shown(lines, len(rows)) + _shown(ledger.notes)
        return Check(name, False, expected, f"unknown on {count_of(len(rows))}", details)

    def _adjustments(self) -> tuple["pd.Series[str]", Bools]:
        """Each round's adjustments, and where they are open. A log shows only marks in vain."""
        trace, cells = self.ledger.trace, self.ledger.column("adjustments").astype("str")
        asked = (trace.seconds("request_ttl") > 0) & self._billed
        read, written = trace.counts("cached_input_tokens"), trace.counts("cache_created_tokens")
        disabled = (self.ledger.column("cache_status") == "disabled").to_numpy()
        if trace.prompts is not None:
            asked |= disabled & (trace.prompts.sum(trace.prompts.blocks["mark"] > 0) > 0)
        asked &= "adjustments" not in trace.frame  # A simulation has made its own report.
        cells = cells.mask(asked & nothing_was_cached(read, written), str(NOTHING_CACHED))
        return cells, (asked & (read <= 0) & (written <= 0)) | (disabled & self._counts_only())

    def _prefix_unseen(self, misses: pd.DataFrame) -> Bools:
        """Rounds whose counters could hide a changed prefix."""
        status = self.ledger.column("cache_status")
        unseen: Bools = (status.isna() | (status == "disabled")).to_numpy(copy=True)
        unexplained = misses["cause"].isin([Cause.PROVIDER_MISS, Cause.UNKNOWN])
        unseen[misses["row"][unexplained].to_numpy(np.int64)] = True
        return unseen & self._counts_only()

    def _counts_only(self) -> Bools:
        trace = self.ledger.trace
        bare = np.ones(len(trace), np.bool_) if trace.bodies is None else pd.isna(trace.bodies)
        return bare if trace.prompts is None else bare & (trace.prompts.lengths == 0)

    @cached_property
    def _explanation(self) -> Explanation | InputError:
        # What is checked is the ledger as it stands, and only changes that its rounds show.
        kept = {"prices", "prices_at", "currency", "exchange_rate", "count_tokens", "hit_rates"}
        kept |= {"first_token_seconds", "implicit_ttl", "minimum_tokens", "creation_billed"}
        settings = {name: getattr(self._scenario, name) for name in kept}
        try:
            return explain(self.ledger.trace, quote=self._quote, intact_across_expiry=1, **settings)
        except InputError as error:
            return error

    def _blame(self, causes: Sequence[Cause] = tuple(Cause)) -> tuple[str, ...]:
        """The dearest misses, and what would mend them."""
        if isinstance(self._explanation, InputError):
            return ()
        misses, currency = self._explanation.misses, self.ledger.currency
        misses = misses[misses["cause"].isin(causes) & (misses["cause"] != Cause.FIRST_USE)]
        misses = misses[misses["cost"] >= _WORTH_LISTING * max([0, *misses["cost"].nlargest(1)])]
        dearest = misses.nlargest(ROUNDS_SHOWN, "cost").sort_index()
        fixes = (
            f"fix: {fix.action} (saves up to {amount(fix.saving, currency)})"
            for fix in self._explanation.fixes
            if fix.cause in causes and (fix.saving or 0) > 0
        )
        lines = map(self._miss, dearest.to_dict("records"))
        return _shown(lines, len(misses)) + _shown(fixes)

    def _miss(self, miss: dict[Any, Any]) -> str:
        stated = {name: value for name, value in miss.items() if pd.notna(value)}
        why = stated.get("detail") or MEANINGS.get(Cause(miss["cause"]), "")
        if "expired_by" in stated:
            why = f"{format_duration(math.ceil(stated['expired_by']))} past the TTL"
        if "diverged_at" in stated:
            why += f" in {stated['diverged_at']}"
        if "against_row" in stated:
            why += f", against round {stated['against_row'] + 1}"
        if "quote" in stated:
            why += f": {stated['quote']}"
        cost = f"{miss['tokens']:,} tokens, {amount(miss['cost'], self.ledger.currency)}"
        return f"{self._round(miss['row'])}: {miss['cause']} ({why}); {cost}"

    def _round(self, row: int) -> str:
        file, line = (self.ledger.trace.label(name, row) for name in ("source_file", "source_line"))
        return f"round {row + 1}" + (f" ({':'.join(filter(None, (file, line)))})" if file else "")


def check(
    trace: Any,
    *,
    max_cost: Number | None = None,
    min_hit_rate: Number | None = None,
    stable_prefix: bool = False,
    no_dropped: bool = False,
    no_unknowns: bool = False,
    equals: Any = None,
    quote: bool = False,
    absent_as_zero: bool = False,
    scenario: ScenarioLike = None,
    **settings: Any,
) -> Checks:
    """Run the checks that are asked for on a ledger or a log. `settings` are scenario keys."""
    chosen = scenario_of(scenario, **settings)
    priced = partial(ledger_of, scenario=chosen, absent_as_zero=absent_as_zero)
    checker = Checker(priced(trace), chosen, quote)
    asked: list[tuple[bool, Callable[[], Check]]] = [
        (max_cost is not None, lambda: checker.cost_at_most(str(max_cost))),
        (min_hit_rate is not None, lambda: checker.hit_rate_at_least(str(min_hit_rate))),
        (stable_prefix, checker.prefix_stable),
        (no_dropped, checker.no_dropped_option),
        (no_unknowns, checker.no_unknowns),
        (equals is not None, lambda: checker.equals(priced(equals))),
    ]
    if not (checks := [run() for wanted, run in asked if wanted]):
        raise InputError("no check is asked for; name one, such as --max-cost or --stable-prefix")
    return Checks(list(_without_repeats(checks)), checker.ledger)


def _without_repeats(checks: list[Check]) -> Iterator[Check]:
    first: dict[tuple[str, ...], str] = {}
    for each in checks:
        name = first.setdefault(each.details, each.name)
        repeats = each.details and name != each.name
        yield each._replace(details=(f"the same rounds as for {name}",)) if repeats else each


def _number(value: Number, name: str) -> Decimal:
    with suppress(InvalidOperation):
        number = Decimal(str(value).removeprefix("$"))
        if number >= 0 and number.is_finite() and abs(number.adjusted()) < 30:
            return number
    raise InputError(f"{name} is a number from 0 up, such as 0.25, and not {value!r}")


def _shown(lines: Iterable[str], of: int = 0) -> tuple[str, ...]:
    """`of` is the number of rounds, of which the lines cover the first few."""
    more = [f"and {of - ROUNDS_SHOWN:,} more"] if of > ROUNDS_SHOWN else []
    return (*map(printable, lines), *more)

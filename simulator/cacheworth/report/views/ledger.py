"""`ledger` and `simulate`: totals, with what is unknown beside them."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Final

import pandas as pd

from cacheworth.model.notes import Skipped
from cacheworth.model.wording import percent
from cacheworth.report.blocks import Column, Notes, Paragraph, Table, Verdict, View, labels, plain
from cacheworth.report.figures import UNKNOWN, Money, count, counted
from cacheworth.report.views.remarks import MOST_LISTED, assumed, by_rounds, skipped_input

if TYPE_CHECKING:
    from cacheworth.accounting import Ledger, Totals
    from cacheworth.accounting.reconciliation import Reconciliation
    from cacheworth.accounting.totals import Groups

NO_KEY: Final = "(none)"
_SOURCE_WIDTH: Final = 32

_TOKENS: Final = {
    "input_tokens": "Input",
    "cached_input_tokens": "  read from the cache",
    "cache_created_tokens": "  written to the cache",
    "output_tokens": "Output",
}
_CHARGES: Final = {
    "estimated_input_cost": "Ordinary input",
    "estimated_cached_input_cost": "Cache reads",
    "estimated_cache_write_cost": "Cache writes",
    "estimated_cache_storage_cost": "Cache storage",
    "estimated_cache_creation_cost": "Cache creation",
    "estimated_output_cost": "Output",
    "estimated_tool_cost": "Server tools",
}
_COSTS: Final = {
    **_CHARGES,
    "total_cost": "Total",
    "cost_without_caching": "With no caching",
    "net_savings": "Net savings",
}
_RARE: Final = (
    "estimated_cache_storage_cost",
    "estimated_cache_creation_cost",
    "estimated_tool_cost",
)


def view(ledger: "Ledger", by: str | Sequence[str] | None = None) -> View:
    reconciled = ledger.reconcile(MOST_LISTED)
    return [
        *figures(
            ledger.totals(), ledger.grouped(by) if by else None, ledger.currency, ledger.skipped
        ),
        *_reconciliation(reconciled),
        Notes("Why figures are unknown", by_rounds(ledger.unknown_reasons)),
        Notes("Adjustments", by_rounds(ledger.adjustment_counts), folded=True),
        Notes("Notes", [note for note in ledger.notes if note != str(reconciled)]),
        *skipped_input(ledger.skipped),
        assumed(ledger.assumptions),
    ]


def figures(
    totals: "Totals", groups: "Groups | None", currency: str, skipped: Sequence[Skipped]
) -> View:
    money = Money(currency, [totals.known[name] for name in _COSTS])
    costs = {
        name: title for name, title in _COSTS.items() if name not in _RARE or totals[name] != 0
    }
    sums = [_sums("Cost", costs, totals, money), _sums("Tokens", _TOKENS, totals, count)]
    return [
        Verdict(_headline(totals, money) + _shortfall(skipped)),
        *([_groups(*groups, totals, money)] if groups else sums),
    ]


def key_text(key: Any) -> str:
    return NO_KEY if pd.isna(key) else str(key)


def short_source(source: Any) -> str:
    """A round's file and line, short enough for a table."""
    return plain(PurePath(key_text(source)).name, _SOURCE_WIDTH)


def _headline(totals: "Totals", money: Money) -> str:
    if totals["total_cost"] is None:
        return _unknown_headline(totals, money)
    text = f"{counted(totals.rounds, 'round')} cost {money(totals['total_cost'])}"
    if totals.upper_bound not in (None, totals["total_cost"]):
        text += f" (at most {money(totals.upper_bound)})"
    saved, uncached = totals["net_savings"], totals["cost_without_caching"]
    if not saved or not uncached:
        return f"{text}."
    change = f"{money(abs(saved))} ({percent(float(abs(saved) / uncached))})"
    return f"{text}. Caching {'saved' if saved > 0 else 'added'} {change}."


def _shortfall(skipped: Sequence[Skipped]) -> str:
    damaged = sum(skip.damaged for skip in skipped)
    return f" This leaves out {counted(damaged, 'damaged record')}." if damaged else ""


def _unknown_headline(totals: "Totals", money: Money) -> str:
    unknown, known = totals.unknown_rounds["total_cost"], totals.known["total_cost"]
    text = (
        f"The total is unknown: {unknown:,} of {counted(totals.rounds, 'round')} cannot be priced"
    )
    if part := sum(totals.known[name] for name in _CHARGES) - known:
        text += f" in full and cost at least {money(part)}"
    if unknown < totals.rounds:
        text += f"; the other {totals.rounds - unknown:,} cost {money(known)}"
    if totals.upper_bound is None:
        return f"{text}. There is no upper bound."
    return f"{text}. The upper bound for all is {money(totals.upper_bound)}."


def _sums(
    title: str, names: Mapping[str, str], totals: "Totals", figure: Callable[[Any], str]
) -> Table:
    unknown = [totals.unknown_rounds[name] for name in names]
    known = [
        figure(totals.known[name]) if 0 < rounds < totals.rounds else ""
        for name, rounds in zip(names, unknown, strict=True)
    ]
    columns = [
        labels(title, list(names.values())),
        Column("Total", [figure(totals[name]) for name in names]),
        Column("Known part", known),
        Column("Unknown rounds", [count(rounds) if rounds else "" for rounds in unknown]),
    ]
    return Table("", columns, strong=[n for n, name in enumerate(names) if name == "total_cost"])


def _groups(keys: pd.DataFrame, groups: list["Totals"], whole: "Totals", money: Money) -> Table:
    groups = [*groups, whole]
    names = [
        labels(str(name), [*map(key_text, keys[name]), "" if number else "Total"])
        for number, name in enumerate(keys)
    ]

    def where_unknown(header: str, figure: Callable[["Totals"], str]) -> Column:
        return Column(header, [figure(g) if g["total_cost"] is None else "" for g in groups])

    def known_part(group: "Totals") -> str:
        priced = group.unknown_rounds["total_cost"] < group.rounds
        return money(group.known["total_cost"]) if priced else ""

    columns = [
        Column("Rounds", [count(group.rounds) for group in groups]),
        Column("Cost", [money(group["total_cost"]) for group in groups]),
        where_unknown("Known part", known_part),
        where_unknown("Unknown rounds", lambda group: count(group.unknown_rounds["total_cost"])),
        where_unknown("Upper bound", lambda group: money(group.upper_bound)),
        Column("Net savings", [money(group["net_savings"]) for group in groups]),
        Column("Input tokens", [count(group["input_tokens"]) for group in groups]),
        Column("Cached", list(map(_cached_share, groups))),
        Column("Output tokens", [count(group["output_tokens"]) for group in groups]),
    ]
    return Table("", names + columns, strong=[len(groups) - 1], keys=len(names))


def _reconciliation(reconciled: "Reconciliation") -> View:
    if not reconciled.rounds and not reconciled.unpriced:
        return []
    money = Money(reconciled.currency, [reconciled.ours, reconciled.theirs])
    text = "The log states costs of its own"
    if reconciled.rounds:
        text += (
            f": {money(reconciled.theirs)} for {counted(reconciled.rounds, 'round')} priced here "
            f"at {money(reconciled.ours)}, of which {reconciled.matching:,} agree within 1%"
        )
    if reconciled.unpriced:
        text += f". It gives a cost for {counted(reconciled.unpriced, 'round')} not priced here"
    rows = reconciled.largest if reconciled.matching < reconciled.rounds else []
    money = Money(reconciled.currency, [row["difference"] for row in rows])
    columns = [
        labels("Round", [short_source(row["source"] or row["request_id"]) for row in rows]),
        labels("Model", [key_text(row["model"]) for row in rows]),
        Column("Here", [money(row["ours"]) for row in rows]),
        Column("In the log", [money(row["theirs"]) for row in rows]),
    ]
    return [Paragraph(f"{text}."), Table("Furthest apart", columns)]


def _cached_share(totals: "Totals") -> str:
    cached, sent = totals["cached_input_tokens"], totals["input_tokens"]
    if cached is None or sent is None:
        return UNKNOWN
    return percent(cached / sent) if sent else ""

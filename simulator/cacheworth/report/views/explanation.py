"""`explain`: the causes of misses by cost, and the fixes."""

from typing import TYPE_CHECKING

from cacheworth.model.wording import percent
from cacheworth.report.blocks import Column, Notes, Table, Verdict, View, facts, labels
from cacheworth.report.figures import Money, count
from cacheworth.report.views.remarks import assumed, skipped_input

if TYPE_CHECKING:
    from cacheworth.analysis.explain import Explanation


def view(result: "Explanation") -> View:
    return [
        Verdict(result.verdict),
        *findings(result),
        *skipped_input(result.skipped),
        assumed(result.assumptions),
    ]


def findings(result: "Explanation") -> View:
    causes, fixes = result.causes, result.fixes
    money = Money(result.currency, [result.total_cost])
    ranking = [
        labels("Cause", [str(each.cause) for each in causes]),
        Column("Cost", [money(each.cost) for each in causes]),
        Column("Share", ["" if each.share is None else percent(each.share) for each in causes]),
        Column("Rounds", [count(each.rounds) for each in causes]),
        labels("Detail", [each.detail for each in causes]),
    ]
    sums = [
        ("The recorded bill" if result.policy is None else "The replay", result.total_cost),
        ("An ideal cache, had no prefix changed", result.ideal_cost),
        ("The gap, which the causes add up to", result.gap),
    ]
    remedies = [
        labels("Fix", [fix.action for fix in fixes]),
        labels("Policy", [fix.policy or "" for fix in fixes]),
        Column("Saving", [money(fix.saving) for fix in fixes]),
        Column(
            "Range", [money.between(f.saving_low, f.saving_high) if f.policy else "" for f in fixes]
        ),
    ]
    return [
        Table("", ranking),
        facts("", [(name, money(cost)) for name, cost in sums], figures=True),
        Table("", remedies),
        Notes("Quoted from prompts", [f"{c.cause}: {c.quote}" for c in causes if c.quote]),
    ]

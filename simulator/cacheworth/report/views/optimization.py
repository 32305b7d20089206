"""`optimize`: how the chosen policy fared, and what to set."""

import json
from typing import TYPE_CHECKING

from cacheworth.analysis.compare.advice import WORTH_CHANGING
from cacheworth.analysis.optimize.result import BOUND, NO_CACHING, OPTIMIZED, TODAY
from cacheworth.report.blocks import Column, Notes, Paragraph, Table, Verdict, View, facts, labels
from cacheworth.report.figures import Money, counted
from cacheworth.report.views.comparison import saving_columns
from cacheworth.report.views.remarks import assumed, skipped_input

if TYPE_CHECKING:
    from cacheworth.analysis.compare.estimates import Spread
    from cacheworth.analysis.optimize.result import Choice, Optimization


def view(result: "Optimization") -> View:
    rows = list(result.tested.values())
    money = Money(result.currency, [row.total_cost for row in rows])
    columns = [
        labels("", [row.name for row in rows]),
        Column("Cost", [money(row.total_cost) for row in rows]),
        *saving_columns(rows, [row.name == TODAY for row in rows], money),
    ]
    policies = [(r.name, r.policy) for r in rows if r.name not in (NO_CACHING, TODAY, BOUND)]
    chosen = [number for number, row in enumerate(rows) if row.name == OPTIMIZED]
    return [
        Verdict(result.verdict),
        Table(f"On {tested_on(result)}", columns, strong=[] if result.held_up is False else chosen),
        facts("As --policy takes them", policies),
        *(block for choice in result.choices for block in _instructions(choice, money)),
        Paragraph(_method(result)),
        Notes("Notes", result.notes),
        *skipped_input(result.skipped),
        assumed(result.assumptions),
    ]


def tested_on(result: "Optimization") -> str:
    if result.split_at is None:
        return "all the traffic, with hindsight"
    return f"the later {counted(result.later_rounds, 'round')}"


def _method(result: "Optimization") -> str:
    tried = f"Policies tried: {result.policies_tried:,}"
    if result.split_at is None:
        return f"{tried}."
    earlier = counted(result.earlier_rounds, "round")
    return f"{tried}, on the {earlier} before {result.split_at:%Y-%m-%d %H:%M} UTC."


def _instructions(choice: "Choice", money: Money) -> View:
    """What the user of a ready-made client can set stands apart from what only its maker can."""
    who, client = choice.group.title or "all traffic", choice.group.client
    changes = [*(f"{path} = {json.dumps(v)}" for path, v in choice.fields.items()), *choice.steps]
    if choice.policy == choice.today:
        changes = []
    # Where the verdict is to keep things as they are, there is nothing for the user to set.
    keep = choice.settable_saving.value <= WORTH_CHANGING * choice.cost
    if client is None:
        return [] if keep else [Notes(f"What to change for {choice.policy} ({who})", changes)]
    settings = [f"{json.dumps(key)}: {json.dumps(v)}" for key, v in choice.settings.items()]
    if keep or choice.settable_policy == choice.today:
        settings = []
    if choice.maker_saving.value <= 0:
        changes = []
    own, makers = (_saves(s, money) for s in (choice.settable_saving, choice.maker_saving))
    return [
        Notes(f"In {client.title}'s settings ({who}), to save {own}", settings),
        Notes(f"For {client.title}'s maker only ({who}), to save another {makers}", changes),
    ]


def _saves(saving: "Spread", money: Money) -> str:
    between = money.between(saving.low, saving.high)
    return money(saving.value) + f" ({between})" * bool(between)

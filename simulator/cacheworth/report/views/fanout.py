"""`fanout`: each way of sending the calls."""

from typing import TYPE_CHECKING

from cacheworth.model.duration import format_duration
from cacheworth.model.wording import percent
from cacheworth.report.blocks import Column, Notes, Paragraph, Table, Verdict, View, labels
from cacheworth.report.figures import Money, count
from cacheworth.report.views.remarks import assumed, by_policy

if TYPE_CHECKING:
    from cacheworth.analysis.fanout import FanoutResult, Way


def view(result: "FanoutResult") -> View:
    ways = result.scenarios
    money = Money(result.currency, [way.total_cost for way in ways])
    cached = ways[1:]
    columns = [
        labels("Sent", [way.name for way in ways]),
        Column("Prefix cost", list(map(multiple, ways))),
        Column("Prefix saving", ["", *(percent(way.prefix_saving_share) for way in cached)]),
        Column("Whole bill", [money(way.total_cost) for way in ways]),
        Column("Saving", ["", *(money(way.saving) for way in cached)]),
        Column("Share", ["", *(percent(way.saving_share) for way in cached)]),
        Column("Added latency", ["", *(format_duration(w.added_latency_seconds) for w in cached)]),
        Column("Pays from width", ["", *map(_break_even, cached)]),
    ]
    cheapest = min(range(len(ways)), key=lambda number: ways[number].total_cost)
    adjustments = {way.name: way.ledger.adjustment_counts for way in ways}
    prefix = count(result.workload.prefix_size)
    return [
        Verdict(result.verdict),
        Table("", columns, strong=[cheapest]),
        Paragraph(f"P is the price of the {prefix}-token prefix sent once with no caching."),
        Notes("Adjustments", by_policy(adjustments), folded=True),
        assumed(result.assumptions),
    ]


def multiple(way: "Way") -> str:
    return f"{way.prefix_multiple:,.2f} P"


def _break_even(way: "Way") -> str:
    return "never" if way.break_even_width is None else count(way.break_even_width)

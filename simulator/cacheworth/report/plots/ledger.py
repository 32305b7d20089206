"""A ledger over time, and by any column."""

from collections.abc import Sequence
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Final

import numpy as np
from matplotlib.axes import Axes

from cacheworth.accounting import Totals
from cacheworth.analysis.compare.estimates import COMPONENTS
from cacheworth.model.arrays import Floats
from cacheworth.report.figures import Money, counted
from cacheworth.report.plots.bars import Bar, cost_bars
from cacheworth.report.plots.canvas import (
    BLUE,
    COMPONENT_STYLES,
    ORANGE,
    PURPLE,
    RED,
    UNKNOWN_STYLE,
    dress,
    legend,
    line_style,
    literal,
)
from cacheworth.report.plots.time_axis import TimeAxis
from cacheworth.report.views.ledger import key_text

if TYPE_CHECKING:
    from cacheworth.accounting import Ledger

BAR_BINS: Final = 90
LINE_BINS: Final = 600
MOST_BARS: Final = 12


def timeline(ledger: "Ledger", ax: Axes, title: str = "Prompt tokens and the cache") -> None:
    trace = ledger.trace
    start, held_for = trace.seconds(), trace.seconds("storage_seconds")
    sent, read, created = (
        ledger.column(name).to_numpy(np.float64, na_value=np.nan)
        for name in ("input_tokens", "cached_input_tokens", "cache_created_tokens")
    )
    stored = np.flatnonzero((held_for > 0) & (created > 0))
    axis = TimeAxis(start, BAR_BINS, np.max((start + held_for)[stored], initial=-np.inf))
    # A resource's tokens are no part of a prompt. A provider with no write count writes none.
    written = np.where(np.isnan(held_for), created, 0)
    written[np.isnan(written) & ledger.costs["estimated_cache_write_cost"].known] = 0
    missed = sent - read - written
    split = missed >= 0
    layers = [
        (np.where(split, written, 0), {"label": "Written", "color": RED}),
        (np.where(split, missed, 0), {"label": "Missed (ordinary input)", "color": ORANGE}),
        (np.where(split, read, 0), {"label": "Read", "color": BLUE}),
        (np.where(split, 0, sent), {"label": "Split unknown", **UNKNOWN_STYLE}),
    ]
    _stack(ax, axis, layers)
    axis.hatch(ax, np.isnan(sent), f"{counted(np.isnan(sent).sum(), 'round')} of unknown size")
    if len(stored) and axis.dated:
        held = _mean_held(axis, start[stored], held_for[stored], created[stored])
        ax.stairs(held, axis.edges, color=PURPLE, linewidth=2, label="Held in storage (mean)")
    _finish(ax, axis, title, f"Tokens per {axis.step_name}")


def spending(ledger: "Ledger", ax: Axes) -> None:
    axis = TimeAxis(ledger.trace.seconds(), BAR_BINS)
    layers = [
        (ledger.costs[COMPONENTS[part]].floats, {"label": name, "color": colour})
        for part, (name, colour) in COMPONENT_STYLES.items()
    ]
    _stack(ax, axis, layers)
    _hatch_unpriced(ax, axis, ledger)
    _finish(ax, axis, "Cost over time", f"{ledger.currency} per {axis.step_name}")


def cumulative(ledger: "Ledger", ax: Axes) -> None:
    total, uncached = (ledger.costs[name].floats for name in ("total_cost", "cost_without_caching"))
    # Both lines cover the same rounds, or their gap would pass for a saving.
    unknown = np.isnan(total)
    axis = TimeAxis(ledger.trace.seconds(), LINE_BINS if not unknown.any() else BAR_BINS)
    lines = {"Known part" if unknown.any() else "Cost": total}
    if not np.isnan(uncached[~unknown]).any():
        lines["The same with no caching"] = np.where(unknown, np.nan, uncached)
    if not unknown.all():
        running_costs(ax, axis, lines, ledger.currency)
    _hatch_unpriced(ax, axis, ledger)
    _finish(ax, axis, "Cumulative cost", f"Cost so far ({ledger.currency})")


def costs(ledger: "Ledger", ax: Axes, by: str | Sequence[str] = "model") -> None:
    keys, groups = ledger.grouped(by)
    names = [", ".join(map(key_text, key)) for key in keys.itertuples(index=False)]
    ranked = sorted(zip(names, groups, strict=True), key=lambda row: -row[1].known["total_cost"])
    if len(ranked) > MOST_BARS:
        rest = [totals for _, totals in ranked[MOST_BARS - 1 :]]
        ranked[MOST_BARS - 1 :] = [(f"{len(rest):,} others", _together(rest))]
    bars = [Bar.of(name, totals) for name, totals in ranked]
    cost_bars(ax, f"Cost by {' and '.join(map(str, keys))}", bars, ledger.currency)
    legend(ax)


def running_costs(ax: Axes, axis: TimeAxis, lines: dict[str, Floats], currency: str) -> None:
    """A line for each cost per round, with its total in the legend."""
    sums = {name: axis.running(values) for name, values in lines.items()}
    money = Money(currency, [line[-1] for line in sums.values()])
    for number, (name, line) in enumerate(sums.items()):
        total = Decimal(f"{line[-1]:.12g}")  # Half a cent must round as it does in the tables.
        label = literal(f"{name}: {money(total)}", 64, 1)
        ax.plot(axis.edges, line, drawstyle="steps-pre", label=label, **line_style(number))


def _stack(ax: Axes, axis: TimeAxis, layers: Sequence[tuple[Floats, dict[str, Any]]]) -> None:
    floor = np.zeros(len(axis.edges) - 1)
    for values, style in layers:
        if (sums := axis.sums(values)).any():
            ax.stairs(floor + sums, axis.edges, baseline=floor, fill=True, **style)
            floor = floor + sums


def _mean_held(axis: TimeAxis, start: Floats, seconds: Floats, tokens: Floats) -> Floats:
    """Token-seconds grow linearly between the moments at which a resource begins or ends."""
    moments, changes = np.append(start, start + seconds), np.append(tokens, -tokens)
    order = np.argsort(moments)
    moments, held = moments[order], changes[order].cumsum()
    token_seconds = np.append(0, (held[:-1] * np.diff(moments)).cumsum())
    in_bins: Floats = np.diff(np.interp(axis.bounds, moments, token_seconds))
    return in_bins / axis.step


def _hatch_unpriced(ax: Axes, axis: TimeAxis, ledger: "Ledger") -> None:
    unknown = ~ledger.costs["total_cost"].known
    axis.hatch(ax, unknown, f"{counted(int(unknown.sum()), 'round')} of unknown cost")


def _together(groups: Sequence[Totals]) -> Totals:
    first = groups[0]
    known = {name: sum(group.known[name] for group in groups) for name in first}
    unknown = {name: sum(group.unknown_rounds[name] for group in groups) for name in first}
    return Totals(sum(group.rounds for group in groups), known, unknown)


def _finish(ax: Axes, axis: TimeAxis, title: str, ylabel: str) -> None:
    axis.mark(ax)
    dress(ax, title, axis.label, ylabel)
    legend(ax)


PLOTS: Final = {
    "timeline": timeline,
    "spending": spending,
    "cumulative": cumulative,
    "costs": costs,
}

"""Costs as horizontal bars, split by what is paid for."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Final, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from cacheworth.analysis.compare.estimates import COMPONENTS
from cacheworth.model.arrays import Floats
from cacheworth.report.figures import Money, Number
from cacheworth.report.plots.canvas import (
    BLACK,
    BLUE,
    COMPONENT_STYLES,
    UNKNOWN_STYLE,
    dress,
    name_rows,
)

if TYPE_CHECKING:
    from cacheworth.accounting import Totals

THICKNESS: Final = 0.62
_OUT_OF_SCALE: Final = 2.5


class Bar(NamedTuple):
    name: str
    total: Number
    low: Number = None
    high: Number = None
    components: Mapping[str, Any] | None = None
    """The known part of each. Without them the bar is all of one `colour`."""
    colour: str = BLUE
    remark: str = ""

    @classmethod
    def of(cls, name: str, totals: "Totals", remark: str = "") -> "Bar":
        components = {part: totals.known[column] for part, column in COMPONENTS.items()}
        return cls(name, totals["total_cost"], components=components, remark=remark)


def cost_bars(
    ax: Axes, title: str, bars: Sequence[Bar], currency: str, limit: float = np.inf
) -> None:
    """An unknown total is its known part, then hatching. Bars past `limit` run off the plot."""
    rows, ends = np.arange(len(bars)), _known_parts(ax, bars)
    unknown = np.array([bar.total is None for bar in bars])
    reach = max(0, ends.max(), *(float(bar.high or 0) for bar in bars))
    edge = min((reach or 1) * (1.15 if unknown.any() else 1.02), limit)
    for row in rows[ends > edge]:
        _break(ax, row, edge)
    if unknown.any():
        rest = np.maximum(edge - ends[unknown], 0)
        ax.barh(rows[unknown], rest, THICKNESS, ends[unknown], label="Unknown", **UNKNOWN_STYLE)
    _ranges(ax, [(bar.low, bar.high) for bar in bars], edge)
    ax.set_xlim(min(ends.min() * 1.05, 0), edge)
    money = Money(currency, ends)
    values = [money(bar.total) + f" ({bar.remark})" * bool(bar.remark) for bar in bars]
    name_rows(ax, [bar.name for bar in bars], values)
    dress(ax, title, f"Cost ({currency})")


def scale_limit(contenders: Sequence[Number], uncached: Number) -> float:
    """Where to cut off the cost with no caching, if it would dwarf the others' differences."""
    dearest = max((float(cost or 0) for cost in contenders), default=0)
    dwarfs = len(contenders) > 1 and 0 < dearest * _OUT_OF_SCALE < float(uncached or 0)
    return 1.3 * dearest if dwarfs else np.inf


def _known_parts(ax: Axes, bars: Sequence[Bar]) -> Floats:
    """Draws them, and returns where each bar ends."""
    ends = np.array([0 if bar.components else float(bar.total or 0) for bar in bars], np.float64)
    if len(rows := np.flatnonzero(ends)):
        ax.barh(rows, ends[rows], THICKNESS, color=[bars[row].colour for row in rows.tolist()])
    for part, (name, colour) in COMPONENT_STYLES.items():
        sizes = np.array([float(bar.components[part]) if bar.components else 0 for bar in bars])
        if len(rows := np.flatnonzero(sizes)):
            ax.barh(rows, sizes[rows], THICKNESS, ends[rows], color=colour, label=name)
            ends += sizes
    return ends


def _break(ax: Axes, row: int, edge: float) -> None:
    """Two cuts through a bar that is longer than the plot."""
    for place in (0.9, 0.925):
        across = [edge * place, edge * (place + 0.02)]
        ax.plot(across, [row + 0.4, row - 0.4], color="white", linewidth=3)
    ax.text(edge * 0.88, row, "off the scale", ha="right", va="center", fontsize="small")


def _ranges(ax: Axes, ends: Sequence[tuple[Number, Number]], scale: float) -> None:
    """A whisker on each row whose range is wide enough to see."""
    spans = np.array(ends, np.float64)
    half = (spans[:, 1] - spans[:, 0]) / 2
    rows = np.flatnonzero(half > scale / 1000)
    if len(rows):
        middle = spans[rows, 0] + half[rows]
        ax.errorbar(
            middle, rows, xerr=half[rows], fmt="none", color=BLACK, capsize=3, label="Range"
        )

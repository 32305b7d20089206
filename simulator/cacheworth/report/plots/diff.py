"""Two ledgers side by side."""

from typing import Final

from matplotlib.axes import Axes

from cacheworth.analysis.diff import Diff
from cacheworth.report.plots.bars import Bar, cost_bars
from cacheworth.report.plots.canvas import legend


def costs(result: Diff, ax: Axes) -> None:
    bars = [Bar.of("Before", result.before.totals()), Bar.of("After", result.after.totals())]
    cost_bars(ax, "Cost before and after", bars, result.currency)
    legend(ax)


PLOTS: Final = {"costs": costs}

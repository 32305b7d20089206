"""A fan-out, sent in each way."""

from typing import Final

import numpy as np
from matplotlib.axes import Axes

from cacheworth.analysis.fanout import FanoutResult
from cacheworth.report.plots.bars import Bar, cost_bars
from cacheworth.report.plots.canvas import dress, legend
from cacheworth.report.plots.ledger import LINE_BINS, running_costs
from cacheworth.report.plots.time_axis import TimeAxis
from cacheworth.report.views.fanout import multiple


def costs(result: FanoutResult, ax: Axes) -> None:
    bars = [Bar.of(way.name, way.ledger.totals(), multiple(way)) for way in result.scenarios]
    title = f"A fan-out of {result.workload.width:,}; P is one plain prefix"
    cost_bars(ax, title, bars, result.currency)
    legend(ax)


def calls(result: FanoutResult, ax: Axes) -> None:
    """A warm-up call is counted with the first call that it serves."""
    size, lines = len(result.ledger("none")), {}
    for way in result.scenarios:
        order = np.argsort(way.ledger.trace.seconds(), kind="stable")
        is_call = ~way.ledger.trace.equals("kind", "warm-up")[order]
        served = np.minimum(is_call.cumsum() - is_call, size - 1)
        paid = way.ledger.costs["total_cost"].floats[order]
        lines[way.name] = np.bincount(served, paid, size).astype(np.float64)
    axis = TimeAxis(np.full(size, np.nan), LINE_BINS)
    running_costs(ax, axis, lines, result.currency)
    axis.mark(ax)
    dress(ax, "Cost as the calls go out", "Calls sent", f"Cost so far ({result.currency})")
    legend(ax)


PLOTS: Final = {"costs": costs, "calls": calls}

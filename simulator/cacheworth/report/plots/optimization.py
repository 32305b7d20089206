"""The chosen policy between no caching and the lower bound."""

from typing import Final

from matplotlib.axes import Axes

from cacheworth.analysis.optimize.result import BOUND, NO_CACHING, OPTIMIZED, Optimization
from cacheworth.report.plots import ledger
from cacheworth.report.plots.bars import Bar, cost_bars, scale_limit
from cacheworth.report.plots.canvas import BLUE, GREY, SKY, legend
from cacheworth.report.views.optimization import tested_on

_COLOURS: Final = {OPTIMIZED: BLUE, BOUND: GREY}


def costs(result: Optimization, ax: Axes) -> None:
    bars = [
        Bar(
            name,
            row.total_cost,
            row.total_cost_low,
            row.total_cost_high,
            colour=_COLOURS.get(name, SKY),
            remark="did not hold up" * (name == OPTIMIZED and result.held_up is False),
        )
        for name, row in result.tested.items()
    ]
    contenders = [bar.high for bar in bars if bar.name != NO_CACHING]
    limit = scale_limit(contenders, result.tested[NO_CACHING].total_cost)
    cost_bars(ax, f"Cost on {tested_on(result)}", bars, result.currency, limit)
    legend(ax)


def timeline(result: Optimization, ax: Axes) -> None:
    ledger.timeline(result.ledger(), ax, "Prompt tokens under the chosen policy")


PLOTS: Final = {"costs": costs, "timeline": timeline}

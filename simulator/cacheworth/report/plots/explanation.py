"""The causes of misses, by cost."""

from typing import Final

from matplotlib.axes import Axes

from cacheworth.analysis.explain import Explanation
from cacheworth.model.wording import percent
from cacheworth.report.plots.bars import Bar, cost_bars
from cacheworth.report.plots.canvas import BLUE, RED, literal, say

_TITLE: Final = "Miss causes by cost"


def causes(result: Explanation, ax: Axes) -> None:
    bars = [
        Bar(
            str(each.cause),
            each.cost,
            colour=RED if each.cost > 0 else BLUE,
            remark="" if each.share is None else percent(each.share),
        )
        for each in result.causes
        if each.cost
    ]
    if not bars:
        say(ax, _TITLE, "No miss cost anything.")
        return
    cost_bars(ax, _TITLE, bars, result.currency)
    ax.set_xlabel(literal(f"Cost above an ideal cache ({result.currency})", 56))


PLOTS: Final = {"causes": causes}

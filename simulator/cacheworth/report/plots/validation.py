"""Predicted against reported input cost."""

from typing import Final

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator

from cacheworth.analysis.validate import Validation
from cacheworth.model.arrays import Floats
from cacheworth.report.plots.canvas import BLUE, GREY, RED, dress, legend, plain_numbers, say

_CELLS: Final = 120
"""Along each axis. Rounds in one cell share a dot."""


def rounds(result: Validation, ax: Axes) -> None:
    title = "Predicted against reported, by round"
    costs = np.log10(_positive(result.frame)[["reported_cost", "predicted_cost"]].to_numpy(float))
    if not len(costs):
        say(ax, title, "No round costs anything.")
        return
    cell = ((costs - costs.min()) / (np.ptp(costs) or 1) * (_CELLS - 1)).astype(np.int64)
    dot = pd.factorize(cell[:, 0] * _CELLS + cell[:, 1])[0]
    sizes = np.bincount(dot)
    x, y = (10 ** (np.bincount(dot, side) / sizes) for side in costs.T)
    area = 8 + 14 * np.log10(sizes)
    ax.scatter(x, y, area, BLUE, alpha=0.6, linewidths=0, label="Rounds (a larger dot holds more)")
    _against_the_diagonal(ax, title, np.append(x, y), result.currency)


def files(result: Validation, ax: Axes) -> None:
    title, rows = "Predicted against reported, by file", _positive(result.files)
    if rows.empty:
        say(ax, title, "No file costs anything.")
        return
    for within, name, colour in ((True, "Within its range", BLUE), (False, "Outside it", RED)):
        part = rows[rows["within_range"] == within]
        names = ["reported_cost", "predicted_cost", "low", "high"]
        x, y, low, high = part[names].to_numpy(np.float64).T
        ax.vlines(x, low, high, colour, linewidth=0.8, alpha=0.6)
        marker = "o" if within else "x"
        ax.plot(x, y, marker, color=colour, markersize=4, label=f"{name}: {len(part):,}")
    reach = rows[["reported_cost", "predicted_cost", "high"]].to_numpy(np.float64)
    _against_the_diagonal(ax, title, reach, result.currency)


def _positive(rows: pd.DataFrame) -> pd.DataFrame:
    """What a logarithmic axis can show."""
    return rows[(rows["reported_cost"] > 0) & (rows["predicted_cost"] > 0)]


def _against_the_diagonal(ax: Axes, title: str, costs: Floats, currency: str) -> None:
    ends = (costs.min() / 1.5, costs.max() * 1.5)
    ax.plot(ends, ends, color=GREY, linewidth=0.8, zorder=0.9, label="Exact")
    ax.set(xscale="log", yscale="log", xlim=ends, ylim=ends)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ends[1] < 200 * ends[0] else (1,)))
        plain_numbers(axis)
    dress(ax, title, f"Reported input cost ({currency})", f"Predicted ({currency})")
    legend(ax)


PLOTS: Final = {"rounds": rounds, "files": files}

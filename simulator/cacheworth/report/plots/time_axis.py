"""Rounds gathered into bins along a time axis, so that a million draw as fast as ten."""

import math
from datetime import UTC
from typing import Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter, date2num
from matplotlib.ticker import MaxNLocator

from cacheworth.model.arrays import Bools, Floats
from cacheworth.report.plots.canvas import BLACK, UNKNOWN_STYLE, plain_numbers

_DAY: Final = 86400
_FEWEST_BINS: Final = 5
_STEPS: Final = {
    **{1: "second", 10: "10 seconds", 60: "minute", 300: "5 minutes", 900: "15 minutes"},
    **{3600: "hour", 3 * 3600: "3 hours", 6 * 3600: "6 hours", _DAY: "day", 7 * _DAY: "week"},
}
# For ticks a year, month, day, hour, minute or second apart.
_TICKS: Final = ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"]
_OFFSETS: Final = ["", "%Y", "%Y", *["%d %b %Y"] * 3]


class TimeAxis:
    """If any round has no date, all stand in the log's order instead."""

    def __init__(self, seconds: Floats, bins: int, until: float = -math.inf) -> None:
        self.dated = not np.isnan(seconds).any()
        places = seconds if self.dated else np.arange(len(seconds)) + 0.5
        last = max(places.max(), until) if self.dated else places.max()
        self.step, self.step_name = self._step((last - places.min()) / bins)
        first = places.min() // self.step * self.step
        count = max((last - first) // self.step + 1, _FEWEST_BINS * self.dated)
        self.bounds: Floats = first + self.step * np.arange(count + 1)
        """In seconds, or in rounds."""
        self.edges: Floats = self.bounds + 0.5
        if self.dated:
            self.edges = date2num(self.bounds.astype("datetime64[s]"))  # type: ignore[no-untyped-call]
        self._bin = ((places - first) // self.step).astype(np.int64)

    @property
    def label(self) -> str:
        return "Time (UTC)" if self.dated else "Round, in the log's order"

    def sums(self, values: Floats | Bools) -> Floats:
        """Of the known values in each bin."""
        return np.bincount(self._bin, np.nan_to_num(values), len(self.edges) - 1).astype(np.float64)

    def running(self, values: Floats) -> Floats:
        """The known sum up to each edge."""
        return np.append(0, self.sums(values).cumsum())

    def mark(self, ax: Axes) -> None:
        ax.set_xlim(self.edges[0], self.edges[-1])
        if ax.dataLim.y0 < 0:
            ax.axhline(0, color=BLACK, linewidth=0.8)
        else:
            ax.set_ylim(bottom=0)
        plain_numbers(ax.yaxis)
        if not self.dated:
            ax.xaxis.set_major_locator(MaxNLocator(6, integer=True))
            plain_numbers(ax.xaxis)
            return
        locator = AutoDateLocator(UTC, minticks=3, maxticks=7)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(locator)
        formatter = ConciseDateFormatter(locator, UTC, _TICKS, _OFFSETS)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_formatter(formatter)

    def hatch(self, ax: Axes, rounds: Bools, label: str) -> None:
        """Hatch, at full height, the bins that hold any of `rounds`."""
        if rounds.any():
            heights = (self.sums(rounds) > 0).astype(np.float64)
            ax.fill_between(
                self.edges,
                np.append(heights, 0),
                step="post",
                transform=ax.get_xaxis_transform(),
                label=label,
                zorder=0.8,
                **UNKNOWN_STYLE,
            )

    def _step(self, least: float) -> tuple[int, str]:
        if not self.dated:
            rounds = max(math.ceil(least), 1)
            return rounds, f"{rounds:,} rounds" if rounds > 1 else "round"
        days = math.ceil(least / _DAY)
        steps = (step for step in _STEPS.items() if step[0] >= least)
        return next(steps, (days * _DAY, f"{days:,} days"))

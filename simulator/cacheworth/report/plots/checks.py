"""The ledger that was checked."""

from typing import Final

from matplotlib.axes import Axes

from cacheworth.analysis.checks import Checks
from cacheworth.report.plots import ledger


def timeline(result: Checks, ax: Axes) -> None:
    ledger.timeline(result.ledger, ax)


PLOTS: Final = {"timeline": timeline}

"""A model's token rates."""

from typing import Final

from matplotlib.axes import Axes

from cacheworth.catalog.price import TOKEN_RATES
from cacheworth.catalog.price_sheet import PriceSheet
from cacheworth.report.plots.bars import THICKNESS
from cacheworth.report.plots.canvas import BLUE, dress, name_rows, say
from cacheworth.report.views.prices import RATE_TITLES, conditions, in_force


def rates(sheet: PriceSheet, ax: Axes) -> None:
    """Of the first entry in force. A rate that it does not have gets no bar."""
    entries, model = in_force(sheet), sheet.model
    if not entries:
        say(ax, model.id, "No rates are in force at this date.")
        return
    known = {n: rate for n in TOKEN_RATES if (rate := getattr(entries[0], n)) is not None}
    ax.barh(range(len(known)), list(map(float, known.values())), THICKNESS, color=BLUE)
    name_rows(ax, [RATE_TITLES[name] for name in known], [f"{r:f}" for r in known.values()])
    dress(ax, f"{model.id}: {conditions(entries[0])}", f"{model.currency} per million tokens")


PLOTS: Final = {"rates": rates}

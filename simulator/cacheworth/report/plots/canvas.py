"""What all plots share: the palette, safe text, axes and legends."""

from collections.abc import Sequence
from typing import Any, Final

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.container import BarContainer
from matplotlib.ticker import EngFormatter, FuncFormatter, NullLocator
from matplotlib.transforms import ScaledTranslation

from cacheworth.report.blocks import plain
from cacheworth.report.terminal import wrap

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, RED = "#0072b2", "#e69f00", "#009e73", "#d55e00"
PURPLE, SKY, YELLOW, BLACK = "#cc79a7", "#56b4e9", "#f0e442", "#222222"
PALETTE: Final = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, YELLOW, BLACK)
GREY: Final = "#777777"
LINE_STYLES: Final = ("-", "--", "-.", ":")
UNKNOWN_STYLE: Final[dict[str, Any]] = {
    "facecolor": "none",
    "edgecolor": "#999999",
    "hatch": "////",
    "linewidth": 0,
}
COMPONENT_STYLES: Final = {
    "input": ("Ordinary input", ORANGE),
    "read": ("Cache reads", BLUE),
    "write": ("Cache writes", RED),
    "storage": ("Storage", PURPLE),
    "creation": ("Creation", YELLOW),
    "output": ("Output", GREEN),
    "tools": ("Server tools", SKY),
}

FIGURE_INCHES: Final = (6.4, 3.8)
_MARGIN_INCHES: Final = 1.5
_LABEL_WIDTH: Final = 28
_LEGEND_WIDTH: Final = 80
"""In characters."""
_LEGEND_DROP_INCHES: Final = 0.55


def new_axes() -> Axes:
    from matplotlib import pyplot

    return pyplot.subplots(figsize=FIGURE_INCHES, layout="constrained")[1]


def literal(text: str, width: int = _LABEL_WIDTH, lines: int = 2) -> str:
    """Wrapped to `width`, and safe from matplotlib's reading of `$x$` as mathematics."""
    return "\n".join(wrap(plain(text, width * lines), width)).replace("$", r"\$")


def dress(ax: Axes, title: str, xlabel: str, ylabel: str = "") -> None:
    ax.set_title(literal(title, 44), loc="left", fontsize="medium", fontweight="bold", y=1)
    ax.set_xlabel(literal(xlabel, 56))
    ax.set_ylabel(literal(ylabel, 32))
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    ax.grid(axis="y" if ylabel else "x", color="#e4e4e4")


def legend(ax: Axes) -> None:
    """Under the axes, where it covers nothing."""
    handles, names = ax.get_legend_handles_labels()
    if not handles:
        return
    widest = max(len(line) for name in names for line in name.split("\n"))
    drop = ScaledTranslation(0, -_LEGEND_DROP_INCHES, ax.figure.dpi_scale_trans)
    bars_first = sorted(range(len(names)), key=lambda n: not isinstance(handles[n], BarContainer))
    ax.legend(
        [handles[n] for n in bars_first],
        [names[n] for n in bars_first],
        loc="upper right",
        bbox_to_anchor=(1, 0),
        bbox_transform=ax.transAxes + drop,
        ncols=max(_LEGEND_WIDTH // (widest + 5), 1),
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        borderpad=0,
        columnspacing=1.2,
        handlelength=1.8,
    )


def plain_numbers(axis: Axis) -> None:
    """`1,500` and `0.002`, with no exponent or offset; millions as `2.5M`."""
    large = EngFormatter(sep="")

    def tick(value: float, _: int) -> str:
        if abs(value) >= 100_000:
            return large(value).replace("G", "B")
        return f"{value + 0.0:,.9f}".rstrip("0").rstrip(".")

    axis.set_major_formatter(FuncFormatter(tick))
    axis.set_minor_locator(NullLocator())


def line_style(number: int) -> dict[str, Any]:
    """Lines differ by dash too, so that one lying on another still shows."""
    return {"color": PALETTE[number % len(PALETTE)], "linestyle": LINE_STYLES[number % 4]}


def say(ax: Axes, title: str, message: str) -> None:
    """Stands in for a plot that has nothing to draw."""
    dress(ax, title, "")
    ax.set_axis_off()
    ax.text(0.5, 0.5, literal(message, 50, 4), ha="center", va="center", transform=ax.transAxes)


def name_rows(ax: Axes, names: Sequence[str], values: Sequence[str]) -> None:
    """For horizontal bars, first on top: names on the left and figures on the right."""
    ax.set_yticks(range(len(names)), [literal(name) for name in names])
    ax.set_ylim(len(names) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0, labelsize="small" if len(names) > 6 else "medium")
    for row, value in enumerate(values):
        ax.annotate(
            literal(value, 20),
            (1, row),
            xycoords=("axes fraction", "data"),
            xytext=(5, 0),
            textcoords="offset points",
            va="center",
            fontsize="small",
        )
    ax.locator_params(axis="x", nbins=5)
    plain_numbers(ax.xaxis)


def fitting_height(ax: Axes) -> float:
    """Inches that give each named row room for its label."""
    names = [label.get_text() for label in ax.get_yticklabels()] if ax.yaxis_inverted() else []
    if not names:
        return FIGURE_INCHES[1]
    lines = max(name.count("\n") + 1 for name in names)
    roomy = min(_MARGIN_INCHES + 0.55 * len(names), FIGURE_INCHES[1])
    return max(roomy, _MARGIN_INCHES + len(names) * (0.08 + 0.15 * lines))

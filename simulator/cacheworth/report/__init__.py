"""Results as people see them: terminal text, HTML and plots.

A result is described once, by its module in `views/`, and drawn by its module in `plots/`. Both
are imported on first use, so printing a table loads neither matplotlib nor another analysis.
"""

import os
import shutil
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, Final

from cacheworth.model.errors import InputError
from cacheworth.report.blocks import View
from cacheworth.report.terminal import render_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from cacheworth.analysis.compare import Comparison

_MODULES: Final = {
    "Checks": "checks",
    "ClusterComparison": "cluster_comparison",
    "ClusterTotals": "cluster_totals",
    "Comparison": "comparison",
    "Diff": "diff",
    "Explanation": "explanation",
    "FanoutResult": "fanout",
    "Ledger": "ledger",
    "Optimization": "optimization",
    "PriceSheet": "prices",
    "Sweep": "sweep",
    "Validation": "validation",
}
_WIDEST: Final = 120


def show(result: Any, **view: Any) -> None:
    """Print a result. `view` is what its description takes, such as a ledger's `by`."""
    styled = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    text = render_text(describe(result, **view), _terminal_width(), styled=styled)
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def as_text(result: Any, *, width: int | None = None, **view: Any) -> str:
    return render_text(describe(result, **view), width or _terminal_width())


def as_html(result: Any, **view: Any) -> str:
    """A fragment for a notebook, in which long lists start folded."""
    from cacheworth.report.markup import render_fragment

    return render_fragment(describe(result, **view))


def describe(result: Any, **view: Any) -> View:
    blocks: View = _module("views", result).view(result, **view)
    return blocks


def plot(
    result: Any, kind: str | None = None, *, ax: "Axes | None" = None, **options: Any
) -> "Axes":
    """Draw a result's usual plot, or the one named, on `ax` or a new figure."""
    from matplotlib.figure import Figure

    from cacheworth.report.plots.canvas import fitting_height, new_axes

    plots = _module("plots", result).PLOTS
    if kind is not None and kind not in plots:
        name = type(result).__name__
        raise InputError(f"a {name} has no plot {kind!r}; choose from {', '.join(plots)}")
    axes = ax or new_axes()
    plots[kind or next(iter(plots))](result, axes, **options)
    if ax is None and isinstance(axes.figure, Figure):
        axes.figure.set_figheight(fitting_height(axes))
    return axes


def write_page(comparison: "Comparison", path: str | Path) -> None:
    """Write a comparison as one self-contained HTML page."""
    from cacheworth.model.files import atomic_write
    from cacheworth.report.page import page

    html = page(comparison)
    with atomic_write(path) as file:
        file.write(html.encode())


def _module(package: str, result: Any) -> ModuleType:
    for kind in type(result).__mro__:
        if kind.__name__ in _MODULES:
            return import_module(f"{__name__}.{package}.{_MODULES[kind.__name__]}")
    raise TypeError(f"a {type(result).__name__} is not a result that can be shown")


def _terminal_width() -> int:
    return min(shutil.get_terminal_size().columns, _WIDEST)

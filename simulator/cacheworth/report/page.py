"""A comparison as one HTML page that needs nothing else."""

import warnings
from base64 import b64encode
from collections.abc import Callable
from functools import partial
from io import BytesIO
from typing import Final

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from cacheworth.accounting.rates import Rates, Tariff
from cacheworth.analysis.compare import Comparison
from cacheworth.analysis.explain import explain
from cacheworth.model.arrays import UNKNOWN
from cacheworth.model.errors import InputError
from cacheworth.report.blocks import Paragraph, Verdict
from cacheworth.report.figures import counted
from cacheworth.report.markup import STYLE, render_blocks, text
from cacheworth.report.plots import comparison as plots
from cacheworth.report.plots.canvas import FIGURE_INCHES, fitting_height
from cacheworth.report.plots.explanation import causes
from cacheworth.report.views import explanation
from cacheworth.report.views.comparison import caveats, findings
from cacheworth.report.views.prices import prices_used
from cacheworth.report.views.remarks import assumed

_PAGE_STYLE: Final = (
    "body{font:16px/1.45 system-ui,sans-serif;color:#222;background:#fff;margin:0}"
    "main.cacheworth{max-width:68em;margin:auto;padding:1em 1em 3em}"
    "h1{font-size:1.6em;margin:.4em 0 0}"
    "h2{font-size:1.25em;margin:1.6em 0 .4em;border-bottom:1px solid #ddd}"
    ".about{color:#555;margin:.2em 0 1em}"
    ".plots{display:grid;grid-template-columns:repeat(auto-fill,minmax(min(28em,100%),1fr));"
    "gap:1.5em 2em;align-items:start;margin:1em 0}"
    ".plots img{width:100%;break-inside:avoid}"
    "@media(max-width:40em){body{font-size:14px}"
    "thead{display:none}"
    "table{width:100%}"
    "thead+tbody tr{display:flex;flex-wrap:wrap;gap:0 1em;padding:.4em 0;"
    "border-bottom:1px solid #ddd}"
    "main.cacheworth td{padding:.3em 0}"
    "main.cacheworth thead+tbody td{padding:0;border:0}"
    "thead+tbody td:first-child{flex-basis:100%;font-weight:600}"
    "thead+tbody td:empty{display:none}"
    'td[data-label]::before{content:attr(data-label) " ";color:#666}}'
)
_SETTINGS: Final = {"savefig.format": "svg", "svg.hashsalt": "cacheworth"}
_ALLOWED: Final = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def page(result: Comparison) -> str:
    drawn = (plots.costs, plots.savings, plots.gaps, plots.timeline)
    figures = [_image(partial(draw, result)) for draw in drawn]
    sections = {
        "Policies": render_blocks(findings(result)) + _gallery(figures),
        "Why the cache missed": _misses(result),
        "What the figures rest on": render_blocks(caveats(result), fold=False),
        "Prices": render_blocks(prices_used(_tariffs(result))),
    }
    body = "\n".join(f"<h2>{title}</h2>\n{html}" for title, html in sections.items() if html)
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_ALLOWED}">
<title>Prompt caching report</title>
<style>{STYLE}{_PAGE_STYLE}</style>
</head>
<body>
<main class="cacheworth">
<h1>Prompt caching report</h1>
<p class="about">{text(_about(result))}</p>
{render_blocks([Verdict(result.verdict)])}
{body}
</main>
</body>
</html>
"""


def _about(result: Comparison) -> str:
    trace = result.trace
    parts = [counted(len(trace), "round")]
    for name in ("conversation", "model"):
        codes = trace.labels(name)[0]
        if distinct := np.count_nonzero(np.bincount(codes[codes != UNKNOWN])):
            parts.append(counted(int(distinct), name))
    times = trace.column("timestamp").dropna()
    if len(times):
        parts.append(
            " to ".join(dict.fromkeys(f"{t:%Y-%m-%d}" for t in (times.min(), times.max())))
        )
    return (
        f"{', '.join(parts)}. Replayed by cacheworth, configuration {result.scenario.config_hash}."
    )


def _misses(result: Comparison) -> str:
    """Of what is done today."""
    today = result.baseline.caches.subject.scenario.model_copy(update={"policy": None})
    try:
        explained = explain(result.trace, scenario=today)
    except InputError as error:
        return render_blocks([Paragraph(f"The causes are unknown: {error}.")])
    further = [note for note in explained.assumptions if note not in result.assumptions]
    return (
        render_blocks([Paragraph(explained.verdict)])
        + _gallery([_image(partial(causes, explained))])
        + render_blocks([*explanation.findings(explained), assumed(further)], fold=False)
    )


def _tariffs(result: Comparison) -> list[Tariff]:
    subjects = dict.fromkeys(row.caches.subject for row in (result.baseline, *result.scenarios))
    return [tariff for each in subjects for tariff in Rates(each.base, each.terms).tariffs]


def _gallery(images: list[str]) -> str:
    return f'\n<div class="plots">{"".join(images)}</div>'


def _image(draw: Callable[[Axes], None]) -> str:
    """The same bytes on every run, whatever the user's matplotlib settings."""
    drawing = BytesIO()
    with style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        figure = Figure(FIGURE_INCHES)
        ax = figure.add_subplot()
        draw(ax)
        figure.set_figheight(fitting_height(ax))
        # A figure that owns its layout engine is drawn twice when saved.
        ConstrainedLayoutEngine().execute(figure)
        figure.savefig(drawing, metadata={"Date": None})
    title = text(ax.get_title("left").replace("\n", " "))
    source = f"data:image/svg+xml;base64,{b64encode(drawing.getvalue()).decode()}"
    return f'<img alt="{title}" src="{source}">\n'

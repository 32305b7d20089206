"""How long caches stand idle, against the lifetimes on offer."""

from itertools import pairwise
from typing import Final

import numpy as np
from matplotlib.axes import Axes

from cacheworth.analysis.replay import Subject
from cacheworth.engine.inference import round_before
from cacheworth.model.arrays import UNKNOWN, Floats
from cacheworth.model.duration import format_duration
from cacheworth.model.wording import percent
from cacheworth.report.plots.canvas import BLACK, PALETTE, dress, legend, plain_numbers, say

_TITLE: Final = "Idle gaps against the TTLs"
_TICKS: Final = {1: "≤1s", 10: "10s", 60: "1m", 600: "10m", 3600: "1h", 21600: "6h", 172800: "≥2d"}
_SHORTEST, _LONGEST = min(_TICKS), max(_TICKS)
_BINS_PER_DECADE: Final = 8


def idle_gaps(ax: Axes, subject: Subject, tried: set[float]) -> None:
    """`tried` are lifetimes to mark besides the providers' own."""
    gaps, since = _gaps(subject)
    if not len(gaps):
        say(ax, _TITLE, "Gaps are unknown: no dated round follows another.")
        return
    ttls = sorted(ttl for ttl in tried | _offered(subject) if _SHORTEST < ttl < _LONGEST)
    gaps = np.clip(gaps, _SHORTEST, _LONGEST)
    band_of = np.searchsorted(ttls, gaps)
    for band, (low, high) in enumerate(pairwise([_SHORTEST, *ttls, _LONGEST])):
        edges = np.geomspace(low, high, max(round(np.log10(high / low) * _BINS_PER_DECADE), 1) + 1)
        counts = np.histogram(gaps[band_of == band], edges)[0]
        label = f"{_band_name(ttls, band)}: {counts.sum():,} ({percent(counts.sum() / len(gaps))})"
        ax.stairs(counts, edges, fill=True, color=PALETTE[band % len(PALETTE)], label=label)
    for ttl in ttls:
        ax.axvline(ttl, color=BLACK, linestyle="--", linewidth=1)
        beside = ax.get_xaxis_transform()
        ax.text(ttl, 0.98, f" {format_duration(ttl)}", transform=beside, va="top")
    # The few long gaps decide the TTL, and a linear scale would hide them.
    ax.set(xscale="log", yscale="log", xlim=(_SHORTEST, _LONGEST))
    ax.set_ylim(0.6, max(ax.dataLim.y1 * 2, 12))
    ax.set_xticks(list(_TICKS), list(_TICKS.values()))
    ax.minorticks_off()
    plain_numbers(ax.yaxis)
    dress(ax, _TITLE, f"Time since {since}", "Rounds (log scale)")
    legend(ax)


def _gaps(subject: Subject) -> tuple[Floats, str]:
    """Within conversations, or between any calls that share a cache if few rounds continue one."""
    previous, since = subject.previous, "the conversation's previous call"
    if 2 * np.count_nonzero(previous != UNKNOWN) < len(previous):
        previous, since = round_before(subject.scope), "the previous call to the same cache"
    start = np.where(subject.timing.undated, np.nan, subject.timing.start)
    gaps = (start - start[previous])[previous != UNKNOWN]
    return gaps[~np.isnan(gaps)], since


def _offered(subject: Subject) -> set[float]:
    ttls: set[float | None] = set()
    for route in subject.routes:
        if marks := route.cache.marks:
            ttls |= {marks.short_ttl, marks.long_ttl}
        elif route.cache.interval:
            ttls.add(subject.scenario.implicit_ttl or route.cache.interval.ttl)
    return {ttl for ttl in ttls if ttl}


def _band_name(ttls: list[float], band: int) -> str:
    names = [format_duration(ttl) for ttl in ttls[max(band - 1, 0) : band + 1]]
    if len(names) != 1:
        return " to ".join(names) or "No TTL is published; all gaps"
    return f"{'Over' if band else 'Within'} {names[0]}"

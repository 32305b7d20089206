"""Break-even curves and maps."""

import math
from itertools import pairwise
from typing import Any, Final

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import MaxNLocator

from cacheworth.analysis.sweep import Sweep
from cacheworth.analysis.sweep.parameters import Parameter
from cacheworth.analysis.sweep.units import Unit
from cacheworth.model.arrays import Floats
from cacheworth.report.plots.canvas import (
    BLACK,
    PALETTE,
    UNKNOWN_STYLE,
    dress,
    legend,
    line_style,
    literal,
    plain_numbers,
)
from cacheworth.report.views.sweep import leaders, policy_label, values_of

_MOST_TICKS: Final = 7
_MOST_NAMED_CROSSINGS: Final = 4
_LOGARITHMIC_FROM: Final = 20
"""The ratio of the largest value to the smallest."""


def break_even(result: Sweep, ax: Axes, relative: bool | None = None) -> None:
    """Curves for one parameter, a map for two.

    Curves are `relative` to no caching by default where the parameter changes the traffic.
    """
    if len(result.parameters) == 1:
        _curves(result, ax, _traffic_varies(result) if relative is None else relative)
    else:
        _map(result, ax)
    legend(ax)


def _curves(result: Sweep, ax: Axes, relative: bool) -> None:
    (parameter,), values = result.parameters, values_of(result, 0)
    for number, policy in enumerate(result.policies):
        samples = sorted(sample for sample in result.samples if sample.policy == policy)
        figures = [
            (s.total_cost, s.total_cost_low, s.total_cost_high, s.relative_cost) for s in samples
        ]
        cost, low, high, multiple = np.array(figures, np.float64).T
        scale = multiple / np.where(cost > 0, cost, np.nan) if relative else 1
        label = literal(policy_label(result, policy), 40, 1)
        label += " (partly unknown)" * bool(np.isnan(cost).any())
        style = line_style(number)
        ax.plot(values, cost * scale, marker=".", label=label, **style)
        ax.fill_between(values, low * scale, high * scale, color=style["color"], alpha=0.15, lw=0)
    for number, crossing in enumerate(result.crossings):
        named = f"Break-even: {parameter.shown(crossing.value)}"
        label = literal(named, 40, 1) if number < _MOST_NAMED_CROSSINGS else ""
        ax.axvline(crossing.value, color=BLACK, linewidth=0.8, linestyle=(0, (4, 3)), label=label)
    ax.update_datalim([(values[0], 0)])  # The top's margin is a share of the height from 0.
    ax.autoscale_view()
    ax.set_ylim(bottom=0)
    ax.set_xscale("log" if _is_logarithmic(values) else "linear")
    _ticks(ax.xaxis, parameter, values)
    plain_numbers(ax.yaxis)
    ylabel = "Cost (no caching = 1)" if relative else f"Cost ({result.currency})"
    ranged = any(s.total_cost_low != s.total_cost_high for s in result.samples)
    dress(
        ax,
        f"Cost against {parameter.name}" + "; ranges shaded" * ranged,
        _axis_name(parameter),
        ylabel,
    )


def _map(result: Sweep, ax: Axes) -> None:
    """A row for each value of the second parameter, cut where the cheapest policy changes."""
    (across, up), cheapest = result.parameters, leaders(result)
    values, rows = values_of(result, 0), values_of(result, 1)
    edges, spans = _cell_edges(values), dict[str | None, list[tuple[int, float, float]]]()
    for row, other in enumerate(rows):
        crossings = [crossing for crossing in result.crossings if crossing.at == other]
        cuts = sorted({*edges, *(crossing.value for crossing in crossings)})
        for low, high in pairwise(cuts):
            cell = np.searchsorted(edges, low, "right") - 1
            passed = [crossing.above for crossing in crossings if crossing.value <= low]
            leader = [cheapest.get((values[0], other)), *passed][-1]
            known = (values[cell], other) in cheapest
            spans.setdefault(leader if known else None, []).append((row, low, high - low))
    for policy, parts in spans.items():
        place, left, width = np.array(parts).T
        style: dict[str, Any] = dict(UNKNOWN_STYLE, label="Unknown")
        if policy is not None:
            colour = PALETTE[result.policies.index(policy) % len(PALETTE)]
            style = {"color": colour, "label": literal(policy, 40, 1), "antialiased": False}
        ax.barh(place, width, 1, left, **style)
    ax.set_xscale("log" if _is_logarithmic(values) else "linear")
    ax.set(xlim=(edges[0], edges[-1]), ylim=(-0.5, len(rows) - 0.5))
    _ticks(ax.xaxis, across, values)
    every = math.ceil(len(rows) / 10)
    ax.set_yticks(range(len(rows))[::every], [literal(up.shown(v)) for v in rows[::every]])
    dress(ax, "The cheapest policy", _axis_name(across), _axis_name(up))


def _traffic_varies(result: Sweep) -> bool:
    uncached = [
        float(s.total_cost) / s.relative_cost
        for s in result.samples
        if s.total_cost and s.relative_cost
    ]
    chosen = result.parameters[0].is_choice
    return not chosen and bool(uncached) and max(uncached) > 1.001 * min(uncached)


def _is_logarithmic(values: list[float]) -> bool:
    return 0 < values[0] * _LOGARITHMIC_FROM <= values[-1]


def _cell_edges(values: list[float]) -> Floats:
    """Halfway between neighbours, and no further out than the ends."""
    points = np.array(values if len(values) > 1 else [values[0] - 0.5, values[0] + 0.5])
    pairs = np.stack([points[:-1], points[1:]])[:, : len(values) - 1]
    middles = np.sqrt(pairs.prod(axis=0)) if _is_logarithmic(values) else pairs.mean(axis=0)
    return np.concatenate([points[:1], middles, points[-1:]])


def _ticks(axis: Axis, parameter: Parameter, values: list[float]) -> None:
    """Durations are labelled at the values tried, since round numbers of seconds read badly."""
    plain_numbers(axis)
    if parameter.unit == Unit.SECONDS:
        places = np.log(values) if _is_logarithmic(values) else np.array(values)
        shown = [0]
        for number, place in enumerate(places):
            if place - places[shown[-1]] > np.ptp(places) / _MOST_TICKS:
                shown.append(number)
        axis.set_ticks([values[n] for n in shown], [parameter.shown(values[n]) for n in shown])
    elif not _is_logarithmic(values):
        axis.set_major_locator(
            MaxNLocator(_MOST_TICKS, integer=parameter.unit == Unit.COUNT, steps=[1, 2, 5, 10])
        )


def _axis_name(parameter: Parameter) -> str:
    if parameter.key.endswith("tokens") and "tokens" not in parameter.name:
        return f"{parameter.name} (tokens)"
    return parameter.name + " (per hour)" * (parameter.unit == Unit.PER_HOUR)


PLOTS: Final = {"break-even": break_even}

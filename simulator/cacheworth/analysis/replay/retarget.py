"""Moves a trace to another model."""

from dataclasses import replace

import numpy as np

from cacheworth.analysis.replay.routes import Route
from cacheworth.model.arrays import UNKNOWN, Floats, Ints
from cacheworth.model.notes import Assumption
from cacheworth.model.prompts import Prompts
from cacheworth.model.trace import Trace, categories, nullable
from cacheworth.model.usage import UsageColumns


def retarget(
    trace: Trace, route_of: Ints, sources: list[Route], target: Route, ratio: float | None
) -> tuple[Trace, list[Route]]:
    """The trace as the target would bill it, and the route that takes each source's rounds.

    Rounds already on the target keep their host, tier and counts.
    """
    stays = np.array([source.same_model(target) for source in sources])
    if stays.all() and ratio is None:
        return trace, sources
    ratios = [
        ratio or (1.0 if same else _token_ratio(source, target))
        for source, same in zip(sources, stays, strict=True)
    ]
    moved = ~stays[route_of]
    trace = _scaled(trace, np.array(ratios)[route_of])
    billing = ("provider", "api", "speed", "region", "service_tier", "passes", "reported_cost")
    cleared = {name: trace.frame[name].mask(moved) for name in billing if name in trace.frame}
    codes, names = trace.labels("model")
    names = list(dict.fromkeys([*names, target.name]))
    models = categories(np.where(moved, names.index(target.name), codes), names)
    shown = " to ".join(dict.fromkeys(f"{value:.3g}" for value in (min(ratios), max(ratios))))
    source = "given" if ratio else "the tokenizers' ratio where the table has both, else 1"
    notes = (
        Assumption("token ratio", f"{shown} on {target.name}", source, "--token-ratio"),
        Assumption("output", "as many tokens as recorded", "unknowable", "--output-tokens"),
    )
    trace = replace(trace.assign(model=models, **cleared), assumptions=trace.assumptions + notes)
    return trace, [source if same else target for source, same in zip(sources, stays, strict=True)]


def _token_ratio(source: Route, target: Route) -> float:
    ours, theirs = (route.model and route.model.capabilities for route in (source, target))
    if ours and theirs and ours.token_ratio and theirs.token_ratio:
        return theirs.token_ratio / ours.token_ratio
    return 1.0


def _scaled(trace: Trace, ratio: Floats) -> Trace:
    if (ratio == 1).all():
        return trace

    def scale(counts: Ints) -> Ints:
        return np.where(counts == UNKNOWN, UNKNOWN, np.rint(counts * ratio).astype(np.int64))

    def scale_after(start: Ints, counts: Ints) -> Ints:
        # Rounding the ends, not the lengths, keeps one round's write equal to the next one's read.
        start = np.maximum(start, 0)
        return np.where(counts == UNKNOWN, UNKNOWN, scale(start + counts) - scale(start))

    total, read, written, written_long, *output = trace.usage
    cache = scale(read), scale_after(read, written), scale_after(read, written_long)
    trace = trace.with_usage(UsageColumns(scale(total), *cache, *output))
    if "prompt_tokens" in trace.frame:
        trace = trace.assign(prompt_tokens=nullable(scale(trace.counts("prompt_tokens"))))
    if trace.prompts is None:
        return trace
    blocks = trace.prompts.blocks.copy()
    blocks["tokens"] = np.rint(blocks["tokens"] * np.repeat(ratio, trace.prompts.lengths))
    return replace(trace, prompts=Prompts(trace.prompts.offsets, blocks))

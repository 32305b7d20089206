"""Turns request bodies into blocks, one route at a time."""

from collections.abc import Iterator
from typing import Any

import msgspec
import numpy as np

from cacheworth.adapters import parse_requests
from cacheworth.analysis.replay.routes import Route
from cacheworth.model.arrays import Ints
from cacheworth.model.options import Options, PromptCache
from cacheworth.model.prompts import Prompts
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace


def prompts_of(trace: Trace, route_of: Ints, routes: list[Route], scenario: Scenario) -> Prompts:
    """Every round's blocks: its segments if it has any, else its parsed body, else none."""
    given = trace.prompts or Prompts.empty(len(trace))
    if trace.bodies is None:
        return given
    parts, source = [given], np.arange(len(trace))
    options = scenario.options.model_copy(update={"prompt_cache": None})
    for route, rows in _with_bodies(trace, route_of, routes):
        rows = rows[given.lengths[rows] == 0]
        bodies = trace.bodies[rows].tolist()
        if options != Options():
            bodies = [msgspec.json.encode(body) for body in _applied(bodies, route, options)]
        source[rows] = sum(len(part.lengths) for part in parts) + np.arange(len(rows))
        parts.append(parse_requests(bodies, route.adapter, route.model, scenario.count_tokens))
    return Prompts.concat(parts).take(source)


def answer_keys(trace: Trace, route_of: Ints, routes: list[Route]) -> Ints:
    """Equal for bodies that differ in nothing but prompt caching; 0 for a round without one."""
    keys = np.zeros(len(trace), np.int64)
    numbers: dict[bytes, int] = {}
    if trace.bodies is None:
        return keys
    for route, rows in _with_bodies(trace, route_of, routes):
        unmarked = _applied(
            trace.bodies[rows].tolist(), route, Options(prompt_cache=PromptCache.off())
        )
        texts = (msgspec.json.encode(body, order="sorted") for body in unmarked)
        keys[rows] = [numbers.setdefault(text, len(numbers) + 1) for text in texts]
    return keys


def _with_bodies(trace: Trace, route_of: Ints, routes: list[Route]) -> Iterator[tuple[Route, Ints]]:
    has_body = np.asarray(trace.bodies).astype(np.bool_)
    for index in np.unique(route_of[has_body]):
        yield routes[index], np.flatnonzero(has_body & (route_of == index))


def _applied(bodies: list[bytes], route: Route, options: Options) -> Iterator[dict[str, Any]]:
    return route.adapter.apply_to_each(bodies, route.adapter.plan(options, route.model))

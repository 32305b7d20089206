"""What to change in a client to follow a policy."""

from collections.abc import Iterator
from typing import Any, Final

from cacheworth.adapters import cache_resource_request, request_with_handle
from cacheworth.analysis.replay.routes import Route
from cacheworth.model.duration import format_duration
from cacheworth.model.options import Options, PromptCache, Tool
from cacheworth.model.policy import Policy, Ttl
from cacheworth.model.prompts import Level
from cacheworth.model.request import Message, Request

# Two texts in each part, so that every API writes them as lists whether or not they are marked.
_TEXTS: Final = ("...", "...")
_HANDLE: Final = "<the resource's name>"


def request_fields(route: Route, policy: Policy) -> dict[str, Any]:
    """The fields to set, by path. `[-1]` is a list's last item, and `[+]` one added at its end."""
    if policy.kind == "explicit" and route.has_resources:
        body = _rendered(route, None)
        created = cache_resource_request(body, str(route.name), policy.resource_ttl or 0)
        held = {key: "<moved here>" if key in body else value for key, value in created.items()}
        return {"<the resource>": held, **_added(body, request_with_handle(body, _HANDLE))}
    if policy.kind not in ("marks", "none"):
        return {}
    points = policy.breakpoints
    scopes = {Level[p.place.upper()]: p.ttl for p in points if isinstance(p.place, str)}
    fields = _marked(route, scopes)
    for point in points:
        if isinstance(point.place, int):
            marked = _marked(route, {Level.SYSTEM: point.ttl})
            for path in [path for path in marked if "[" in path]:
                fields[f"<{_block_name(point.place)}>{path.rpartition(']')[2]}"] = marked[path]
    return fields


def steps(policy: Policy, today: str) -> list[str]:
    """What a client must do that no request field says."""
    said = []
    if policy.kind in ("none", "default") and today != policy.kind:
        said.append("Send no cache marks and create no cache resources.")
    if policy.recorded_ttl and not isinstance(policy.recorded_ttl, str):
        said.append(f"Keep your marks, with a TTL of {format_duration(policy.recorded_ttl)}.")
    if policy.kind == "explicit":
        said.append("Create the resource at the first request, and again once it has expired.")
    if ping := policy.keep_alive:
        said.append(
            f"While idle, repeat the latest cached prefix every {format_duration(ping.interval)}, "
            f"asking for as little output as the API allows; stop after "
            f"{format_duration(ping.stop_after)}."
        )
    if policy.warm_up == "warm":
        said.append("Hold requests that share a new prefix until the first one's reply has begun.")
    if policy.warm_up == "prewarm":
        said.append("Ahead of each burst, send its shared prefix once and wait for the reply.")
    return said


def _block_name(place: int) -> str:
    return f"block {place}" if place > 0 else f"block {1 - place} from the end"


def _marked(route: Route, ttls: dict[Level, Ttl]) -> dict[str, Any]:
    return _added(_rendered(route, None), _rendered(route, PromptCache.of(ttls)))


def _rendered(route: Route, cache: PromptCache | None) -> dict[str, Any]:
    request = Request(system=_TEXTS, messages=(Message(content=_TEXTS),), model=route.name)
    options = Options(tools=(Tool(name="tool"),), prompt_cache=cache)
    return route.adapter.render(request, route.adapter.plan(options, route.model))


def _added(before: Any, after: Any) -> dict[str, Any]:
    return {path.removeprefix("."): value for path, value in _additions(before, after, "")}


def _additions(before: Any, after: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key, value in after.items():
            yield from _additions(before.get(key), value, f"{path}.{key}")
    elif isinstance(before, list) and isinstance(after, list):
        for index, pair in enumerate(zip(before, after, strict=False)):
            yield from _additions(*pair, f"{path}[{index if index < len(before) - 1 else -1}]")
        yield from ((f"{path}[+]", value) for value in after[len(before) :])
    elif before != after:
        yield path, after

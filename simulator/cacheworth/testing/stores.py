"""What a provider keeps between requests: Gemini's cache resources and OpenAI's responses."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cacheworth.adapters.gemini.meter import field
from cacheworth.adapters.layout import require
from cacheworth.adapters.wire import Json, label, moment
from cacheworth.analysis.replay.routes import Route
from cacheworth.model.duration import parse_duration
from cacheworth.model.errors import RefusedError
from cacheworth.model.scenario import Scenario
from cacheworth.testing.clock import after


@dataclass
class Resource:
    name: str
    route: Route
    stated: Json
    """The model and display name, as they were sent."""
    tokens: int
    created: float
    updated: float
    expires: float = 0
    used: bool = False

    def set_expiry(self, body: Json, now: float) -> None:
        rules = self.route.cache.resource
        assert rules is not None
        ttl, until = body.get("ttl"), moment(field(body, "expireTime"), "expireTime")
        require(not (ttl and until), "ttl and expireTime exclude each other")
        seconds = until.timestamp() - now if until else parse_duration(ttl or rules.default_ttl)
        require(seconds > 0, "the expiry must lie in the future")
        least = rules.minimum_ttl or 0
        require(seconds >= least, f"the TTL must be at least {least:g} seconds")
        self.updated, self.expires = now, after(now, seconds)

    def as_json(self) -> Json:
        times = {"createTime": self.created, "updateTime": self.updated, "expireTime": self.expires}
        return {
            "name": self.name,
            **self.stated,
            **{key: _rfc3339(seconds) for key, seconds in times.items()},
            "usageMetadata": {"totalTokenCount": self.tokens},
        }


class Resources:
    """`cachedContents`. Using one does not renew it."""

    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._by_id: dict[str, Resource] = {}
        self._made = 0

    def create(self, parent: str, route: Route, body: Json, tokens: int, now: float) -> Resource:
        if (rules := route.cache.resource) is None:
            raise RefusedError(f"{route.name} does not support createCachedContent", 404)
        minimum = route.minimum(rules.minimum_tokens, self._scenario)
        sizes = f"total_token_count={tokens}, min_total_token_count={minimum}"
        require(tokens >= minimum, f"Cached content is too small. {sizes}")
        identity = f"offline{self._made + 1}"
        stated = {key: field(body, key) for key in ("model", "displayName") if field(body, key)}
        resource = Resource(f"{parent}cachedContents/{identity}", route, stated, tokens, now, now)
        resource.set_expiry(body, now)
        self._by_id[identity] = resource
        self._made += 1
        return resource

    def find(self, name: str, provider: str | None, now: float) -> Resource:
        resource = self._by_id.get(name.rpartition("/")[2])
        if resource is None or resource.expires <= now:
            status = 404 if provider == "vertex" else 403
            raise RefusedError("CachedContent not found (or permission denied)", status)
        return resource

    def alive(self, now: float) -> list[Resource]:
        return [resource for resource in self._by_id.values() if resource.expires > now]

    def delete(self, resource: Resource) -> None:
        del self._by_id[resource.name.rpartition("/")[2]]


class StoredResponses:
    """The history that `previous_response_id` stands for."""

    def __init__(self) -> None:
        self._items: dict[str, list[Any]] = {}

    def expanded(self, body: Json) -> Json:
        """The request with its whole history in place. Instructions do not carry over."""
        if (previous := label(body, "previous_response_id")) is None:
            return body
        require(previous in self._items, f"Previous response with id {previous!r} not found.")
        rest = {key: value for key, value in body.items() if key != "previous_response_id"}
        return rest | {"input": self._items[previous] + _input_items(body)}

    def keep(self, expanded: Json, response: Json) -> None:
        if "output" in response and expanded.get("store") is not False:
            self._items[response["id"]] = _input_items(expanded) + response["output"]


def _input_items(body: Json) -> list[Any]:
    given = body.get("input") or []
    return given if isinstance(given, list) else [{"role": "user", "content": given}]


def _rfc3339(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")

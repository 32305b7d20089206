"""A recorded call as a line of the native trace, with no text of the prompt or the reply."""

import hashlib
import hmac
from datetime import UTC, datetime
from functools import lru_cache, partial
from typing import Any, Final

import msgspec

from cacheworth.adapters import Endpoint, adapter_for, parse_requests, sse_events
from cacheworth.adapters.gemini.meter import field
from cacheworth.adapters.wire import Json, copied
from cacheworth.analysis.replay.routes import Route
from cacheworth.catalog import Catalog
from cacheworth.model.prompts import Level
from cacheworth.readers.rounds import Round
from cacheworth.testing.clock import Times
from cacheworth.testing.exchanges import round_of

RESOURCE_METHODS: Final = {"cache-create": "POST", "cache-update": "PATCH", "cache-get": "GET"}

_KEPT: Final = (
    *("api", "provider", "model", "request_id", "kind", "service_tier", "region", "request_ttl"),
    *("cache_resource", "previous_id", "web_search_requests", "unpriced_tools", "free"),
    "unknown_reason",
)
_OF_RESOURCE: Final = ("name", "model", "createTime", "expireTime", "usageMetadata")
_LEVEL_NAMES: Final = [level.name.lower() for level in Level]


class Lines:
    def __init__(self, salt: bytes, catalog: Catalog, keep_bodies: bool) -> None:
        self._salt, self._keep_bodies = salt, keep_bodies
        self._route_to = lru_cache(maxsize=256)(partial(Route.to, catalog))

    def line(
        self, endpoint: Endpoint, times: Times, sent: bytes, status: int | None, received: str
    ) -> Json | None:
        """`status` is None if no response came. None is a call with nothing to bill."""
        answered = status is not None and status < 400
        body, response = _object(sent), _response(endpoint, received) if answered else {}
        line = {name: _iso(moment) for name, moment in times._asdict().items() if moment}
        if endpoint.operation in RESOURCE_METHODS:
            return line | _resource(endpoint, body, response) if response else None
        call = round_of(endpoint, times, body, response)
        if not answered:
            call.fail(status)
        line |= _stated({name: getattr(call, name) for name in _KEPT})
        if call.scope is not None:
            line["scope"] = self._salted(call.scope.encode())
        # Even an empty object keeps the segments' estimates from being read as the bill.
        line["usage"] = response.get("usage") or field(response, "usageMetadata") or {}
        return line | ({"request": body} if self._keep_bodies else self._segments(call))

    def _segments(self, call: Round) -> Json:
        route = self._route_to(call.model, call.provider, call.api)
        blocks = parse_requests([call.body], route.adapter, route.model).blocks
        segments = [
            {
                "id": self._salted(b"%d" % digest),
                "tokens": tokens,
                "level": _LEVEL_NAMES[level],
                "flags": flags,
            }
            | ({"mark": mark} if mark else {})
            for digest, tokens, mark, level, flags in blocks.tolist()
        ]
        return {"segments": segments} if segments else {}

    def _salted(self, value: bytes) -> str:
        return hmac.digest(self._salt, value, hashlib.sha256)[:8].hex()


def _resource(endpoint: Endpoint, body: Json, resource: Json) -> Json:
    """The URL is made up from the operation; the real one may hold a key."""
    named = "" if endpoint.operation == "cache-create" else "/id"
    return _stated(
        {
            "api": endpoint.api,
            "provider": endpoint.provider,
            "region": endpoint.region,
            "url": f"/cachedContents{named}",
            "method": RESOURCE_METHODS[endpoint.operation],
            "request": _stated({"ttl": body.get("ttl")}),
            "response": {name: field(resource, name) for name in _OF_RESOURCE},
        }
    )


def _response(endpoint: Endpoint, received: str) -> Json:
    return _object(received.encode()) or adapter_for(endpoint.api).merge_stream(
        sse_events(received)
    )


def _object(content: bytes) -> Json:
    try:
        return copied(content)
    except (msgspec.DecodeError, RecursionError):
        return {}


def _stated(values: dict[str, Any]) -> Json:
    return {name: value for name, value in values.items() if value is not None}


def _iso(seconds: float) -> Any:
    return datetime.fromtimestamp(seconds, UTC).isoformat()

"""A round from a provider's own request and response, wherever a log keeps them."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from cacheworth.adapters import (
    Endpoint,
    adapter_for,
    adapter_of_response,
    api_of_url,
    sse_events,
)
from cacheworth.adapters.shapes import GENERIC
from cacheworth.adapters.wire import dig
from cacheworth.model.errors import InputError
from cacheworth.readers.log import Log
from cacheworth.readers.resources import note_resource
from cacheworth.readers.rounds import Round
from cacheworth.readers.text import ANY, decode

_RESOURCE_CHANGES = frozenset({"cache-create", "cache-update", "cache-get"})
_NOT_GENERATIONS = frozenset({"list", "embedding", "response.input_tokens"})


def add_exchange(log: Log, call: Round, **exchange: Any) -> None:
    """Add a call completed by `exchanged`, unless it generated nothing."""
    if exchanged(log, call, **exchange):
        log.add(call)


def exchanged(
    log: Log,
    call: Round,
    *,
    request: bytes | None = None,
    response: Any = None,
    endpoint: Endpoint | None = None,
    status: int | None = None,
) -> bool:
    """Complete `call`, whose own values stand, and say whether it is a round at all.

    `response` is an object, a list of stream events or the text of either.
    """
    rejected = status is not None and not 0 < status < 400
    if endpoint is not None:
        if endpoint.operation != "generate" and (
            rejected or endpoint.operation not in _RESOURCE_CHANGES
        ):
            return False
        call.api = call.api or endpoint.api
        if endpoint.provider == "bedrock":
            # Only the URL has the inference profile, which sets the price.
            call.model = call.model or endpoint.model
    if response is not None and not _fill_from_response(call, response, status):
        return False
    if request is not None:
        call.body = request
        call.fill(adapter_for(call.api).request_columns(request))
    if endpoint is not None:
        call.model, call.region = call.model or endpoint.model, call.region or endpoint.region
        call.provider = call.provider or endpoint.provider
    if endpoint is not None and endpoint.operation != "generate" and call.kind != "allocation":
        if endpoint.operation != "cache-create":
            return False
        # The answer was lost, so what was allocated is unknown.
        call.kind, call.cache_resource = "allocation", f"unnamed, {log.name}:{log.line}"
    if rejected:
        call.fail(status)
    if call.cache_resource is not None:
        note_resource(call, log.name, request, endpoint.operation if endpoint else None)
    return True


def endpoint_of(url: str | None, method: str | None = None) -> Endpoint | None:
    return api_of_url(url, method or "POST") if url else None


def body_of(value: Any) -> bytes | None:
    """A request as JSON bytes, from an object, from its JSON, or from that inside a JSON string."""
    if isinstance(value, msgspec.Raw):
        data = bytes(value)
        if not data.startswith(b'"'):
            return data if data.startswith(b"{") else None
        value = decode(data, ANY)
    if isinstance(value, str):
        return value.encode() if value.lstrip().startswith("{") else None
    return msgspec.json.encode(value) if isinstance(value, dict) else None


def embedded(value: Any) -> dict[str, Any]:
    """An object that a log may hold as JSON text; empty if it is neither."""
    if isinstance(value, str) and value.lstrip().startswith("{"):
        try:
            value = decode(value.encode(), ANY)
        except InputError:
            return {}
    return value if isinstance(value, dict) else {}


def _fill_from_response(call: Round, response: Any, status: int | None) -> bool:
    """False if the response is not that of a generation."""
    adapter = adapter_for(call.api)
    if isinstance(response, str):
        response = embedded(response) or list(sse_events(response))
    events = response if isinstance(response, list) else [response]
    if adapter.api == GENERIC:
        adapter = next(filter(None, map(adapter_of_response, events)), adapter)
    if isinstance(response, list):
        response = adapter.merge_stream(events)
    at = None if call.timestamp is None else datetime.fromtimestamp(call.timestamp, UTC)
    call.fill(adapter.response_columns(response, at))
    call.api = call.api if adapter.api == GENERIC else adapter.api
    if errors := [
        event for event in events if dig(event, "error") or dig(event, "type") == "error"
    ]:
        code = dig(errors[0], "error", "code")
        was_rejected = not (status or call.input_tokens or call.request_id) and len(events) == 1
        call.fail((code if isinstance(code, int) else 400) if was_rejected else None)
    elif response.get("status") == "failed":
        call.fail()
    only_counts = response.keys() == {"input_tokens"} or "totalTokens" in response
    return not only_counts and str(response.get("object")) not in _NOT_GENERATIONS

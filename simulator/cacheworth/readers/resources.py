"""Cache resources as single records show them. `joins.resources` books each one once."""

from cacheworth.adapters.wire import label
from cacheworth.model.duration import is_duration, parse_duration
from cacheworth.readers.rounds import Round, is_placeholder
from cacheworth.readers.text import ANY, decode

_CLOCK_SLACK_SECONDS = 5


def note_resource(call: Round, file: str, request: bytes | None, operation: str | None) -> None:
    """Tidy a round that creates, updates or uses a cache resource."""
    if is_placeholder(call.cache_resource or ""):
        call.cache_resource = f"{call.cache_resource} in {file}"
    if call.kind != "allocation":
        return
    call.body = None
    if request is not None and operation != "cache-update":
        # The server stamps creation and expiry a moment apart; the request has the exact TTL.
        ttl = label(decode(request, ANY), "ttl") or ""
        if is_duration(ttl):
            asked, shown = parse_duration(ttl), call.storage_seconds
            if shown is None or abs(asked - shown) < _CLOCK_SLACK_SECONDS:
                call.storage_seconds = asked
    call.second_hand = operation == "cache-get"

"""Our own trace format: one call a line. See docs/inputs.md."""

import struct
from functools import lru_cache
from typing import Annotated, Any

from msgspec import Meta, Raw, Struct

from cacheworth.adapters import adapter_of_response, adapter_of_usage
from cacheworth.model.duration import parse_duration
from cacheworth.model.errors import InputError
from cacheworth.model.prompts import LOOKUP_ONLY, PLAIN, Level
from cacheworth.readers.exchange import add_exchange, body_of, endpoint_of
from cacheworth.readers.hashes import digest
from cacheworth.readers.limits import MAX_BLOCK_TOKENS, Count
from cacheworth.readers.log import Json, Reader
from cacheworth.readers.rounds import NO_JSON, Round, http_status
from cacheworth.readers.times import ORIGIN, RELATIVE_TIMES, Moment, to_seconds

_CONTENT_KEYS = ("request", "response", "response_sse", "usage", "segments")
_LEVELS = {level.name.lower(): level for level in Level} | {"messages": Level.CONVERSATION}
_KINDS = frozenset({None, "call", "failed", "warm-up", "ping"})
_EARLIEST_DATE = 1e8
"""Smaller numbers are seconds from the start of the trace, not from 1970."""
_PACKED_BLOCK = struct.Struct("<qiibB")

Name = str | int | None


class Segment(Struct, frozen=True, gc=False):
    id: str | int
    tokens: Annotated[int, Meta(ge=0, le=MAX_BLOCK_TOKENS)]
    level: str | int | None = None
    mark: str | float | None = None
    flags: Annotated[int, Meta(ge=0, le=255)] = int(PLAIN)


class Line(Struct, gc=False):
    api: str | None = None
    url: str | None = None
    method: str | None = None
    status: int | str | None = None
    timestamp: Moment = None
    first_token_at: Moment = None
    finished_at: Moment = None
    request_id: Name = None
    model: str | None = None
    provider: str | None = None
    conversation: Name = None
    agent: str | None = None
    kind: str | None = None
    scope: Name = None
    app: Name = None
    compacted: bool | None = None
    service_tier: str | None = None
    # What a body would show, for a line that keeps none.
    region: str | None = None
    request_ttl: Annotated[float, Meta(ge=0)] | None = None
    cache_resource: str | None = None
    previous_id: str | None = None
    prefix_chars: Count | None = None
    web_search_requests: Count | None = None
    unpriced_tools: bool | None = None
    free: bool | None = None
    unknown_reason: str | None = None
    request: Raw = NO_JSON
    segments: list[Segment] | None = None
    response: Any = None
    response_sse: str | list[Any] | None = None
    usage: Raw = NO_JSON
    output_tokens: Count | None = None


class Native(Reader[Line]):
    name = "native"
    record_type = Line
    fresh_start = rb"\{"

    @staticmethod
    def recognises(record: Json) -> bool:
        if "segments" in record:
            return all("tokens" in segment and "id" in segment for segment in record["segments"])
        if "api" in record or endpoint_of(record.get("url")):
            return any(key in record for key in _CONTENT_KEYS) or (
                "url" in record and "status" in record
            )
        return False

    def owns(self, record: Line) -> bool:
        if record.api is None and record.url is None:
            return bool(record.segments)
        return bool(record.usage or record.request or record.segments or record.response)

    def take(self, record: Line) -> None:
        if record.kind not in _KINDS:
            raise InputError("kind is not call, failed, warm-up or ping")
        call = Round(
            request_id=_text(record.request_id),
            timestamp=self._seconds(record.timestamp),
            conversation=_text(record.conversation),
            agent=record.agent,
            kind=record.kind,
            api=record.api,
            provider=record.provider,
            model=record.model,
            scope=_text(record.scope),
            app=_text(record.app),
            compacted=record.compacted,
            service_tier=record.service_tier,
            region=record.region,
            request_ttl=record.request_ttl,
            cache_resource=record.cache_resource,
            previous_id=record.previous_id,
            prefix_chars=record.prefix_chars,
            web_search_requests=record.web_search_requests,
            unpriced_tools=record.unpriced_tools,
            free=record.free,
            unknown_reason=record.unknown_reason,
        )
        if record.first_token_at is not None or record.finished_at is not None:
            call.first_token_at = self._seconds(record.first_token_at)
            call.finished_at = self._seconds(record.finished_at)
        if (usage := bytes(record.usage)) and usage != b"null":
            call.usage = usage
        response = record.response_sse or record.response
        if record.segments:
            call.blocks = b"".join(map(_packed, record.segments))
            if call.usage is None and response is None:
                call.input_tokens = sum([segment.tokens for segment in record.segments])
        if call.usage is None and response is None:
            call.output_tokens = record.output_tokens
        request = body_of(record.request) if record.request else None
        if request is not None and call.conversation is None:
            call.conversation = self.log.name
        if request is None and response is None and record.url is None and record.status is None:
            self.log.add(call)
            return
        add_exchange(
            self.log,
            call,
            request=request,
            response=response,
            endpoint=endpoint_of(record.url, record.method),
            status=http_status(record.status),
        )

    def _seconds(self, moment: Moment) -> float | None:
        seconds = to_seconds(moment)
        if seconds is None or seconds >= _EARLIEST_DATE:
            return seconds
        self.log.assume(RELATIVE_TIMES)
        return ORIGIN + seconds


class UnlabelledCall(Native):
    """Lines in the native layout that leave the API to be told from its shape."""

    name = "usage"
    is_last_resort = True

    @staticmethod
    def recognises(record: Json) -> bool:
        response = record.get("response_sse") or record.get("response")
        if isinstance(response, dict):
            return adapter_of_response(response) is not None
        is_flat = not record.keys().isdisjoint(("input_tokens", "prompt_tokens"))
        return "response_sse" in record or (
            not is_flat and adapter_of_usage(record.get("usage")) is not None
        )


def _text(name: Name) -> str | None:
    return None if name is None else str(name)


@lru_cache(maxsize=2**16)
def _packed(segment: Segment) -> bytes:
    """A segment as the bytes of one `BLOCK`."""
    named = "conversation" if segment.level is None else str(segment.level).lower()
    if named not in _LEVELS and segment.level not in list(Level):
        raise InputError("a segment's level is not tools, system or conversation")
    mark = segment.mark or 0
    try:
        seconds = LOOKUP_ONLY if mark == LOOKUP_ONLY else round(parse_duration(mark))
        level = _LEVELS.get(named, segment.level)
        return _PACKED_BLOCK.pack(
            digest(str(segment.id)), segment.tokens, seconds, level, segment.flags
        )
    except (InputError, struct.error):
        raise InputError("a segment's mark is not a TTL such as 5m") from None

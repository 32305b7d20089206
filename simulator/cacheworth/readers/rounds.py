"""One round as a reader builds it."""

import hashlib
import re
from collections.abc import Mapping
from datetime import datetime
from typing import Annotated, Any, Final

import msgspec

from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.readers.limits import Count
from cacheworth.readers.times import to_seconds

PLACEHOLDER_ID: Final = (
    r"(?i)(?:^|[^a-z0-9])(?:redact|placeholder|scrubbed|filtered|sanitized|dummy)"
    r"|^<.*>$|^\[.*\]$|^(?:[a-z]+[-_])?[0x*-]*$|^(?:none|null|unknown|n/a)$"
)
"""What recorders put in place of an id. Such an id identifies nothing."""

NO_JSON: Final = msgspec.Raw()

Cost = Annotated[float, msgspec.Meta(ge=-1e9, le=1e9)]


ZERO_USAGE: Final = Assumption(
    "Failed calls that show no tokens",
    "cost nothing",
    "the client logged zeros; a provider may still bill a request that was dropped as it ran",
)


class Role:
    """The part that a round plays in a step of `joins`."""

    CALL_SPAN: Final = "call span"
    SUMMARY_SPAN: Final = "summary span"
    """Has usage, but stands for an agent or a chain."""
    PLAIN_SPAN: Final = "plain span"
    """No call: kept only to show which spans lie inside which."""
    BATCH_REQUEST: Final = "batch request"
    BATCH_RESULT: Final = "batch result"


class Round(msgspec.Struct, gc=False):
    """The columns of a trace, with times as seconds since 1970, and a few working fields."""

    request_id: str | None = None
    timestamp: float | None = None
    first_token_at: float | None = None
    finished_at: float | None = None
    conversation: str | None = None
    agent: str | None = None
    kind: str | None = None
    api: str | None = None
    provider: str | None = None
    model: str | None = None
    source_file: str | None = None
    source_line: int | None = None
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_created_tokens: Count | None = None
    cache_created_long_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_tokens: Count | None = None
    service_tier: str | None = None
    speed: str | None = None
    region: str | None = None
    request_ttl: float | None = None
    web_search_requests: Count | None = None
    unpriced_tools: bool | None = None
    passes: Any = None
    free: bool | None = None
    storage_seconds: float | None = None
    cache_resource: str | None = None
    reported_cost: str | None = None
    prompt_tokens: Count | None = None
    prefix_chars: Count | None = None
    scope: str | None = None
    app: str | None = None
    client: str | None = None
    client_version: str | None = None
    previous_id: str | None = None
    compacted: bool | None = None
    turn_start: bool | None = None
    new_blocks: int | None = None
    miss_reason: str | None = None
    unknown_reason: str | None = None

    usage: Any = None
    """The provider's usage object as JSON, to be read in bulk by the adapter of `api`."""
    body: Any = None
    """The request as JSON bytes."""
    blocks: Any = None
    """The bytes of an array of `BLOCK`."""
    second_hand: bool | None = None
    """Quoted from another log, whose own copy is to be preferred."""
    role: str | None = None
    link: str | None = None
    parent_link: str | None = None

    def fill(self, columns: Mapping[str, Any]) -> None:
        """Take the values that this round lacks, checking their types."""
        stated = {name: value for name, value in columns.items() if value is not None}
        if isinstance(moment := stated.get("timestamp"), datetime):
            stated["timestamp"] = to_seconds(moment.timestamp())
        given = checked(stated, Round)
        for name in stated:
            if getattr(self, name) is None:
                setattr(self, name, getattr(given, name))

    def fail(self, status: int | None = None) -> None:
        """Mark the call as failed. A provider does not bill what it rejects, but a call that
        timed out or was dropped may have run."""
        self.kind = "failed"
        if status is not None and status >= 400 and status not in {408, 499, 504, 524}:
            self.free = True


def checked(value: object, shape: Any) -> Any:
    """A decoded JSON value as the given type."""
    try:
        return msgspec.convert(value, shape, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None


def http_status(value: object) -> int | None:
    """A status code given as a number or as text."""
    return int(str(value)) if str(value).isdecimal() else None


def is_placeholder(identifier: str) -> bool:
    return re.search(PLACEHOLDER_ID, identifier) is not None


def derived_id(prefix: str, *parts: object) -> str:
    """An id for a call that its log gives none, equal in every copy of that log."""
    return f"{prefix}-{hashlib.blake2b(repr(parts).encode(), digest_size=12).hexdigest()}"


def cost_text(cost: float | None) -> str | None:
    """A logged cost as decimal text, without the noise of binary fractions."""
    return None if cost is None else f"{cost:.12f}".rstrip("0").rstrip(".")


def total(*counts: int | None) -> int | None:
    """The first count plus those of the others that are reported."""
    return None if counts[0] is None else sum(filter(None, counts))

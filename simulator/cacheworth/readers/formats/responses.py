"""Providers' responses with nothing around them: whole, as stream events, or usage alone."""

from typing import Any

from cacheworth.adapters import adapter_of_response, adapter_of_usage
from cacheworth.adapters.wire import dig, label, objects
from cacheworth.readers.exchange import body_of, exchanged
from cacheworth.readers.log import Json, Log, Reader
from cacheworth.readers.rounds import Round, is_placeholder
from cacheworth.readers.times import to_seconds

_RESPONSE_KEYS = frozenset(
    {"object", "choices", "candidates", "usageMetadata", "usage_metadata", "stopReason"}
    | {"stop_reason", "ResponseMetadata", "prompt_eval_count"}
)
_EVENT_TYPES = ("message_", "content_block_", "response.", "ping")
_CONVERSE_EVENTS = frozenset(
    {"messageStart", "contentBlockStart", "contentBlockDelta", "contentBlockStop", "messageStop"}
)
_OPENING_TYPES = frozenset({"message_start", "response.created"})


class Responses(Reader[dict[str, Any]]):
    name = "responses"
    record_type = dict[str, Any]

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._events: list[Json] = []
        self._first_line = 0

    @staticmethod
    def recognises(record: Json) -> bool:
        if _is_event(record) or record.get("type") == "error":
            return True
        if record.keys() == {"error"}:
            return isinstance(record["error"], dict)
        is_whole = not _RESPONSE_KEYS.isdisjoint(record) or ("id" in record and "usage" in record)
        return is_whole and adapter_of_response(record) is not None

    def take(self, record: dict[str, Any]) -> None:
        if not _is_event(record) and not (self._events and record.get("type") == "error"):
            self.finish()
            self._add(record, record, self.log.line)
            return
        if self._events and _opens_another(record, self._events[-1]):
            self.finish()
        self._first_line = self._first_line if self._events else self.log.line
        self._events.append(record)

    def finish(self) -> None:
        events, self._events = self._events, []
        if any(map(adapter_of_response, events)) or any(map(_CONVERSE_EVENTS.intersection, events)):
            with self.log.skipping_faults(self._first_line):
                is_whole = len(events) == 1 and "candidates" in events[0]
                self._add(events[0] if is_whole else events, events[0], self._first_line)

    def _add(self, response: Json | list[Json], first: Json, line: int) -> None:
        # People add what a response lacks when they save it.
        call = Round(
            timestamp=to_seconds(first.get("timestamp")),
            conversation=label(first, "conversation"),
            source_line=line,
        )
        if exchanged(self.log, call, response=response):
            call.model = call.model or label(first, "model") or label(first, "modelId")
            self.log.add(call)


class UsageObjects(Reader[dict[str, Any]]):
    """A usage object alone, told from a row of a table by counters that only one API has."""

    name = "usage-objects"
    is_last_resort = True
    record_type = dict[str, Any]

    @staticmethod
    def recognises(record: Json) -> bool:
        is_nested = any(key.endswith("_details") or key == "cache_creation" for key in record)
        is_native = is_nested or "promptTokenCount" in record or "cacheDetails" in record
        is_dated = not record.keys().isdisjoint(("timestamp", "created", "created_at"))
        return is_native and not is_dated and adapter_of_usage(record) is not None

    def take(self, record: dict[str, Any]) -> None:
        self.log.add(Round(model=label(record, "model"), usage=body_of(record)))


def _is_event(record: Json) -> bool:
    if (label(record, "type") or "").startswith(_EVENT_TYPES):
        return True
    if record.get("object") == "chat.completion.chunk" or not _CONVERSE_EVENTS.isdisjoint(record):
        return True
    if record.keys() == {"metadata"}:
        return dig(record, "metadata", "usage") is not None
    # Gemini's chunks look like whole responses.
    return "candidates" in record or ("responseId" in record and "usageMetadata" in record)


def _opens_another(event: Json, last: Json) -> bool:
    if event.get("type") in _OPENING_TYPES or "messageStart" in event:
        return True
    this_id, last_id = _response_id(event), _response_id(last)
    if this_id and last_id and not is_placeholder(this_id):
        return this_id != last_id
    if "candidates" in event or "usageMetadata" in event:
        sizes = {dig(each, "usageMetadata", "promptTokenCount") for each in (event, last)} - {None}
        return len(sizes) > 1 or not any(map(_is_unfinished, objects(last.get("candidates"))))
    return bool(last.get("usage") and "choices" in last) or "metadata" in last


def _is_unfinished(candidate: Json) -> bool:
    return "content" in candidate and not candidate.keys() & {"finishReason", "finish_reason"}


def _response_id(event: Json) -> str | None:
    return label(event, "id") or label(event, "responseId") or label(event, "response", "id")

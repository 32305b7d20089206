"""OpenTelemetry spans: OTLP JSON, Tempo, Jaeger, Zipkin and flat lists."""

from collections.abc import Iterator
from typing import Any

from cacheworth.adapters.wire import dig
from cacheworth.readers.exchange import embedded
from cacheworth.readers.formats.span_attributes import failure_status, flattened
from cacheworth.readers.formats.span_reader import SpanReader
from cacheworth.readers.log import Json
from cacheworth.readers.rounds import Role
from cacheworth.readers.times import to_seconds

_NESTING = (
    *("resourceSpans", "resource_spans", "batches"),
    *("scopeSpans", "scope_spans", "instrumentationLibrarySpans", "spans"),
)
_SPAN_ID = ("spanId", "span_id", "spanID", "context.span_id", "id")
_TRACE_ID = ("traceId", "trace_id", "traceID", "context.trace_id")
_PARENT_ID = ("parentSpanId", "parent_span_id", "parent_id", "parentId", "parentSpanContext.spanId")
_START = ("startTimeUnixNano", "start_time_unix_nano", "start_time", "startTime", "timestamp")
_END = ("endTimeUnixNano", "end_time_unix_nano", "end_time", "endTime")
_STATUS = ("status.code", "status.status_code", "status_code")
_PREFIXES = ("gen_ai.", "llm.token_count.", "ai.usage.")


class Otel(SpanReader):
    name = "otel"

    @staticmethod
    def recognises(record: Json) -> bool:
        if any(isinstance(record.get(key), list) for key in _NESTING):
            return any(map(_is_span, (span for span, _ in _spans(record, {}))))
        return _is_span(record)

    def take(self, record: dict[str, Any]) -> None:
        for span, resource in _spans(record, {}):
            with self.log.skipping_faults():
                self._span(span, resource | _attributes(span))

    def _span(self, span: Json, attributes: Json) -> None:
        call = self.call_of(attributes)
        if call.role != Role.PLAIN_SPAN:
            call.timestamp = _time(_field(span, _START))
            call.finished_at = _time(_field(span, _END))
            status = str(_field(span, _STATUS)).upper()
            if status == "2" or status.endswith("ERROR"):
                call.fail(None if call.input_tokens else failure_status(attributes))
        references = span.get("references") or [{}]
        parent = _field(span, _PARENT_ID) or references[0].get("spanID")
        self.add(call, _field(span, _TRACE_ID), _field(span, _SPAN_ID), parent)


def _spans(node: Json, resource: dict[str, Any]) -> Iterator[tuple[Json, dict[str, Any]]]:
    """Each span under a node, with the attributes of its resource."""
    if isinstance(node.get("resource"), dict):
        resource = _attributes(node["resource"])
    key = next((key for key in _NESTING if isinstance(node.get(key), list)), None)
    if key is None:
        yield node, resource
    for child in node[key] if key else ():
        yield from _spans(child, resource)


def _is_span(record: Json) -> bool:
    if any(key.removeprefix("attributes.").startswith(_PREFIXES) for key in record):
        return True
    if any("token" in key.lower() for key in record):
        return False
    if "attributes" not in record and "tags" not in record:
        return _field(record, _SPAN_ID[:-1]) is not None and _field(record, _START) is not None
    has_place = _field(record, _SPAN_ID) and _field(record, _TRACE_ID)
    return bool(has_place) or any(key.startswith(_PREFIXES) for key in _attributes(record))


def _attributes(span: Json) -> dict[str, Any]:
    given = span.get("attributes") or span.get("tags")
    if given is None:
        return flattened({key.removeprefix("attributes."): value for key, value in span.items()})
    if isinstance(given, list):
        given = {pair["key"]: pair.get("value") for pair in given}
    return flattened(embedded(given))


def _field(span: Json, names: tuple[str, ...]) -> Any:
    for name in names:
        if value := span.get(name) or ("." in name and dig(span, *name.split("."))):
            return value
    return None


def _time(value: Any) -> float | None:
    """JavaScript's exporter writes seconds and nanoseconds as a pair."""
    return to_seconds(value[0] + value[1] / 1e9 if isinstance(value, list) else value)

"""LiteLLM's logging payloads and spend logs, and the completion logs that OpenHands keeps of it."""

import re
from collections import Counter
from typing import Any

from msgspec import Struct, field

from cacheworth.adapters.gemini.meter import billed_searches
from cacheworth.adapters.meter import asked_tier
from cacheworth.adapters.wire import count, dig, label
from cacheworth.model.notes import Skipped
from cacheworth.model.wording import amount
from cacheworth.readers.exchange import add_exchange, body_of, embedded, endpoint_of, exchanged
from cacheworth.readers.limits import Count
from cacheworth.readers.log import Json, Log, Reader
from cacheworth.readers.rounds import Cost, Round, cost_text, derived_id, http_status
from cacheworth.readers.times import Moment, to_seconds

_NOT_GENERATION = re.compile(
    "embed|moderation|image|video|speech|transcription|rerank|mcp|count|file|batch|search|ocr|list"
)
_ALTERED_PROMPT = re.compile(rb"redacted-by-litellm|litellm_truncated")


class Payload(Struct):
    id: str | None = None
    request_id: str | None = None
    session_id: str | None = None
    trace_id: str | None = None
    call_type: str | None = None
    status: str | None = None
    cache_hit: bool | str | None = None
    started: Moment = field(default=None, name="startTime")
    first_token: Moment = field(default=None, name="completionStartTime")
    finished: Moment = field(default=None, name="endTime")
    model: str | None = None
    model_id: str | None = None
    custom_llm_provider: str | None = None
    api_base: str | None = None
    api_key: str | None = None
    spend: Cost | None = None
    response_cost: Cost | None = None
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    metadata: Any = None
    hidden_params: Any = None
    error_information: Any = None
    messages: Any = None
    model_parameters: Any = None
    proxy_server_request: Any = None
    response: Any = None


class LiteLLM(Reader[Payload]):
    name = "litellm"
    record_type = Payload

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._calls: list[Round] = []
        self._other_costs: list[float] = []

    @staticmethod
    def recognises(record: Json) -> bool:
        has_cost = "spend" in record or "response_cost" in record
        return has_cost + ("call_type" in record) + ("startTime" in record) >= 2

    def owns(self, record: Payload) -> bool:
        return record.call_type is not None

    def take(self, record: Payload) -> None:
        if _NOT_GENERATION.search(record.call_type or ""):
            self._other_costs.append(record.spend or record.response_cost or 0)
            return
        metadata, response = embedded(record.metadata), embedded(record.response)
        key = record.api_key or label(metadata, "user_api_key_hash")
        finished, first_token = to_seconds(record.finished), to_seconds(record.first_token)
        call = Round(
            request_id=record.request_id or record.id,
            timestamp=to_seconds(record.started),
            first_token_at=None if first_token == finished else first_token,
            finished_at=finished,
            conversation=record.session_id or record.trace_id,
            api="litellm",
            provider=record.custom_llm_provider,
            model=record.model or None,
            source_line=self.log.line,
            reported_cost=cost_text(record.response_cost if record.spend is None else record.spend),
            scope=record.model_id,
            app=derived_id("key", key) if key else None,
        )
        if not response.get("usage") or dig(metadata, "usage_object"):
            response = response | {"usage": _usage(record, metadata)}
        if str(record.cache_hit).lower() == "true":
            # LiteLLM answered from its own store, under the first answer's id.
            call.free, call.request_id = (
                True,
                derived_id("litellm", call.request_id, record.started),
            )
        if "failure" in (record.status, metadata.get("status")):
            error = record.error_information or metadata.get("error_information")
            call.fail(http_status(dig(error, "error_code")))
        if exchanged(self.log, call, request=_request(record), response=response):
            _complete(call, record, response)
            self._calls.append(call)

    def finish(self) -> None:
        if others := self._other_costs:
            reason = (
                "records that are no single generation, such as embeddings and whole batches: "
                f"{len(others):,}, for which the log states {amount(sum(others))}"
            )
            self.log.findings.skipped.append(Skipped(self.log.name, None, reason, damaged=False))
        # A call made outside any session is given one of its own, which says nothing.
        sizes = Counter(call.conversation for call in self._calls)
        for call in self._calls:
            call.conversation = call.conversation if sizes[call.conversation] > 1 else None
            self.log.add(call)


def _complete(call: Round, record: Payload, response: Json) -> None:
    """What sets the price but lies outside the provider's own fields."""
    if call.region is None and (endpoint := endpoint_of(record.api_base)):
        call.region = endpoint.region
    call.service_tier = call.service_tier or asked_tier(record.model_parameters)
    if queries := dig(response, "usage", "prompt_tokens_details", "web_search_requests"):
        searches = billed_searches(count(queries, "web_search_requests"), call.model)
        call.web_search_requests = call.web_search_requests or searches


def _usage(record: Payload, metadata: Json) -> Any:
    if whole := metadata.get("usage_object") or dig(record.hidden_params, "usage_object"):
        return whole
    if not record.prompt_tokens:
        # Zeros are what LiteLLM writes when it has no usage.
        return None
    counts = {"prompt_tokens": record.prompt_tokens, "completion_tokens": record.completion_tokens}
    return embedded(metadata.get("additional_usage_values")) | counts


def _request(record: Payload) -> bytes | None:
    request = embedded(record.proxy_server_request)
    if "messages" not in request and isinstance(record.messages, list) and record.messages:
        request = embedded(record.model_parameters) | {"messages": record.messages}
    body = body_of(request) if "messages" in request else None
    return None if body is None or _ALTERED_PROMPT.search(body) else body


class Completion(Struct):
    messages: list[Any]
    response: dict[str, Any]
    tools: Any = None
    cost: Cost | None = None
    timestamp: Moment = None
    latency_sec: float = 0


class OpenHands(Reader[Completion]):
    name = "openhands"
    record_type = Completion

    @staticmethod
    def recognises(record: Json) -> bool:
        return "messages" in record and "choices" in record["response"]

    def take(self, record: Completion) -> None:
        finished = to_seconds(record.timestamp)
        call = Round(
            timestamp=finished and to_seconds(finished - record.latency_sec),
            finished_at=finished,
            api="litellm",
            reported_cost=cost_text(record.cost),
        )
        request = body_of({"tools": record.tools or [], "messages": record.messages})
        add_exchange(self.log, call, request=request, response=record.response)

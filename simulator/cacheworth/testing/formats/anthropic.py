"""Anthropic's Messages API."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

from cacheworth.adapters.layout import require
from cacheworth.adapters.wire import Json, dig
from cacheworth.catalog.capabilities import Capabilities
from cacheworth.model.errors import RefusedError
from cacheworth.testing.formats.format import Format, check_temperature, json_text, server_sent
from cacheworth.testing.replies import Answer

_STOP_REASONS: Final = {"end": "end_turn", "tool": "tool_use", "length": "max_tokens"}


class Messages(Format):
    def check(self, body: Json, headers: Mapping[str, str], capabilities: Capabilities) -> None:
        limit, budget = body.get("max_tokens"), dig(body, "thinking", "budget_tokens")
        require(type(limit) is int, "max_tokens is required")
        interleaved = "interleaved-thinking" in headers.get("anthropic-beta", "")
        fits = type(budget) is not int or interleaved or budget < body["max_tokens"]
        require(fits, "max_tokens must be greater than thinking.budget_tokens")
        check_temperature(body, capabilities)

    def output_limit(self, body: Json) -> Any:
        return body.get("max_tokens")

    def response(self, answer: Answer, body: Json) -> Json:
        served_as = {key: body[key] for key in ("speed", "inference_geo") if body.get(key)}
        return {
            "id": f"msg_{answer.id}",
            "type": "message",
            "role": "assistant",
            "model": answer.model,
            "content": list(_content(answer)),
            "stop_reason": _STOP_REASONS[answer.stop],
            "stop_sequence": None,
            "usage": answer.usage | {"service_tier": "standard"} | served_as,
        }

    def stream(self, response: Json, body: Json) -> bytes:
        return server_sent(_events(response))

    def error(self, refusal: RefusedError) -> Json:
        kind = "not_found_error" if refusal.status == 404 else "invalid_request_error"
        return {"type": "error", "error": {"type": kind, "message": str(refusal)}}


def _content(answer: Answer) -> Iterator[Json]:
    reply = answer.reply
    if reply.thinking:
        yield {"type": "thinking", "thinking": reply.thinking, "signature": answer.signature}
    if reply.text:
        yield {"type": "text", "text": reply.text}
    for number, call in enumerate(reply.tool_calls):
        named = {"id": f"toolu_{answer.id}{number}", "name": call.name}
        yield {"type": "tool_use", **named, "input": dict(call.arguments)}


def _events(message: Json) -> Iterator[Json]:
    usage = message["usage"]
    output = {key: value for key, value in usage.items() if key.startswith("output_tokens")}
    so_far = {key: usage[key] for key in usage if key not in output} | {"output_tokens": 1}
    opening: Json = message | {"content": [], "stop_reason": None, "usage": so_far}
    yield {"type": "message_start", "message": opening}
    for index, block in enumerate(message["content"]):
        empty, deltas = _in_pieces(block)
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
        yield {"type": "content_block_stop", "index": index}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": stop, "usage": output}
    yield {"type": "message_stop"}


def _in_pieces(block: Json) -> tuple[Json, list[Json]]:
    """The fields that a block starts without, and the deltas that fill them."""
    if block["type"] == "tool_use":
        delta = {"type": "input_json_delta", "partial_json": json_text(block["input"])}
        return {"input": {}}, [delta]
    texts = [key for key in block if key != "type"]
    return dict.fromkeys(texts, ""), [{"type": f"{key}_delta", key: block[key]} for key in texts]

"""OpenAI's Chat Completions, which other providers imitate, and its Responses."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

from cacheworth.adapters.layout import require
from cacheworth.adapters.wire import Json, dig
from cacheworth.catalog.capabilities import Capabilities
from cacheworth.model.errors import RefusedError
from cacheworth.testing.formats.format import Format, check_temperature, json_text, server_sent
from cacheworth.testing.replies import Answer

_FINISH_REASONS: Final = {"end": "stop", "tool": "tool_calls", "length": "length"}
_SERVED_TIERS: Final = {"auto": "default", "fast": "priority"}


class CompatibleChat(Format):
    def check(self, body: Json, headers: Mapping[str, str], capabilities: Capabilities) -> None:
        """Other providers take the nearest effort that the model has."""

    def output_limit(self, body: Json) -> Any:
        return body.get("max_completion_tokens") or body.get("max_tokens") or None

    def response(self, answer: Answer, body: Json) -> Json:
        message: Json = {"role": "assistant", "content": answer.reply.text or None}
        if calls := _calls(answer):
            message["tool_calls"] = [
                {"id": call_id, "type": "function", "function": function}
                for call_id, function in calls.items()
            ]
        finish = _FINISH_REASONS[answer.stop]
        return {
            "id": f"chatcmpl-{answer.id}",
            "object": "chat.completion",
            "created": int(answer.created),
            "model": answer.model,
            "service_tier": _served_tier(body),
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": answer.usage,
        }

    def stream(self, response: Json, body: Json) -> bytes:
        (choice,) = response["choices"]
        delta = dict(choice["message"])
        if calls := delta.get("tool_calls"):
            delta["tool_calls"] = [{"index": index, **call} for index, call in enumerate(calls)]
        chunks: list[Json] = [
            {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]},
            {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]},
        ]
        if dig(body, "stream_options", "include_usage"):
            chunks.append({"choices": [], "usage": response["usage"]})
        common = response | {"object": "chat.completion.chunk", "usage": None}
        return server_sent(common | chunk for chunk in chunks) + b"data: [DONE]\n\n"

    def error(self, refusal: RefusedError) -> Json:
        stated = {"message": str(refusal), "type": "invalid_request_error", "param": None}
        return {"error": stated | {"code": "model_not_found" if refusal.status == 404 else None}}


class Chat(CompatibleChat):
    def check(self, body: Json, headers: Mapping[str, str], capabilities: Capabilities) -> None:
        check_temperature(body, capabilities)
        effort = body.get("reasoning_effort") or dig(body, "reasoning", "effort")
        if effort is not None and capabilities.efforts is not None:
            turns_off = effort == "none" and capabilities.thinking_off
            require(
                turns_off or effort in capabilities.efforts, "the model does not take this effort"
            )


class Responses(Chat):
    def output_limit(self, body: Json) -> Any:
        prewarms = dig(body, "prompt_cache_options", "prewarm")
        return 0 if prewarms else body.get("max_output_tokens") or None

    def response(self, answer: Answer, body: Json) -> Json:
        cut = answer.stop == "length" and self.output_limit(body)
        return {
            "id": f"resp_{answer.id}",
            "object": "response",
            "created_at": int(answer.created),
            "model": answer.model,
            "service_tier": _served_tier(body),
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": list(_items(answer)),
            "parallel_tool_calls": body.get("parallel_tool_calls", True),
            "tool_choice": body.get("tool_choice", "auto"),
            "tools": body.get("tools", []),
            "usage": answer.usage,
        }

    def stream(self, response: Json, body: Json) -> bytes:
        return server_sent(
            {"type": f"response.{kind}", "sequence_number": number, **fields}
            for number, (kind, fields) in enumerate(_events(response))
        )

    def token_count(self, tokens: int) -> Json:
        return {"object": "response.input_tokens", "input_tokens": tokens}


def _served_tier(body: Json) -> str:
    asked = str(body.get("service_tier") or "auto")
    return _SERVED_TIERS.get(asked, asked)


def _calls(answer: Answer) -> dict[str, Json]:
    return {
        f"call_{answer.id}{number}": {"name": call.name, "arguments": json_text(call.arguments)}
        for number, call in enumerate(answer.reply.tool_calls)
    }


def _items(answer: Answer) -> Iterator[Json]:
    reply, done = answer.reply, {"status": "completed"}
    if reply.thinking:
        summary = [{"type": "summary_text", "text": reply.thinking}]
        yield {"type": "reasoning", "id": f"rs_{answer.id}", "summary": summary}
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        spoken = {"role": "assistant", "content": content}
        yield {"type": "message", "id": f"msg_{answer.id}", **spoken, **done}
    for call_id, function in _calls(answer).items():
        yield {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id} | function | done


def _events(response: Json) -> Iterator[tuple[str, Json]]:
    begun: Json = {"response": response | {"status": "in_progress", "output": [], "usage": None}}
    yield from (("created", begun), ("in_progress", begun))
    for index, item in enumerate(response["output"]):
        empty = {key: type(item[key])() for key in ("content", "arguments") if key in item}
        yield "output_item.added", {"output_index": index, "item": item | empty}
        for kind, fields in _filling(item):
            yield kind, {"output_index": index, "item_id": item["id"], **fields}
        yield "output_item.done", {"output_index": index, "item": item}
    yield response["status"], {"response": response}


def _filling(item: Json) -> Iterator[tuple[str, Json]]:
    if item["type"] == "function_call":
        yield "function_call_arguments.delta", {"delta": item["arguments"]}
        yield "function_call_arguments.done", {key: item[key] for key in ("name", "arguments")}
    for index, part in enumerate(item.get("content", ())):
        at = {"content_index": index}
        yield "content_part.added", {**at, "part": part | {"text": ""}}
        yield "output_text.delta", {**at, "delta": part["text"], "logprobs": []}
        yield "output_text.done", {**at, "text": part["text"], "logprobs": []}
        yield "content_part.done", {**at, "part": part}

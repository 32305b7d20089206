"""Anthropic request bodies."""

from typing import Any, Final

from cacheworth.adapters.plan import Plan
from cacheworth.adapters.wire import Json, dig
from cacheworth.adapters.writer import Writer, model_name, turns
from cacheworth.model.request import Message, Request

DEFAULT_MAX_TOKENS: Final = 4096

_PLATFORM_VERSIONS: Final = {"bedrock": "bedrock-2023-05-31", "vertex": "vertex-2023-10-16"}
"""These platforms take the model from the URL, and a version in the body."""


class AnthropicWriter(Writer):
    def prompt(self, request: Request, plan: Plan) -> Json:
        version = _PLATFORM_VERSIONS.get((plan.model and plan.model.provider) or "")
        body: Json = (
            {"anthropic_version": version} if version else {"model": model_name(request, plan)}
        )
        body["max_tokens"] = DEFAULT_MAX_TOKENS
        if system := _texts(request.system):
            body["system"] = system
        body["messages"] = [
            {
                "role": "assistant" if is_reply else "user",
                "content": [block for message in messages for block in _blocks(message)],
            }
            for is_reply, messages in turns(request)
        ]
        return body

    def complete(self, body: Json, plan: Plan) -> None:
        if limit := limit_above_budget(plan, "thinking", body.get("max_tokens")):
            body["max_tokens"] = limit


def limit_above_budget(plan: Plan, thinking_path: str, max_tokens: Any) -> int | None:
    """A higher output limit, where the options set none and the body's is below the budget."""
    budget: int | None = dig(plan.fields, thinking_path, "budget_tokens")
    if budget is None or (isinstance(max_tokens, int) and max_tokens > budget):
        return None
    limit = budget + DEFAULT_MAX_TOKENS
    return min(limit, (plan.model and plan.model.capabilities.max_output_tokens) or limit)


def _texts(texts: tuple[str, ...]) -> list[Json]:
    return [{"type": "text", "text": text} for text in texts if text]


def _blocks(message: Message) -> list[Json]:
    blocks = _texts(message.content)
    if message.role == "tool":
        return [{"type": "tool_result", "tool_use_id": message.tool_call_id, "content": blocks}]
    if thought := message.thought:
        blocks.insert(
            0, {"type": "thinking", "thinking": thought.text, "signature": thought.signature}
        )
    return blocks + [
        {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments}
        for call in message.tool_calls
    ]

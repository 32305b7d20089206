"""Gemini's native API, also on Vertex."""

from collections.abc import Iterator, Mapping
from typing import Any, Final

from cacheworth.adapters.gemini.meter import field
from cacheworth.adapters.layout import require
from cacheworth.adapters.wire import Json, label
from cacheworth.catalog.capabilities import Capabilities
from cacheworth.model.errors import RefusedError
from cacheworth.testing.formats.format import Format, server_sent
from cacheworth.testing.replies import Answer, Reply

_STATUS_NAMES: Final = {400: "INVALID_ARGUMENT", 403: "PERMISSION_DENIED", 404: "NOT_FOUND"}


class GenerateContent(Format):
    def check(self, body: Json, headers: Mapping[str, str], capabilities: Capabilities) -> None:
        thinking = field(field(body, "generationConfig"), "thinkingConfig")
        level, budget = label(field(thinking, "thinkingLevel")), field(thinking, "thinkingBudget")
        if level and capabilities.efforts and not level.endswith("UNSPECIFIED"):
            require(level.lower() in capabilities.efforts, "the model does not take this level")
        least, most = capabilities.min_budget, capabilities.max_budget
        if type(budget) is int and budget != -1 and least is not None and most is not None:
            turns_off = budget == 0 and capabilities.thinking_off is not False
            require(turns_off or least <= budget <= most, f"thinkingBudget is {least} to {most}")

    def output_limit(self, body: Json) -> Any:
        return field(field(body, "generationConfig"), "maxOutputTokens") or None

    def response(self, answer: Answer, body: Json) -> Json:
        content = {"role": "model", "parts": list(_parts(answer.reply))}
        finish = "MAX_TOKENS" if answer.stop == "length" else "STOP"
        tier = field(body, "serviceTier")
        return {
            "candidates": [{"content": content, "finishReason": finish, "index": 0}],
            "usageMetadata": answer.usage | ({"serviceTier": tier} if tier else {}),
            "modelVersion": answer.model,
            "responseId": answer.id,
        }

    def stream(self, response: Json, body: Json) -> bytes:
        return server_sent([response])

    def error(self, refusal: RefusedError) -> Json:
        name = _STATUS_NAMES[refusal.status]
        return {"error": {"code": refusal.status, "message": str(refusal), "status": name}}

    def token_count(self, tokens: int) -> Json:
        return {"totalTokens": tokens}


def _parts(reply: Reply) -> Iterator[Json]:
    if reply.thinking:
        yield {"text": reply.thinking, "thought": True}
    if reply.text:
        yield {"text": reply.text}
    for call in reply.tool_calls:
        yield {"functionCall": {"name": call.name, "args": dict(call.arguments)}}

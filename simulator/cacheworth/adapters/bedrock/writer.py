"""Converse request bodies. The model is named in the URL."""

from cacheworth.adapters.anthropic.writer import limit_above_budget
from cacheworth.adapters.bedrock.controls import ConverseControls
from cacheworth.adapters.parts import Location
from cacheworth.adapters.plan import Plan
from cacheworth.adapters.wire import Json, dig
from cacheworth.adapters.writer import Writer, marker, turns, value_at
from cacheworth.model.adjustments import Option
from cacheworth.model.request import Message, Request


class ConverseWriter(Writer):
    def prompt(self, request: Request, plan: Plan) -> Json:
        messages = [
            {
                "role": "assistant" if is_reply else "user",
                "content": [block for message in turn for block in _blocks(message)],
            }
            for is_reply, turn in turns(request)
        ]
        system = _texts(request.system)
        return {"system": system, "messages": messages} if system else {"messages": messages}

    def complete(self, body: Json, plan: Plan) -> None:
        paths, own_limit = ConverseControls.paths, dig(body, "inferenceConfig", "maxTokens")
        if limit := limit_above_budget(plan, paths[Option.THINKING], own_limit):
            self.set(body, paths[Option.MAX_TOKENS], limit)
        if not dig(body, "toolConfig", "tools"):
            body.pop("toolConfig", None)

    def unmark(self, block: Json) -> None:
        super().unmark(block)
        if isinstance(block.get("toolConfig"), dict):
            super().unmark(block["toolConfig"])

    def mark(self, body: Json, location: Location, ttl: int, plan: Plan) -> None:
        point = {"cachePoint": marker("default", ttl)}
        value_at(body, location[:-1]).insert(int(location[-1]) + 1, point)


def _texts(texts: tuple[str, ...]) -> list[Json]:
    return [{"text": text} for text in texts if text]


def _blocks(message: Message) -> list[Json]:
    blocks = _texts(message.content)
    if message.role == "tool":
        return [{"toolResult": {"toolUseId": message.tool_call_id, "content": blocks}}]
    if thought := message.thought:
        reasoning = {"text": thought.text, "signature": thought.signature}
        blocks.insert(0, {"reasoningContent": {"reasoningText": reasoning}})
    return blocks + [
        {"toolUse": {"toolUseId": call.id, "name": call.name, "input": call.arguments}}
        for call in message.tool_calls
    ]

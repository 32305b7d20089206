"""Chat and Responses request bodies."""

import msgspec

from cacheworth.adapters.parts import Location
from cacheworth.adapters.plan import Plan
from cacheworth.adapters.wire import Json, dig
from cacheworth.adapters.writer import Writer, block_at, model_name
from cacheworth.model.duration import format_duration
from cacheworth.model.prompts import Level
from cacheworth.model.request import Message, Request, ToolCall


class ChatWriter(Writer):
    text_type = "text"

    def __init__(self, thought_field: str | None = None) -> None:
        """`thought_field` is where the dialect takes earlier reasoning back, if it does."""
        self._thought_field = thought_field

    def prompt(self, request: Request, plan: Plan) -> Json:
        system = self.content(request.system)
        messages = [{"role": "system", "content": system}] if system else []
        messages += map(self._message, request.messages)
        return {"model": model_name(request, plan), "messages": messages}

    def complete(self, body: Json, plan: Plan) -> None:
        if "max_completion_tokens" in plan.fields:
            body.pop("max_tokens", None)

    def mark(self, body: Json, location: Location, ttl: int, plan: Plan) -> None:
        options = plan.fields.get("prompt_cache_options")
        if options is None:
            super().mark(body, location, ttl, plan)
            return
        breakpoint_ = {"mode": "explicit", "ttl": format_duration(ttl)}
        block_at(body, location, self.text_type)["prompt_cache_breakpoint"] = breakpoint_

    def marked_levels(self, plan: Plan) -> list[Level]:
        is_implicit = dig(plan.fields, "prompt_cache_options", "mode") == "implicit"
        return [level for level in plan.marks if not is_implicit or level != Level.CONVERSATION]

    def content(self, texts: tuple[str, ...]) -> str | list[Json]:
        """One text is a plain string, which every dialect takes."""
        texts = tuple(filter(None, texts))
        if len(texts) < 2:
            return "".join(texts)
        return [{"type": self.text_type, "text": text} for text in texts]

    def _message(self, message: Message) -> Json:
        wire: Json = {"role": message.role, "content": self.content(message.content)}
        if message.tool_call_id is not None:
            wire["tool_call_id"] = message.tool_call_id
        if message.thought and self._thought_field:
            wire[self._thought_field] = message.thought.text
        if message.tool_calls:
            wire["tool_calls"] = [
                {"id": call.id, "type": "function", "function": _function(call)}
                for call in message.tool_calls
            ]
        return wire


class ResponsesWriter(ChatWriter):
    text_type = "input_text"

    def prompt(self, request: Request, plan: Plan) -> Json:
        system = self.content(request.system)
        items = [{"role": "developer", "content": system}] if system else []
        items += [item for message in request.messages for item in self._items(message)]
        return {"model": model_name(request, plan), "input": items}

    def complete(self, body: Json, plan: Plan) -> None:
        """`instructions` cannot carry a mark, so where one is planned they become a message."""
        if Level.SYSTEM in plan.marks and not body.get("previous_response_id"):
            items = body.get("input") or []
            if isinstance(items, str):
                items = [{"role": "user", "content": items}]
            if instructions := body.pop("instructions", None):
                items = [{"role": "developer", "content": instructions}, *items]
            body["input"] = items

    def _items(self, message: Message) -> list[Json]:
        content = self.content(message.content)
        if message.role == "tool":
            return [
                {"type": "function_call_output", "call_id": message.tool_call_id, "output": content}
            ]
        if message.role == "user":
            return [{"role": "user", "content": content}]
        items: list[Json] = []
        if thought := message.thought:
            sealed = {"type": "reasoning", "summary": [], "encrypted_content": thought.signature}
            items.append({**sealed, "id": thought.id} if thought.id else sealed)
        items += [{"role": "assistant", "content": text} for text in message.content if text]
        return items + [
            {"type": "function_call", "call_id": call.id, **_function(call)}
            for call in message.tool_calls
        ]


def _function(call: ToolCall) -> Json:
    return {"name": call.name, "arguments": msgspec.json.encode(call.arguments).decode()}

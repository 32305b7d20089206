"""Gemini request bodies, with what never changes first, and the bodies of a cache resource."""

from collections.abc import Mapping
from typing import Any

import msgspec

from cacheworth.adapters.gemini.layout import HELD_BY_RESOURCE, SCHEMA_FIELDS, spelled
from cacheworth.adapters.gemini.meter import field
from cacheworth.adapters.plan import Plan
from cacheworth.adapters.wire import Json, copied, label, objects
from cacheworth.adapters.writer import Writer, turns
from cacheworth.model.request import Message, Request


class GeminiWriter(Writer):
    def prompt(self, request: Request, plan: Plan) -> Json:
        names = {call.id: call.name for message in request.messages for call in message.tool_calls}
        contents = [
            {
                "role": "model" if is_reply else "user",
                "parts": [part for message in turn for part in _parts(message, names)],
            }
            for is_reply, turn in turns(request)
        ]
        system = _texts(request.system)
        return {
            **({"systemInstruction": {"parts": system}} if system else {}),
            "contents": contents,
        }

    def set(self, body: Json, path: str, value: Any) -> None:
        """Keep to the spelling that the body already has."""
        keys, parent = [], body
        for name in path.split("."):
            keys.append(spelled(parent, name))
            parent = parent[keys[-1]] if isinstance(parent.get(keys[-1]), dict) else {}
        super().set(body, ".".join(keys), value)

    def complete(self, body: Json, plan: Plan) -> None:
        schema = plan.options.response_format
        if "generationConfig.responseMimeType" in plan.fields:
            for name in SCHEMA_FIELDS:
                self.set(body, f"generationConfig.{name}", None)
            if isinstance(schema, dict):
                self._move_schema_first(body, schema)
        first = [spelled(body, name) for name in HELD_BY_RESOURCE]
        for key in [key for key in first if key in body] + [
            key for key in body if key not in first
        ]:
            body[key] = body.pop(key)

    def _move_schema_first(self, body: Json, schema: Json) -> None:
        instruction = field(body, "systemInstruction")
        parts = (
            _texts((instruction,)) if label(instruction) else objects(field(instruction, "parts"))
        )
        stated = {
            "text": f"Answer in JSON with this schema:\n{msgspec.json.encode(schema).decode()}"
        }
        self.set(body, "systemInstruction.parts", parts if stated in parts else [*parts, stated])
        for content in objects(body.get("contents")):
            for part in objects(content.get("parts")) if content.get("role") != "model" else ():
                if text := label(part, "text"):
                    part["text"] = _without_duplicate(text, schema)


def cache_resource_request(body: Mapping[str, Any], model: str, ttl_seconds: float) -> Json:
    """The `cachedContents` body that stores a request's instructions, schema and tools."""
    held = {name: field(body, name) for name in HELD_BY_RESOURCE if field(body, name)}
    ttl = f"{ttl_seconds:.3f}".rstrip("0").rstrip(".")
    return copied({"model": model if "/" in model else f"models/{model}", **held, "ttl": f"{ttl}s"})


def request_with_handle(body: Mapping[str, Any], handle: str) -> Json:
    """The same request, naming the resource in place of what the resource holds."""
    live = copied(body)
    for name in (*HELD_BY_RESOURCE, "cachedContent"):
        live.pop(spelled(live, name), None)
    return {"cachedContent": handle, **live}


def _without_duplicate(text: str, schema: Json) -> str:
    """A JSON object's text without a top-level copy of the schema. The rest keeps its bytes."""
    try:
        members = msgspec.json.decode(text, type=dict[str, msgspec.Raw])
        wanted = _canonical(schema)
        kept = {k: v for k, v in members.items() if _canonical(msgspec.json.decode(v)) != wanted}
    except (ValueError, RecursionError):
        return text
    return msgspec.json.encode(kept).decode() if schema and len(kept) < len(members) else text


def _canonical(value: Any) -> bytes:
    """Compared as text, since Python holds `1`, `1.0` and `true` to be equal."""
    return msgspec.json.encode(value, order="sorted")


def _texts(texts: tuple[str, ...]) -> list[Json]:
    return [{"text": text} for text in texts if text]


def _parts(message: Message, names: Mapping[str, str]) -> list[Json]:
    if (answered := message.tool_call_id) is not None:
        response = {"output": "".join(message.content)}
        return [
            {"functionResponse": {"id": answered, "name": names[answered], "response": response}}
        ]
    texts = _texts(message.content)
    calls: list[Json] = [
        {"functionCall": {"id": call.id, "name": call.name, "args": call.arguments}}
        for call in message.tool_calls
    ]
    if message.thought:
        (calls[0] if calls else texts[-1])["thoughtSignature"] = message.thought.signature
    return texts + calls

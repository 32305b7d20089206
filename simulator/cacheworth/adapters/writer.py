"""Writes request bodies: a prompt in an API's format, and a plan into any body."""

from abc import ABC, abstractmethod
from functools import reduce
from operator import getitem
from typing import Any, Final

from cacheworth.adapters.parts import MARKERS, Location
from cacheworth.adapters.plan import Plan
from cacheworth.adapters.wire import Json, dig, objects, put
from cacheworth.model.duration import format_duration
from cacheworth.model.errors import InputError
from cacheworth.model.prompts import Level
from cacheworth.model.request import Message, Request

_LISTS_OF_BLOCKS: Final = ("tools", "system", "messages", "input", "content", "output")


class Writer(ABC):
    @abstractmethod
    def prompt(self, request: Request, plan: Plan) -> Json:
        """The body with no option set."""

    def set(self, body: Json, path: str, value: Any) -> None:
        if value is not None:
            put(body, path, value)
            return
        *parents, last = path.split(".")
        if isinstance(parent := dig(body, *parents), dict):
            parent.pop(last, None)
            if parents and not parent:
                self.set(body, ".".join(parents), None)

    @abstractmethod
    def complete(self, body: Json, plan: Plan) -> None:
        """Make the rest of the body agree with the fields that were set."""

    def unmark(self, block: Json) -> None:
        """Remove the markers of a body, leaving the schemas and arguments inside it alone."""
        for marker in MARKERS:
            block.pop(marker, None)
        for key in _LISTS_OF_BLOCKS:
            if children := objects(block.get(key)):
                for child in children:
                    self.unmark(child)
                block[key] = [child for child in block[key] if child != {}]

    def marked_levels(self, plan: Plan) -> list[Level]:
        """The levels whose planned mark takes a marker in the prompt."""
        return list(plan.marks)

    def mark(self, body: Json, location: Location, ttl: int, plan: Plan) -> None:
        block_at(body, location, "text")["cache_control"] = marker("ephemeral", ttl)


def marker(kind: str, ttl: int) -> Json:
    """Five minutes is every such marker's default, and some models refuse to be told so."""
    return {"type": kind} if ttl == 300 else {"type": kind, "ttl": format_duration(ttl)}


def value_at(body: Json, location: Location) -> Any:
    return reduce(getitem, location, body)  # type: ignore[arg-type]


def block_at(body: Json, location: Location, text_type: str) -> Json:
    """The block at a location. A bare string there is first made into its one text block."""
    parent, key = value_at(body, location[:-1]), location[-1]
    if isinstance(parent[key], str):
        parent[key] = [{"type": text_type, "text": parent[key]}]
        location = (*location, 0)
    block: Json = value_at(body, location)
    return block


def model_name(request: Request, plan: Plan) -> str:
    if name := request.model or (plan.model and plan.model.id):
        return name
    raise InputError("the request names no model")


def turns(request: Request) -> list[tuple[bool, list[Message]]]:
    """The messages by turn, each with whether it is the model's. Results share a user's turn."""
    grouped: list[tuple[bool, list[Message]]] = []
    for message in request.messages:
        if grouped and message.role == grouped[-1][1][-1].role == "tool":
            grouped[-1][1].append(message)
        else:
            grouped.append((message.role == "assistant", [message]))
    return grouped

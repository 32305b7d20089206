"""The provider's side of an API: what it makes of a request, and how it answers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from cacheworth.adapters.layout import require
from cacheworth.adapters.wire import Json
from cacheworth.catalog.capabilities import Capabilities
from cacheworth.model.errors import RefusedError
from cacheworth.testing.replies import Answer


class Format(ABC):
    @abstractmethod
    def check(self, body: Json, headers: Mapping[str, str], capabilities: Capabilities) -> None:
        """Refuse settings that the adapter passes because they do not shape the prompt."""

    @abstractmethod
    def output_limit(self, body: Json) -> Any:
        """0 for a call that only warms the cache."""

    @abstractmethod
    def response(self, answer: Answer, body: Json) -> Json: ...

    @abstractmethod
    def stream(self, response: Json, body: Json) -> bytes:
        """The same response as server-sent events."""

    @abstractmethod
    def error(self, refusal: RefusedError) -> Json: ...

    def token_count(self, tokens: int) -> Json:
        return {"input_tokens": tokens}


def check_temperature(body: Json, capabilities: Capabilities) -> None:
    if (temperature := body.get("temperature")) is None:
        return
    is_taken = temperature == 1 or capabilities.temperature is not False
    require(is_taken, "the model takes only the default temperature")
    fits = body.get("top_p") is None or capabilities.temperature_with_top_p is not False
    require(fits, "the model does not take both temperature and top_p")


def server_sent(events: Iterable[Json]) -> bytes:
    return b"".join(
        (f"event: {event['type']}\n".encode() if "type" in event else b"")
        + b"data: %b\n\n" % msgspec.json.encode(event)
        for event in events
    )


def json_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()

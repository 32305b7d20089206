"""A provider inside the test's own process."""

import threading
from contextlib import AbstractContextManager
from datetime import UTC, datetime, time
from functools import partial
from types import ModuleType
from typing import Any, Final

import msgspec

from cacheworth.accounting import Ledger
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, terms_of
from cacheworth.model.duration import parse_duration
from cacheworth.model.errors import InputError
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace
from cacheworth.testing.clock import TIMES, Clock
from cacheworth.testing.libraries import library_for
from cacheworth.testing.replies import Reply, Scripted
from cacheworth.testing.script import Responder, Script
from cacheworth.testing.service import HttpRequest, Service
from cacheworth.testing.waves import Waves

SETTINGS: Final = (
    *("prices", "prices_at", "currency", "exchange_rate", "creation_billed"),
    *("count_tokens", "output_tokens", "first_token_seconds", "minimum_tokens"),
    *("hit_rates", "implicit_ttl", "draw", "seed"),
)
"""The scenario keys that describe a provider. The others describe what a client sends."""

_DEFAULTS: Final = {"hit_rates": "documented", "first_token_seconds": 0.5}


class OfflineProvider:
    """Answers the official SDKs with simulated usage, on a virtual clock and with no socket.

    `reply` answers whatever `script` does not: text, a `ToolUse`, a `Reply`, or a function from
    the request's body to one of those. `start` is the first moment, by default that of the price
    table's date. `settings` are the scenario keys in `SETTINGS`.
    """

    def __init__(
        self,
        *,
        reply: Responder = "OK",
        start: datetime | None = None,
        scenario: ScenarioLike = None,
        **settings: Any,
    ) -> None:
        if unknown := [name for name in settings if name not in SETTINGS]:
            raise InputError(f"the offline provider has no {unknown[0]}; it takes {SETTINGS}")
        self.scenario = _with_defaults(scenario_of(scenario), settings)
        terms = terms_of(self.scenario, creation_billed=self.scenario.creation_billed)
        start = start or datetime.combine(self.scenario.prices_at or terms.catalog.as_of, time())
        self._clock = Clock(start.replace(tzinfo=start.tzinfo or UTC).timestamp())
        self._script = Script(reply, self.scenario)
        self._service = Service(self.scenario, terms, self._clock, self._script)
        self._waves = Waves(self.together)
        self._lock = threading.RLock()

    def http_client(self, sdk: str) -> Any:
        """An HTTP client for the `anthropic`, `openai` or `gemini` SDK."""
        library = library_for(sdk)
        transport = library.MockTransport(partial(self._answer, library))
        return library.Client(transport=transport, trust_env=False)

    def async_http_client(self, sdk: str) -> Any:
        """The same for asyncio. Calls that are started together, as by `gather`, race."""
        library = library_for(sdk)

        async def answer(request: Any) -> Any:
            return await self._waves.join(partial(self._answer, library, request))

        return library.AsyncClient(transport=library.MockTransport(answer), trust_env=False)

    def gemini_options(self) -> dict[str, Any]:
        """`http_options` for `genai.Client`, which would send to Google with a client left out."""
        return {
            "httpx_client": self.http_client("gemini"),
            "httpx_async_client": self.async_http_client("gemini"),
        }

    def script(self, *replies: Scripted) -> None:
        """Queue replies for the next calls, in order. A refusal or a warm-up takes none."""
        self._script.queue.extend([Reply.of(reply) for reply in replies])

    @property
    def now(self) -> datetime:
        return datetime.fromtimestamp(self._clock.now, UTC)

    def advance(self, seconds: float | str) -> None:
        """Let time pass: a number of seconds, or a duration such as `5m`."""
        self._clock.advance(parse_duration(seconds))

    def together(self) -> AbstractContextManager[None]:
        """Calls inside this block, from any thread, start at once and not one after another."""
        return self._clock.held()

    def ledger(self) -> Ledger:
        """What the calls so far cost."""
        with self._lock:
            return self._service.journal.ledger()

    def trace(self) -> Trace:
        """The calls so far, with their bodies, for `compare`, `explain` or `simulate`."""
        with self._lock:
            return self._service.journal.trace()

    def _answer(self, library: ModuleType, request: Any) -> Any:
        url = str(request.url).partition("?")[0]
        with self._lock:
            content, times, status = self._service.handle(
                HttpRequest(request.method, url, request.headers, request.content)
            )
        is_stream = isinstance(content, bytes)
        return library.Response(
            status,
            headers={"content-type": "text/event-stream" if is_stream else "application/json"},
            content=content if is_stream else msgspec.json.encode(content),
            extensions={TIMES: times},
        )


def _with_defaults(scenario: Scenario, settings: dict[str, Any]) -> Scenario:
    unset = {
        name: value
        for name, value in _DEFAULTS.items()
        if name not in scenario.model_fields_set or getattr(scenario, name) is None
    }
    return Scenario.load(Scenario.load(scenario, **unset), **settings)

"""Answers one HTTP request as its provider would."""

import hashlib
import re
from collections import Counter
from collections.abc import Mapping
from functools import cache, partial
from typing import Final, NamedTuple

import numpy as np
from numpy.typing import NDArray

from cacheworth.accounting import Terms
from cacheworth.adapters import Endpoint, api_of_url
from cacheworth.adapters.gemini.layout import spelled
from cacheworth.adapters.gemini.meter import field
from cacheworth.adapters.layout import require
from cacheworth.adapters.wire import Json, copied, label
from cacheworth.analysis.replay.routes import Route
from cacheworth.analysis.replay.schedule import Mode
from cacheworth.analysis.replay.timing import OUTPUT_TOKENS_PER_SECOND
from cacheworth.model.adjustments import NOTHING_CACHED, Adjustment, Dropped, Option
from cacheworth.model.errors import InputError, RefusedError
from cacheworth.model.scenario import Scenario
from cacheworth.model.usage import Usage
from cacheworth.readers.rounds import Round
from cacheworth.testing.clock import Clock, Times, after
from cacheworth.testing.exchanges import round_of
from cacheworth.testing.formats import FORMATS
from cacheworth.testing.journal import Journal
from cacheworth.testing.live import LiveCaches, Served
from cacheworth.testing.replies import Answer
from cacheworth.testing.script import Script
from cacheworth.testing.stores import Resource, Resources, StoredResponses

_COUNTING: Final = {"/count_tokens": "", "/input_tokens": "", ":countTokens": ":generateContent"}
"""How the path of a token count ends, and how that of the call it counts does."""
_MARKS_IGNORED: Final = Dropped(Option.PROMPT_CACHE, "this model takes no cache marks")
_NO_TOKENS: Final = dict.fromkeys(Usage._fields, 0)


class HttpRequest(NamedTuple):
    method: str
    url: str
    """Without its query."""
    headers: Mapping[str, str]
    content: bytes


class HttpResponse(NamedTuple):
    content: Json | bytes
    """Bytes are a stream of events."""
    times: Times
    status: int = 200


class Service:
    """Not thread-safe."""

    def __init__(self, scenario: Scenario, terms: Terms, clock: Clock, script: Script) -> None:
        self.journal = Journal(scenario, terms)
        self._scenario, self._clock, self._script = scenario, clock, script
        self._route_to = cache(partial(Route.to, terms.catalog))
        self._caches = LiveCaches(scenario)
        self._resources = Resources(scenario)
        self._responses = StoredResponses()
        self._ids: Counter[str] = Counter()

    def handle(self, request: HttpRequest) -> HttpResponse:
        at_once = Times(self._clock.now, None, self._clock.now)
        counted = _counted_url(request.url)
        endpoint = api_of_url(counted or request.url, request.method)
        is_served = endpoint and endpoint.api in FORMATS and endpoint.operation != "other"
        body: Json = {}
        try:
            if endpoint is None or not is_served or request.url.endswith("/compact"):
                raise RefusedError("the offline provider does not serve this endpoint", 404)
            body = _decoded(request.content)
            if counted:
                return HttpResponse(self._count(endpoint, body), at_once)
            if endpoint.operation == "generate":
                return self._generate(endpoint, request, body)
            return HttpResponse(self._manage(endpoint, request.url, body, at_once), at_once)
        except RefusedError as refusal:
            if endpoint and endpoint.operation == "generate" and not counted:
                call = round_of(endpoint, at_once, body, None)
                call.fail(refusal.status)
                call.fill(_NO_TOKENS)
                self.journal.add(call)
            spoken = FORMATS.get(endpoint.api if endpoint else "", FORMATS["anthropic"])
            return HttpResponse(spoken.error(refusal), at_once, refusal.status)

    def _generate(self, endpoint: Endpoint, request: HttpRequest, sent: Json) -> HttpResponse:
        spoken, route = FORMATS[endpoint.api], self._route(endpoint, sent)
        assert route.model is not None
        body = self._responses.expanded(sent)
        blocks, resource = self._prompt(endpoint, route, body)
        spoken.check(body, request.headers, route.model.capabilities)
        output = self._script.output(copied(body), route, spoken.output_limit(body))
        first_token = self._scenario.first_token_seconds or 0
        waits = (first_token, first_token + output.tokens / OUTPUT_TOKENS_PER_SECOND)
        served = self._use(resource, waits) if resource else self._serve(route, body, blocks, waits)

        counts = Usage(
            _size(blocks, resource), *served[1:4], output.tokens, output.reasoning_tokens
        )
        answer = Answer(
            id=self._new_id(request, served.times.timestamp),
            model=str(route.name),
            created=served.times.timestamp,
            reply=output.reply,
            stop=output.stop,
            usage=route.adapter.usage_map.write(counts),
            signature=output.reply.thinking and route.adapter.thinking_signature(body, route.model),
        )
        response = spoken.response(answer, body)
        self._responses.keep(body, response)
        self._book(round_of(endpoint, served.times, body, response), route, served, blocks)
        self._clock.wait_for(served.times.finished_at or 0)
        streams = body.get("stream") or request.url.endswith(":streamGenerateContent")
        return HttpResponse(spoken.stream(response, body) if streams else response, served.times)

    def _serve(
        self, route: Route, body: Json, blocks: NDArray[np.void], waits: tuple[float, float]
    ) -> Served:
        model, key = route.model, route.adapter.request_columns(body).get("scope")
        scope = model and (model.id, model.provider, model.region, key)
        holds_reply = partial(_holds_reply_from, route, body)
        return self._caches.serve(route, scope, blocks, self._clock.now, waits, holds_reply)

    def _book(self, call: Round, route: Route, served: Served, blocks: NDArray[np.void]) -> None:
        ttls = {ttl for ttl in blocks["mark"].tolist() if ttl > 0}
        rules = route.cache.marks
        adjustments: tuple[Adjustment, ...] = (_MARKS_IGNORED,) if ttls and not rules else ()
        if rules and served.mode == Mode.MARKS:
            asked = call.request_ttl is not None or len(ttls) > 1 or not rules.automatic
            if asked and not (served.read or served.written):
                adjustments = (NOTHING_CACHED,)
            if len(ttls) == 1:
                call.request_ttl = float(*ttls)  # An automatic mark's is nowhere in the body.
        if call.cache_resource is not None:
            call.cache_created_tokens = 0
        self.journal.add(call, route, served.status, adjustments)

    def _count(self, endpoint: Endpoint, body: Json) -> Json:
        body = self._responses.expanded(field(body, "generateContentRequest") or body)
        prompt = self._prompt(endpoint, self._route(endpoint, body), body)
        return FORMATS[endpoint.api].token_count(_size(*prompt))

    def _manage(self, endpoint: Endpoint, url: str, body: Json, times: Times) -> Json:
        """An operation on `cachedContents`."""
        now, operation = times.timestamp, endpoint.operation.removeprefix("cache-")
        if operation == "list":
            return {"cachedContents": [each.as_json() for each in self._resources.alive(now)]}
        try:
            if operation == "create":
                route = self._route(endpoint, body)
                tokens = _size(self._blocks(route, body))
                parent = re.search(r"projects/[^/]+/locations/[^/]+/|$", url)
                resource = self._resources.create(
                    parent[0] if parent else "", route, body, tokens, now
                )
            else:
                resource = self._resources.find(url, endpoint.provider, now)
            if operation == "update":
                require(body.get("ttl") or field(body, "expireTime"), "only the expiry can change")
                resource.set_expiry(body, now)
        except InputError as error:
            raise RefusedError(str(error), getattr(error, "status", 400)) from None
        if operation == "delete":
            self._resources.delete(resource)
            return {}
        if operation != "get":
            self.journal.add(round_of(endpoint, times, {}, resource.as_json()), resource.route)
        return resource.as_json()

    def _route(self, endpoint: Endpoint, body: Json) -> Route:
        name = endpoint.model or (label(body, "model") or "").rpartition("models/")[2]
        require(name, "model is required")
        route = self._route_to(name, endpoint.provider, endpoint.api)
        if route.model is None:
            cure = "if it exists, give the offline provider its rates with prices=FILE"
            raise RefusedError(f"model {name!r} is not in the price table; {cure}", 404)
        return route

    def _prompt(
        self, endpoint: Endpoint, route: Route, body: Json
    ) -> tuple[NDArray[np.void], Resource | None]:
        """The blocks that a request sends, and the resource that comes before them."""
        blocks = self._blocks(route, body)
        if (handle := label(field(body, "cachedContent"))) is None:
            require(len(blocks), "the offline provider holds no conversations or stored prompts")
            return blocks, None
        resource = self._resources.find(handle, endpoint.provider, self._clock.now)
        require(resource.route.same_model(route), "the cachedContent was made for another model")
        return self._blocks(route, body | {spelled(body, "cachedContent"): None}), resource

    def _blocks(self, route: Route, body: Json) -> NDArray[np.void]:
        return route.adapter.parse(body, route.model, self._scenario.count_tokens)

    def _use(self, resource: Resource, waits: tuple[float, float]) -> Served:
        now = self._clock.now
        status, resource.used = "reused" if resource.used else "created", True
        times = Times(now, *(after(now, seconds) for seconds in waits))
        return Served(times, resource.tokens, 0, 0, status, Mode.OFF)

    def _new_id(self, request: HttpRequest, start: float) -> str:
        """Does not depend on the order in which calls that start together arrive."""
        call = hashlib.sha256(f"{start} {request.url}".encode() + request.content).hexdigest()[:20]
        self._ids[call] += 1
        return f"{call}{self._ids[call]:04}"


def _counted_url(url: str) -> str | None:
    ends = (end for end in _COUNTING if url.endswith(end))
    return next((url.removesuffix(end) + _COUNTING[end] for end in ends), None)


def _decoded(content: bytes) -> Json:
    try:
        return copied(content or b"{}")
    except (ValueError, RecursionError):
        raise RefusedError("the request is not a JSON object") from None


def _holds_reply_from(route: Route, body: Json, first: int) -> bool:
    parts = route.adapter.parts(body, route.model)[first:]
    return any(part.role in ("assistant", "model") or part.kind == "tool_call" for part in parts)


def _size(blocks: NDArray[np.void], resource: Resource | None = None) -> int:
    return int(blocks["tokens"].sum()) + (resource.tokens if resource else 0)

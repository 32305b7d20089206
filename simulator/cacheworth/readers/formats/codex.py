"""Codex rollouts.

Usage comes in `token_count` events with running totals. A call is a change of those totals.
"""

from typing import Any

from msgspec import Struct

from cacheworth.readers.limits import Count
from cacheworth.readers.log import Json, Log, Reader
from cacheworth.readers.rounds import Round, checked, derived_id
from cacheworth.readers.times import Moment, to_seconds

_LINE_TYPES = frozenset({"session_meta", "turn_context", "event_msg", "response_item", "compacted"})
_UUID_LENGTH = 36


class Tokens(Struct, gc=False):
    input_tokens: Count | None = None
    cached_input_tokens: Count | None = None
    cache_write_input_tokens: Count | None = None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None


class Info(Struct, gc=False):
    total_token_usage: Tokens | None = None
    last_token_usage: Tokens | None = None


class Payload(Struct, gc=False):
    type: str = ""
    role: str | None = None
    id: str | int | None = None
    forked_from_id: str | None = None
    turn_id: str | None = None
    source: Any = None
    action: Any = None
    cwd: str | None = None
    cli_version: str | None = None
    model_provider: str | None = None
    model: str | None = None
    service_tier: str | None = None
    info: Info | None = None


class Line(Struct, gc=False):
    type: str
    payload: Payload
    timestamp: Moment = None


class Codex(Reader[Line]):
    name = "codex"
    record_type = Line
    has_other_records = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._start_session(Payload())

    def _start_session(self, meta: Payload) -> None:
        self._session = self._context = meta
        self._family = meta.forked_from_id or meta.id or self.log.name
        self._turn: str | None = None
        self._totals: Tokens | None = None
        self._previous_id: str | None = None
        self._reply: Round | None = None
        self._ready_at: Moment = None
        self._items = 0
        self._typed = self._compacted = self._interrupted = False

    @staticmethod
    def recognises(record: Json) -> bool:
        return record.get("type") in _LINE_TYPES and "payload" in record

    def owns(self, record: Line) -> bool:
        return True

    def take(self, record: Line) -> None:
        payload = record.payload
        if record.type == "response_item":
            self._item(payload, record.timestamp)
        elif payload.type == "token_count":
            self._count(payload.info or Info(), record.timestamp)
        elif payload.type == "user_message":
            self._ready_at, self._typed, self._interrupted = record.timestamp, True, True
        elif record.type == "turn_context" or payload.type == "task_started":
            self._turn = payload.turn_id or self._turn
            self._context = payload if payload.model else self._context
        elif record.type == "compacted":
            self._ready_at, self._compacted, self._reply = record.timestamp, True, None
        elif record.type == "session_meta":
            self._meta(payload)

    def _meta(self, meta: Payload) -> None:
        if meta.id == self._family:
            # A fork goes on with a copy of its parent's lines, this one included.
            self._family = meta.forked_from_id or self._family
        elif meta.id != self._session.id:
            self._start_session(meta)

    def _item(self, item: Payload, at: Moment) -> None:
        if item.type.endswith("_output") or item.role not in {None, "assistant"}:
            self._ready_at = at
        elif item.role or item.type == "reasoning" or item.type.endswith("_call"):
            # Tools can answer before the usage is logged, so the start is fixed here.
            if self._reply is None or self._interrupted:
                self._reply = self._begin(at)
            self._reply.finished_at = to_seconds(at)
            if isinstance(item.action, dict) and item.action.get("type") == "search":
                self._reply.web_search_requests = (self._reply.web_search_requests or 0) + 1
        else:
            return
        self._items += 1

    def _begin(self, at: Moment) -> Round:
        abandoned = self._reply or Round()
        call = Round(
            timestamp=to_seconds(self._ready_at or at),
            compacted=self._compacted or bool(abandoned.compacted),
            turn_start=self._typed,
            new_blocks=self._items + (abandoned.new_blocks or 0),
        )
        self._ready_at, self._items = None, 0
        self._typed = self._compacted = self._interrupted = False
        return call

    def _count(self, info: Info, at: Moment) -> None:
        totals, before = info.total_token_usage, self._totals
        if totals is not None and totals == before:
            return
        self._totals = totals or before
        tokens = info.last_token_usage or _growth(totals, before)
        if not (tokens.input_tokens or tokens.output_tokens) or self._is_inherited(info, before):
            return
        call = self._reply or self._begin(at)
        self._reply = None
        call.input_tokens = tokens.input_tokens
        call.cached_input_tokens = tokens.cached_input_tokens
        call.cache_created_tokens = tokens.cache_write_input_tokens
        call.output_tokens = tokens.output_tokens
        call.reasoning_tokens = tokens.reasoning_output_tokens
        call.finished_at = call.finished_at or to_seconds(at)
        # A fork repeats its parent's turns and totals under new times.
        owner = self._turn if len(self._turn or "") == _UUID_LENGTH else (self._family, self._turn)
        call.request_id = derived_id("codex", owner, totals or at, tokens)
        call.previous_id, self._previous_id = self._previous_id, call.request_id
        self._describe(call)
        self.log.add(call)

    def _is_inherited(self, info: Info, before: Tokens | None) -> bool:
        """Whether a fork's first event only restates where its parent stood."""
        totals, last = info.total_token_usage, info.last_token_usage
        if self._session.forked_from_id is None or before is not None or self._reply is not None:
            return False
        return bool(totals and last and totals.input_tokens != last.input_tokens and self._items)

    def _describe(self, call: Round) -> None:
        session, context = self._session, self._context
        is_subagent = isinstance(session.source, dict) and "subagent" in session.source
        call.conversation = str(session.id or self.log.name)
        call.agent = "subagent" if is_subagent else "main"
        call.second_hand = session.forked_from_id is not None
        call.api, call.provider = "openai-responses", session.model_provider
        call.model, call.service_tier = context.model, context.service_tier
        call.client, call.client_version = self.name, session.cli_version
        call.app = context.cwd or session.cwd


def _growth(totals: Tokens | None, before: Tokens | None) -> Tokens:
    """One call's counts, in logs that hold only running totals. These restart on a resume."""
    if totals is None:
        return Tokens()
    if before is None or (totals.input_tokens or 0) < (before.input_tokens or 0):
        before = Tokens()
    pairs = ((getattr(totals, name), getattr(before, name)) for name in Tokens.__struct_fields__)
    counts = (None if now is None else now - (then or 0) for now, then in pairs)
    growth: Tokens = checked(dict(zip(Tokens.__struct_fields__, counts, strict=True)), Tokens)
    return growth

"""Session logs of the pi coding agent."""

from typing import Any

from msgspec import Struct, structs

from cacheworth.adapters import adapter_for
from cacheworth.adapters.shapes import GENERIC
from cacheworth.model.errors import InputError
from cacheworth.model.notes import Assumption
from cacheworth.readers.limits import Count
from cacheworth.readers.log import Json, Log, Reader
from cacheworth.readers.rounds import ZERO_USAGE, Cost, Round, cost_text, derived_id, total
from cacheworth.readers.times import Moment, to_seconds

SUMMARY_MODEL = Assumption(
    "The model of pi's summaries", "that of the call before", "the log gives only their usage"
)

_APIS = {
    "google-generative-ai": "gemini",
    "google-vertex": "gemini",
    "bedrock-converse-stream": "bedrock-converse",
    "openai-codex-responses": "openai-responses",
    "azure-openai-responses": "openai-responses",
}


class Costs(Struct):
    total: Cost | None = None


class Usage(Struct, rename="camel"):
    input: Count | None = None
    output: Count | None = None
    cache_read: Count | None = None
    cache_write: Count | None = None
    cache_write_1h: Count | None = None
    reasoning: Count | None = None
    cost: Costs | None = None


class Message(Struct, rename="camel"):
    role: str
    content: list[Any] | str | None = None
    api: str | None = None
    provider: str | None = None
    model: str | None = None
    response_id: str | None = None
    usage: Usage | None = None
    stop_reason: str | None = None
    timestamp: Moment = None


class Entry(Struct, rename="camel"):
    type: str
    id: str | None = None
    parent_id: str | None = None
    timestamp: Moment = None
    cwd: str | None = None
    message: Message | None = None
    usage: Usage | None = None


class Trail(Struct):
    """The way from the last call to an entry."""

    previous_id: str | None = None
    blocks: int = 0
    typed: bool = False
    compacted: bool = False


class Pi(Reader[Entry]):
    name = "pi"
    record_type = Entry
    has_other_records = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._session = Entry("session")
        self._latest = Trail()
        self._last_reply = Message("assistant")
        self._trails: dict[str | None, Trail] = {}

    @staticmethod
    def recognises(record: Json) -> bool:
        if record.get("type") == "session":
            return "cwd" in record
        if record.get("type") == "message":
            return "role" in record["message"]
        return record.get("type") in {"compaction", "model_change"} and "timestamp" in record

    def owns(self, record: Entry) -> bool:
        return record.parent_id is not None or (record.type == "message" and bool(record.message))

    def take(self, record: Entry) -> None:
        trail = structs.replace(self._trails.get(record.parent_id, self._latest))
        if record.usage and record.type in {"compaction", "branch_summary"}:
            self._summary(record)
        if record.type == "session":
            self._session, trail = record, Trail()
        elif record.type == "compaction":
            trail.compacted = True
        elif record.type == "message" and record.message is None:
            raise InputError("a message entry has no message")
        elif record.message and record.message.role == "assistant":
            self._last_reply = record.message
            trail = self._reply(record, record.message, trail)
        elif record.message:
            trail.blocks += 1
            trail.typed |= record.message.role == "user"
        self._latest = trail
        if record.id is not None:
            self._trails[record.id] = trail

    def _summary(self, entry: Entry) -> None:
        """A summary is a call of its own, outside the conversation. Its entry names no model."""
        last = self._last_reply
        message = Message(last.role, None, last.api, last.provider, last.model, usage=entry.usage)
        self._reply(entry, message, Trail(), aside=f"/summary {entry.id or self.log.line}")
        self.log.assume(SUMMARY_MODEL)

    def _reply(self, entry: Entry, message: Message, trail: Trail, aside: str = "") -> Trail:
        usage = message.usage or Usage()
        api = adapter_for(_APIS.get(message.api or "", message.api)).api
        started = message.timestamp or entry.timestamp
        # A branched session copies its parent's entries, times included.
        identity = (started, entry.timestamp, usage) if started else (self.log.name, self.log.line)
        call = Round(
            request_id=message.response_id or derived_id("pi", identity),
            timestamp=to_seconds(started),
            finished_at=to_seconds(entry.timestamp),
            conversation=(self._session.id or self.log.name) + aside,
            agent="subagent" if aside else "main",
            api=None if api == GENERIC else api,
            provider=message.provider,
            model=message.model,
            input_tokens=total(usage.input, usage.cache_read, usage.cache_write),
            cached_input_tokens=usage.cache_read,
            cache_created_tokens=usage.cache_write,
            cache_created_long_tokens=usage.cache_write_1h,
            output_tokens=usage.output,
            reasoning_tokens=usage.reasoning,
            reported_cost=cost_text(usage.cost.total) if usage.cost else None,
            app=self._session.cwd,
            client=self.name,
            previous_id=trail.previous_id,
            compacted=trail.compacted,
            turn_start=trail.typed,
            new_blocks=trail.blocks,
        )
        if message.stop_reason in {"aborted", "error"}:
            call.fail()
        self.log.add(call)
        if call.input_tokens == 0:
            self.log.assume(ZERO_USAGE)
            return trail
        return Trail(
            call.request_id, len(message.content) if isinstance(message.content, list) else 1
        )

"""TraceLab's rows: one call of Claude Code or Codex each, with the events around it."""

from msgspec import Struct

from cacheworth.readers.limits import Count
from cacheworth.readers.log import Json, Log, Reader
from cacheworth.readers.rounds import Round
from cacheworth.readers.times import Moment, to_seconds

_CLIENTS = {"claude": ("claude-code", "anthropic"), "codex": ("codex", "openai-responses")}
_INPUT_EVENTS = frozenset({"user_message", "tool_result"})


class Event(Struct, gc=False):
    event_type: str
    timestamp: Moment = None


class Row(Struct, gc=False):
    input_tokens_total: Count | None
    prefix_tokens: Count | None
    output_tokens: Count | None = None
    reasoning_output_tokens: Count | None = None
    claude_cache_creation_input_tokens: Count | None = None
    provider: str = ""
    project: str | None = None
    session_id: str | None = None
    round_id: str | None = None
    model: str | None = None
    timing_events: list[Event] = []


class TraceLab(Reader[Row]):
    name = "tracelab"
    record_type = Row

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._reply_blocks: dict[str | None, int] = {}

    @staticmethod
    def recognises(record: Json) -> bool:
        return "input_tokens_total" in record and "prefix_tokens" in record

    def owns(self, record: Row) -> bool:
        return True

    def take(self, record: Row) -> None:
        events = [event for event in record.timing_events if event.event_type != "usage_report"]
        replies = [event for event in events if event.event_type not in _INPUT_EVENTS]
        inputs = events[: events.index(replies[0])] if replies else events
        around = inputs[-1:] or record.timing_events[:1]
        client, api = _CLIENTS.get(record.provider, (None, None))
        call = Round(
            request_id=record.round_id,
            timestamp=to_seconds(around[0].timestamp) if around else None,
            finished_at=to_seconds(replies[-1].timestamp) if replies else None,
            conversation=record.session_id,
            api=api,
            model=record.model,
            input_tokens=record.input_tokens_total,
            cached_input_tokens=record.prefix_tokens,
            cache_created_tokens=record.claude_cache_creation_input_tokens,
            output_tokens=record.output_tokens,
            reasoning_tokens=record.reasoning_output_tokens,
            app=record.project,
            client=client,
            turn_start=any(event.event_type == "user_message" for event in inputs),
            new_blocks=self._reply_blocks.get(record.session_id, 0) + len(inputs),
        )
        self._reply_blocks[record.session_id] = len(events) - len(inputs)
        self.log.add(call)

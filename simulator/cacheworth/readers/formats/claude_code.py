"""Claude Code transcripts.

A reply is written as one line for each content block, and lines form a tree by `parentUuid`.
"""

from datetime import UTC, datetime

import msgspec
from msgspec import UNSET, Raw, Struct, UnsetType

from cacheworth.model.errors import InputError
from cacheworth.readers.log import Json, Log, Reader, decoder_for
from cacheworth.readers.rounds import NO_JSON, Round
from cacheworth.readers.text import decode

_BOOKKEEPING = frozenset({"summary", "file-history-snapshot"})
_HOSTS = {"msg_bdrk_": "bedrock", "msg_vrtx_": "vertex"}


class Block(Struct, gc=False):
    type: str = ""


class MissReason(Struct, gc=False):
    type: str | None = None


class Diagnostics(Struct, gc=False):
    cache_miss_reason: MissReason | None = None


class Message(Struct, gc=False):
    id: str | None = None
    model: str | None = None
    content: list[Block | str] | str | None = None
    usage: Raw = NO_JSON
    diagnostics: Diagnostics | None = None


class Progress(Struct, gc=False, rename="camel"):
    message: "Line | str | None" = None
    agent_id: str | None = None


class Line(Struct, gc=False, rename="camel"):
    type: str = "assistant"
    subtype: str | None = None
    uuid: str | None = None
    parent_uuid: str | UnsetType | None = UNSET
    logical_parent_uuid: str | None = None
    session_id: str | None = None
    agent_id: str | None = None
    is_sidechain: bool | None = None
    is_meta: bool | None = None
    is_compact_summary: bool | None = None
    timestamp: datetime | None = None
    request_id: str | None = None
    retry_in_ms: float | None = None
    cwd: str | None = None
    version: str | None = None
    message: Message | str | None = None
    data: Progress | None = None


class Output(Struct, gc=False):
    output_tokens: int | None = None


class Gap(Struct, gc=False):
    """What has happened in a conversation since a call, and so goes into the next one."""

    conversation: str
    subagent: bool
    previous_id: str | None = None
    blocks: int = 0
    typed_blocks: int = 0
    """The part of `blocks` that a person wrote."""
    ready_at: float | None = None
    compacted: bool = False
    closed: bool = False


class ClaudeCode(Reader[Line]):
    name = "claude-code"
    record_type = Line
    has_other_records = True
    fresh_start = rb'\{"parentUuid": ?null, ?(?:"logicalParentUuid"|"isSidechain": ?false)'

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._calls: dict[str, tuple[Round, Gap]] = {}
        self._gap_of_line: dict[str | UnsetType | None, Gap] = {}
        self._latest: dict[tuple[str | None, str | bool], Gap] = {}

    @staticmethod
    def recognises(record: Json) -> bool:
        kind = record.get("type")
        if kind in {"assistant", "user"}:
            return isinstance(record.get("message"), dict)
        if kind is None:
            return "usage" in record.get("message", ()) and "timestamp" in record
        return not record.keys().isdisjoint({"sessionId", "parentUuid", "leafUuid", "snapshot"})

    def owns(self, record: Line) -> bool:
        if record.type == "assistant":
            return record.uuid is not None
        return record.session_id is not None or record.type in _BOOKKEEPING

    def finish(self) -> None:
        for call, _ in self._calls.values():
            self.log.add(call)

    def take(self, line: Line, second_hand: bool = False) -> None:
        subagent = line.is_sidechain is True
        strand = (line.session_id, line.agent_id or subagent)
        gap = self._gap_of_line.get(line.parent_uuid or line.logical_parent_uuid)
        if gap is None or gap.subagent is not subagent:
            starts_anew = line.parent_uuid is None and line.type == "user"
            gap = (None if starts_anew else self._latest.get(strand)) or self._first_gap(line)
        message = line.message
        if line.type == "assistant":
            if not isinstance(message, Message):
                raise InputError("an assistant line has no message")
            if message.model != "<synthetic>":
                gap = self._after_reply(line, message, gap, second_hand)
        elif line.type == "user" and isinstance(message, Message):
            gap = self._after_input(line, message, _reopened(gap))
        elif line.subtype in {"compact_boundary", "microcompact_boundary"}:
            gap = _reopened(gap)
            gap.compacted = True
        elif line.subtype == "api_error" and (failed_at := _seconds(line.timestamp)):
            gap.ready_at = failed_at + (line.retry_in_ms or 0) / 1000
        if line.uuid is not None:
            self._gap_of_line[line.uuid] = gap
        self._latest[strand] = gap
        if line.data is not None and not second_hand and isinstance(line.data.message, Line):
            # A subagent's own line, which may be the only copy there is.
            quoted = line.data.message
            quoted.is_sidechain, quoted.agent_id = True, line.data.agent_id
            quoted.session_id, quoted.parent_uuid = line.session_id, UNSET
            quoted.cwd, quoted.version = line.cwd, line.version
            self.take(quoted, True)

    def _first_gap(self, line: Line) -> Gap:
        session = line.session_id or self.log.name
        if line.is_sidechain:
            return Gap(f"{session}/{line.agent_id or line.uuid or self.log.line}", subagent=True)
        return Gap(session, subagent=False)

    def _after_input(self, line: Line, message: Message, gap: Gap) -> Gap:
        if line.uuid in self._gap_of_line:
            return self._gap_of_line[line.uuid]
        content = message.content
        blocks = len(content) if isinstance(content, list) else 1
        first = content[0] if content and isinstance(content, list) else None
        is_result = isinstance(first, Block) and first.type == "tool_result"
        gap.blocks += blocks
        if line.is_compact_summary:
            gap.compacted = True
        elif not is_result and not line.is_meta:
            gap.typed_blocks += blocks
        if (at := _seconds(line.timestamp)) and at > (gap.ready_at or 0):
            gap.ready_at = at
        return gap

    def _after_reply(self, line: Line, message: Message, gap: Gap, second_hand: bool) -> Gap:
        request_id = message.id or line.request_id or line.uuid
        key = request_id or f"line {self.log.line}"
        at = _seconds(line.timestamp)
        if key in self._calls:
            call, after = self._calls[key]
            if (usage := bytes(message.usage)) != call.usage and _supersedes(usage, call.usage):
                call.usage = usage
        else:
            call = self._new_call(line, message, gap, at)
            call.request_id, call.second_hand = request_id, second_hand or None
            after = Gap(call.conversation or "", gap.subagent, request_id)
            self._calls[key] = call, after
            gap.closed = True
        if line.uuid not in self._gap_of_line:
            after.blocks += len(message.content) if isinstance(message.content, list) else 1
            call.finished_at = at
        if message.diagnostics and message.diagnostics.cache_miss_reason:
            call.miss_reason = message.diagnostics.cache_miss_reason.type
        return after

    def _new_call(self, line: Line, message: Message, gap: Gap, at: float | None) -> Round:
        ready_at = gap.ready_at
        return Round(
            timestamp=min(ready_at, at) if ready_at and at else ready_at or at,
            conversation=gap.conversation if gap.subagent else line.session_id or gap.conversation,
            agent="subagent" if gap.subagent else "main",
            api="anthropic",
            provider=_HOSTS.get((message.id or "")[:9]),
            model=message.model,
            source_line=self.log.line,
            app=line.cwd,
            client="claude-code",
            client_version=line.version,
            previous_id=gap.previous_id,
            compacted=gap.compacted,
            turn_start=gap.typed_blocks > 0,
            new_blocks=gap.blocks,
            usage=bytes(message.usage) or None,
        )


def _reopened(gap: Gap) -> Gap:
    """Input after a gap that a call has already closed starts a branch, with another prompt."""
    if not gap.closed:
        return gap
    blocks = gap.blocks - gap.typed_blocks
    return msgspec.structs.replace(gap, blocks=blocks, typed_blocks=0, closed=False)


def _supersedes(usage: bytes, held: bytes | None) -> bool:
    """Later lines have the final output count, unless they only replay an earlier one."""
    if not usage or not held:
        return bool(usage)
    new, old = (decode(data, decoder_for(Output | None)) for data in (usage, held))
    return new is not None and (new.output_tokens or 0) >= ((old and old.output_tokens) or 0)


def _seconds(moment: datetime | None) -> float | None:
    if moment is None:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()

"""Gemini CLI chats: one document, or a header line and then a line for each message."""

import msgspec
from msgspec import Struct

from cacheworth.readers.limits import Count
from cacheworth.readers.log import Json, Log, Reader
from cacheworth.readers.rounds import ZERO_USAGE, Round
from cacheworth.readers.times import Moment, to_seconds


class Tokens(Struct):
    input: Count | None = None
    cached: Count | None = None
    output: Count | None = None
    thoughts: Count | None = None
    tool: Count | None = None


class ToolCall(Struct):
    timestamp: Moment = None


class Record(Struct, rename="camel"):
    """A chat's header, with or without its messages, or one message."""

    session_id: str | None = None
    project_hash: str | None = None
    kind: str | None = None
    messages: list["Record"] = []
    id: str | None = None
    type: str | None = None
    timestamp: Moment = None
    model: str | None = None
    tokens: Tokens | None = None
    tool_calls: list[ToolCall] | None = None


class GeminiCli(Reader[Record]):
    name = "gemini-cli"
    record_type = Record
    has_other_records = True

    def __init__(self, log: Log) -> None:
        super().__init__(log)
        self._chat = Record()
        self._messages: dict[object, tuple[int, Record]] = {}

    @staticmethod
    def recognises(record: Json) -> bool:
        if "sessionId" in record:
            return "projectHash" in record or any(map(GeminiCli.recognises, record["messages"]))
        return record.get("type") == "gemini" or (record["type"] == "user" and "content" in record)

    def take(self, record: Record) -> None:
        if record.session_id is not None:
            self.finish()
            self._chat = record
        for message in record.messages if record.type is None else [record]:
            # A message is written again as its tool calls complete.
            self._messages[message.id or object()] = self.log.line, message

    def finish(self) -> None:
        messages, self._messages = self._messages.values(), {}
        upcoming = Round(new_blocks=0)
        for line, message in messages:
            with self.log.skipping_faults(line):
                if message.type == "user":
                    upcoming.timestamp, upcoming.turn_start = to_seconds(message.timestamp), True
                    upcoming.new_blocks = (upcoming.new_blocks or 0) + 1
                elif message.type == "gemini" and (message.tokens or message.model):
                    self._add(message, upcoming, line)
                    tools = message.tool_calls or []
                    answered = max((to_seconds(tool.timestamp) or 0 for tool in tools), default=0)
                    upcoming = Round(timestamp=answered or None, new_blocks=1 + 2 * len(tools))

    def _add(self, message: Record, call: Round, line: int) -> None:
        call.request_id, call.source_line = message.id, line
        call.finished_at = to_seconds(message.timestamp)
        call.timestamp = call.timestamp or call.finished_at
        call.turn_start = bool(call.turn_start)
        call.conversation = self._chat.session_id or self.log.name
        call.agent = "main"
        if self._chat.kind == "subagent":
            call.conversation, call.agent = self.log.name, "subagent"
        call.api, call.model = "gemini", message.model
        call.client, call.app = self.name, self._chat.project_hash
        if tokens := message.tokens:
            native = {
                "promptTokenCount": tokens.input,
                "cachedContentTokenCount": tokens.cached,
                "candidatesTokenCount": tokens.output,
                "thoughtsTokenCount": tokens.thoughts,
                "toolUsePromptTokenCount": tokens.tool,
            }
            call.usage = msgspec.json.encode(native)
            if tokens.input == 0:
                call.fail()
                self.log.assume(ZERO_USAGE)
        self.log.add(call)

"""kv-cache-tester's traces: one conversation a document, as hashes of whole blocks."""

from typing import Annotated

import numpy as np
from msgspec import Meta, Struct, field

from cacheworth.model.errors import InputError
from cacheworth.model.prompts import BLOCK, Level
from cacheworth.readers.hashes import Hashes
from cacheworth.readers.limits import MAX_BLOCK_TOKENS, Count
from cacheworth.readers.log import Json, Reader
from cacheworth.readers.rounds import Round
from cacheworth.readers.times import ORIGIN, RELATIVE_TIMES

Offset = Annotated[float, Meta(ge=0, le=1e9)]
Size = Annotated[int, Meta(ge=0, le=MAX_BLOCK_TOKENS)]


class Entry(Struct):
    """A conversation, a subagent's conversation inside it, or a request."""

    id: str | int | None = None
    agent_id: str | None = None
    block_size: Annotated[int, Meta(ge=1, le=2**20)] = 64
    hash_id_scope: str = "local"
    tool_tokens: Count = 0
    system_tokens: Count = 0
    requests: "list[Entry] | None" = None
    t: Offset = 0
    api_time: Offset | None = None
    ttft: Offset | None = None
    model: str | None = None
    prompt: Size | None = field(default=None, name="in")
    out: Count | None = None
    hash_ids: list[int] = []
    input_types: list[str] = []


class KvCacheTester(Reader[Entry]):
    name = "kv-cache-tester"
    record_type = Entry

    @staticmethod
    def recognises(record: Json) -> bool:
        return "requests" in record and ("block_size" in record or "hash_id_scope" in record)

    def take(self, record: Entry) -> None:
        self.log.assume(RELATIVE_TIMES)
        name = f"{self.log.name}:{self.log.line}" if record.id is None else str(record.id)
        self._conversation(record, record, name, ORIGIN)

    def _conversation(self, trace: Entry, owner: Entry, name: str, start: float) -> None:
        for number, entry in enumerate(owner.requests or []):
            if entry.requests is not None:
                self._conversation(
                    trace, entry, f"{name}/{entry.agent_id or number}", start + entry.t
                )
                continue
            with self.log.skipping_faults():
                at = start + entry.t
                call = Round(
                    timestamp=at,
                    first_token_at=None if entry.ttft is None else at + entry.ttft,
                    finished_at=None if entry.api_time is None else at + entry.api_time,
                    conversation=name,
                    agent="main" if owner is trace else "subagent",
                    model=entry.model,
                    input_tokens=entry.prompt,
                    output_tokens=entry.out,
                    turn_start="tool_result" not in entry.input_types,
                    blocks=self._blocks(trace, owner, entry),
                )
                self.log.add(call)

    def _blocks(self, trace: Entry, owner: Entry, request: Entry) -> bytes | None:
        size = trace.block_size
        if request.prompt is None:
            raise InputError("a request has no input length")
        if request.hash_ids and abs(len(request.hash_ids) * size - request.prompt) >= size:
            raise InputError(f"a request's hash_ids do not match its length in blocks of {size}")
        if not request.hash_ids:
            return None
        is_local = trace.hash_id_scope == "local"
        namespace = f"{self.log.name}:{self.log.line}" if is_local else self.name
        hashes = Hashes.of([request.hash_ids], np.array([request.prompt]), size, namespace)
        hashes.write(blocks := np.empty(len(hashes.ids), BLOCK))
        blocks["level"][: (owner.tool_tokens + owner.system_tokens) // size] = Level.SYSTEM
        blocks["level"][: owner.tool_tokens // size] = Level.TOOLS
        return blocks.tobytes()

"""Seeded logs in every JSON format, of calls with random ids and a few kilobytes of text."""

import random
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path

from tests.benchmarks import inputs
from tests.benchmarks.inputs import encode, random_id, random_uuid, text
from tests.readers import logs
from tests.readers.logs import MODEL, at

TURNS = 50


@dataclass
class Call:
    """Stands in for the readers' test call, so that the same builders write both."""

    second: int
    read: int
    written: int
    output: int
    id: str
    question: str
    answer: str
    plain: int = 3

    prompt, usage = logs.Call.prompt, logs.Call.usage
    events, sse, attributes = logs.Call.events, logs.Call.sse, logs.Call.attributes

    @property
    def request(self):
        return {"model": MODEL, "messages": [{"role": "user", "content": self.question}]}

    @property
    def response(self):
        return logs.Call.response.fget(self) | {"content": [{"type": "text", "text": self.answer}]}


def conversation(rng, turns):
    start, read = rng.randrange(30 * 86400), 0
    for turn in range(turns):
        written, output = rng.randrange(1100, 4000), rng.randrange(20, 900)
        name = random_id(rng, "msg_")
        yield Call(start + 30 * turn, read, written, output, name, text(rng, 600), text(rng, 300))
        read += written


def codex(calls, session):
    yield logs.codex_line("session_meta", calls[0].second, id=session, model_provider="openai")
    yield logs.codex_line("turn_context", calls[0].second, model="gpt-5")
    for call, total in zip(calls, accumulate(call.prompt for call in calls), strict=True):
        for role, words in (("user", call.question), ("assistant", call.answer)):
            item = {"type": "message", "role": role, "content": [{"text": words}]}
            yield logs.codex_line("response_item", call.second, **item)
        yield logs.codex_count(call.second, [total], (call.prompt, call.read, call.output))


def gemini_cli(calls, session):
    yield {"sessionId": session, "projectHash": "project"}
    for call in calls:
        tokens = {"input": call.prompt, "cached": call.read, "output": call.output}
        asked = {"id": call.id[::-1], "type": "user", "content": call.question}
        answered = {"id": call.id, "type": "gemini", "content": call.answer, "tokens": tokens}
        yield asked | {"timestamp": at(call.second)}
        yield answered | {"timestamp": at(call.second + 3), "model": "gemini-2.5-flash"}


def kv_cache_tester(calls, session):
    requests = [
        {"t": call.second, "model": MODEL, "in": call.prompt, "out": call.output}
        | {"hash_ids": list(range(call.prompt // 64))}
        for call in calls
    ]
    yield {"id": session, "block_size": 64, "hash_id_scope": "local", "requests": requests}


def openhands(call):
    choice = {"message": {"role": "assistant", "content": call.answer}, "finish_reason": "stop"}
    usage = {"prompt_tokens": call.prompt, "completion_tokens": call.output}
    response = {"id": call.id, "model": MODEL, "choices": [choice], "usage": usage}
    line = {"messages": call.request["messages"], "response": response}
    return line | {"timestamp": logs.START + call.second, "latency_sec": 2}


def pi(call):
    line = logs.pi(call, id=call.id)
    line["message"]["content"] = [{"type": "text", "text": call.answer}]
    return line


def otel(calls, session):
    spans = [logs.span(c.id, "", c.attributes, c.second, traceId=session) for c in calls]
    yield logs.otlp(*spans)


def each(build):
    return lambda calls, _: map(build, calls)


RECORDS = {
    "batch": each(lambda call: logs.batch_result(call, call.id)),
    "bedrock-log": each(lambda call: logs.bedrock(call) | {"requestId": call.id}),
    "cloud-batch": each(
        lambda call: {"recordId": call.id, "modelInput": call.request, "modelOutput": call.response}
    ),
    "codex": codex,
    "gemini-cli": gemini_cli,
    "har": lambda calls, _: [{"log": {"entries": [logs.har(call) for call in calls]}}],
    "kv-cache-tester": kv_cache_tester,
    "langfuse": each(lambda call: logs.langfuse(call, input=call.question, output=call.answer)),
    "litellm": each(logs.litellm),
    "native": each(logs.exchange),
    "openhands": each(openhands),
    "otel": otel,
    "pi": each(pi),
    "responses": each(lambda call: call.response),
    "tracelab": each(logs.tracelab),
    "usage": each(lambda call: {"model": MODEL, "timestamp": at(call.second), "usage": call.usage}),
    "usage-objects": each(
        lambda call: {
            "prompt_tokens": call.prompt,
            "completion_tokens": call.output,
            "prompt_tokens_details": {"cached_tokens": call.read},
        }
    ),
}
"""For each format, the records of one conversation."""


def log(path, format, rounds, *, seed=0):
    """About that many rounds in one of the JSON formats."""
    sessions = max(rounds // TURNS, 1)
    if format == "claude-code":
        return inputs.claude_code_logs(path, sessions=sessions, calls=TURNS, seed=seed)
    if format == "mooncake":
        return inputs.mooncake_trace(path, rounds, seed=seed)
    rng, tokens = random.Random(seed), 0
    with Path(path).open("wb") as file:
        for _ in range(sessions):
            calls = list(conversation(rng, TURNS))
            file.writelines(encode(r) + b"\n" for r in RECORDS[format](calls, random_uuid(rng)))
            tokens += sum(call.prompt for call in calls)
    return {"rounds": sessions * TURNS, "input_tokens": tokens}

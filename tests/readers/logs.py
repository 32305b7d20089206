"""Small logs for the readers' tests, and one set of calls written in every format."""

import json
from datetime import UTC, datetime
from typing import NamedTuple

import pandas as pd

MODEL = "claude-sonnet-4-5"
START = datetime(2026, 10, 5, 9, tzinfo=UTC).timestamp()
COUNTS = ["input_tokens", "cached_input_tokens", "cache_created_tokens", "output_tokens"]
SECRET = "the launch code is swordfish"


def write(path, *records):
    """One record a line. Text is written as it is."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{r if isinstance(r, str) else json.dumps(r)}\n" for r in records))
    return path


def values(trace, name):
    return [None if pd.isna(value) else value for value in trace.column(name).tolist()]


def rows(trace, *names):
    return list(zip(*(values(trace, name) for name in names or COUNTS), strict=True))


def offsets(trace, name="timestamp"):
    return (trace.seconds(name) - START).round(3).tolist()


def at(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat().replace("+00:00", "Z")


class Call(NamedTuple):
    second: int
    plain: int
    read: int
    written: int
    output: int

    @property
    def id(self):
        return f"msg_01ABCDEFGHJKLMNPQRST{self.second:04}"

    @property
    def prompt(self):
        return self.plain + self.read + self.written

    @property
    def counts(self):
        return self.prompt, self.read, self.written, self.output

    @property
    def usage(self):
        return {
            "input_tokens": self.plain,
            "cache_read_input_tokens": self.read,
            "cache_creation_input_tokens": self.written,
            "output_tokens": self.output,
        }

    @property
    def request(self):
        return {"model": MODEL, "messages": [{"role": "user", "content": SECRET}]}

    @property
    def response(self):
        content = [{"type": "text", "text": SECRET}]
        head = {"id": self.id, "type": "message", "role": "assistant", "model": MODEL}
        return head | {"content": content, "stop_reason": "end_turn", "usage": self.usage}

    @property
    def events(self):
        opening = self.response | {"usage": self.usage | {"output_tokens": 1}}
        return [
            {"type": "message_start", "message": opening},
            {"type": "content_block_delta", "delta": {"text": SECRET}},
            {"type": "message_delta", "usage": {"output_tokens": self.output}},
            {"type": "message_stop"},
        ]

    @property
    def sse(self):
        return "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in self.events)

    @property
    def attributes(self):
        return {
            "gen_ai.operation.name": "chat",
            "gen_ai.request.model": MODEL,
            "gen_ai.response.id": self.id,
            "gen_ai.usage.input_tokens": self.prompt,
            "gen_ai.usage.cache_read.input_tokens": self.read,
            "gen_ai.usage.cache_creation.input_tokens": self.written,
            "gen_ai.usage.output_tokens": self.output,
        }


CALLS = [Call(0, 5, 0, 3000, 40), Call(60, 7, 3000, 200, 55), Call(120, 2, 3200, 150, 9)]
URL = "https://api.anthropic.com/v1/messages"


def native(call, **more):
    line = {"api": "anthropic", "model": MODEL, "timestamp": at(call.second)}
    return line | {"usage": call.usage} | more


def exchange(call, **more):
    line = {"url": URL, "timestamp": at(call.second), "request": call.request}
    return line | (more or {"response": call.response})


def claude_line(kind, uuid, parent, second, message=None, **more):
    line = {"parentUuid": parent, "isSidechain": False, "sessionId": "s", "type": kind}
    return line | {"uuid": uuid, "timestamp": at(second), "message": message} | more


def codex_line(kind, second, **payload):
    return {"timestamp": at(second), "type": kind, "payload": payload}


def codex_count(second, total, last):
    names = ("input_tokens", "cached_input_tokens", "output_tokens", "cache_write_input_tokens")
    info = {"total_token_usage": dict(zip(names, total, strict=False))}
    if last:
        info["last_token_usage"] = dict(zip(names, last, strict=False))
    return codex_line("event_msg", second, type="token_count", info=info)


def span(name, parent, attributes, second=0, **more):
    typed = [
        {"key": key, "value": {"stringValue" if isinstance(v, str) else "intValue": str(v)}}
        for key, v in attributes.items()
    ]
    start = str(int(START + second) * 10**9)
    place = {"traceId": "t", "spanId": name, "parentSpanId": parent}
    return place | {"startTimeUnixNano": start, "attributes": typed} | more


def otlp(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def litellm(call, **more):
    usage = {
        "prompt_tokens": call.prompt,
        "completion_tokens": call.output,
        "cache_read_input_tokens": call.read,
        "cache_creation_input_tokens": call.written,
    }
    line = {"request_id": call.id, "call_type": "acompletion", "model": MODEL, "spend": 0.01}
    return (
        line
        | {"startTime": at(call.second), "metadata": json.dumps({"usage_object": usage})}
        | more
    )


def pi(call, **more):
    usage = {
        "input": call.plain,
        "cacheRead": call.read,
        "cacheWrite": call.written,
        "output": call.output,
    }
    message = {"role": "assistant", "model": MODEL, "usage": usage, "content": [SECRET]}
    message["timestamp"] = (START + call.second) * 1000
    return {"type": "message", "timestamp": at(call.second + 3), "message": message} | more


def langfuse(call, **more):
    usage = {
        "input": call.plain,
        "input_cached_tokens": call.read,
        "input_cache_creation": call.written,
        "output": call.output,
        "total": call.prompt + call.output,
    }
    head = {"id": call.id, "traceId": "t", "type": "GENERATION", "model": MODEL}
    return head | {"startTime": at(call.second), "usageDetails": usage} | more


def har(call):
    return {
        "startedDateTime": at(call.second),
        "request": {"url": URL, "method": "POST", "postData": {"text": json.dumps(call.request)}},
        "response": {"status": 200, "content": {"text": call.sse}},
    }


def bedrock(call):
    return {
        "schemaType": "ModelInvocationLog",
        "timestamp": at(call.second),
        "modelId": MODEL,
        "input": {
            "inputTokenCount": call.plain,
            "cacheReadInputTokenCount": call.read,
            "cacheWriteInputTokenCount": call.written,
        },
        "output": {"outputTokenCount": call.output},
    }


def tracelab(call):
    return {
        "provider": "claude",
        "model": MODEL,
        "input_tokens_total": call.prompt,
        "prefix_tokens": call.read,
        "claude_cache_creation_input_tokens": call.written,
        "output_tokens": call.output,
        "timing_events": [
            {"event_type": "user_message", "timestamp": at(call.second)},
            {"event_type": "text", "timestamp": at(call.second + 3)},
        ],
    }


def batch_result(call, custom_id):
    return {"custom_id": custom_id, "result": {"type": "succeeded", "message": call.response}}


IN_EVERY_FORMAT = {
    "native usage": [native(call) for call in CALLS],
    "native exchange": [exchange(call) for call in CALLS],
    "native stream": [exchange(call, response_sse=call.sse) for call in CALLS],
    "no api": [{"model": MODEL, "timestamp": at(c.second), "usage": c.usage} for c in CALLS],
    "claude code": [claude_line("assistant", c.id, None, c.second, c.response) for c in CALLS],
    "codex": [
        codex_line("turn_context", 0, model=MODEL),
        *(
            codex_count(c.second, [c.second + 1], (c.prompt, c.read, c.output, c.written))
            for c in CALLS
        ),
    ],
    "pi": [pi(call) for call in CALLS],
    "otlp": [otlp(*(span(c.id, "", c.attributes, c.second) for c in CALLS))],
    "flat spans": [{"start_time": at(c.second), "attributes": c.attributes} for c in CALLS],
    "langfuse": [{"trace": {}, "observations": [langfuse(call) for call in CALLS]}],
    "langfuse api": [{"data": [langfuse(call) for call in CALLS], "meta": {}}],
    "litellm": [litellm(call) for call in CALLS],
    "har": [{"log": {"entries": [har(call) for call in CALLS]}}],
    "bedrock": [bedrock(call) for call in CALLS],
    "tracelab": [tracelab(call) for call in CALLS],
    "responses": [call.response for call in CALLS],
    "stream events": [event for call in CALLS for event in call.events],
    "batch": [batch_result(call, call.id) for call in CALLS],
}
UNDATED = {"responses", "stream events", "batch"}

GEMINI_CHAT = {
    "sessionId": "chat",
    "projectHash": "p",
    "messages": [
        {"id": "u", "type": "user", "timestamp": at(0), "content": SECRET},
        {
            "id": "a",
            "type": "gemini",
            "timestamp": at(4),
            "model": "gemini-2.5-flash",
            "tokens": {"input": 900, "cached": 0, "output": 10, "thoughts": 30, "tool": 0},
            "toolCalls": [{"timestamp": at(9)}],
        },
        {
            "id": "b",
            "type": "gemini",
            "timestamp": at(12),
            "model": "gemini-2.5-flash",
            "tokens": {"input": 1000, "cached": 800, "output": 5, "thoughts": 0, "tool": 0},
        },
    ],
}
KV_TRACE = {
    "id": "trace",
    "block_size": 64,
    "hash_id_scope": "local",
    "tool_tokens": 70,
    "system_tokens": 60,
    "requests": [
        {"t": 0, "model": MODEL, "in": 200, "out": 9, "hash_ids": [1, 2, 3]},
        {
            "t": 50,
            "type": "subagent",
            "agent_id": "a",
            "requests": [{"t": 2, "in": 64, "hash_ids": [7]}],
        },
    ],
}
MOONCAKE = [
    {"timestamp": 0, "input_length": 1100, "output_length": 9, "hash_ids": [0, 1, 2]},
    {"timestamp": 1500, "input_length": 1024, "output_length": 4, "hash_ids": [0, 1]},
]
SEGMENTS = {
    "api": "anthropic",
    "timestamp": 30,
    "output_tokens": 12,
    "segments": [
        {"id": "rules", "tokens": 2000, "level": "system", "mark": "1h"},
        {"id": 7, "tokens": 50, "flags": 1},
    ],
}

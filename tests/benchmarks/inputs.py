"""Seeded generators of large inputs. Each returns the totals that a reader should find."""

import argparse
import asyncio.base_events
import inspect
import random
import tarfile
import uuid
from collections import Counter
from datetime import UTC, datetime
from functools import cache
from itertools import islice
from pathlib import Path

import msgspec

START = datetime(2026, 11, 2, tzinfo=UTC).timestamp()
MODELS = ("claude-sonnet-4-5-20250929", "claude-opus-4-5-20251101", "claude-haiku-4-5-20251001")

encode = msgspec.json.encode


@cache
def corpus():
    """Source code and its comments, with the quotes and line breaks that JSON must escape."""
    return "".join(map(inspect.getsource, (argparse, asyncio.base_events, tarfile, inspect)))


def text(rng, median):
    """A passage of log-normal length: mostly short, now and then tens of kilobytes."""
    size = min(int(median * rng.lognormvariate(0, 1.3)), 60_000)
    start = rng.randrange(len(corpus()) - size)
    return corpus()[start : start + size]


def random_id(rng, prefix):
    return f"{prefix}{rng.getrandbits(96):024x}"


def random_uuid(rng):
    return str(uuid.UUID(int=rng.getrandbits(128), version=4))


def distinct_ids(rng):
    """Random numbers that never recur, so that equal ids always mean equal prefixes."""
    used = {0}
    while True:
        if (number := rng.getrandbits(31)) not in used:
            used.add(number)
            yield number


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


class ClaudeSession:
    """One transcript in Claude Code's layout: a line for each block, results stored twice."""

    def __init__(self, rng, totals):
        self.rng, self.totals = rng, totals
        self.id, self.model = random_uuid(rng), rng.choice(MODELS)
        self.project = f"/home/user/project-{rng.randrange(12)}"
        self.now = START + rng.uniform(0, 30 * 86400)
        self.parent, self.prompt, self.cached = None, rng.randrange(14_000, 22_000), 0

    def lines(self, calls):
        follows_tool = False
        for _ in range(calls):
            yield self.tool_result() if follows_tool else self.typed_prompt()
            follows_tool = self.rng.random() < 0.85
            yield from self.reply(follows_tool)

    def line(self, kind, message, **more):
        parent, self.parent = self.parent, random_uuid(self.rng)
        head = {"parentUuid": parent, "isSidechain": False, "userType": "external"}
        place = {
            "cwd": self.project,
            "sessionId": self.id,
            "version": "2.1.114",
            "gitBranch": "main",
        }
        body = {"type": kind, "message": message, "uuid": self.parent, "timestamp": iso(self.now)}
        return encode(head | place | body | more) + b"\n"

    def typed_prompt(self):
        pause = self.rng.lognormvariate(4.5, 1.5)
        self.now += pause
        self.cached = self.cached if pause < 300 else 0
        return self.line("user", {"role": "user", "content": text(self.rng, 150)})

    def tool_result(self):
        output = text(self.rng, 1500)
        self.now += self.rng.lognormvariate(0, 1)
        self.prompt += len(output) // 4
        block = {
            "tool_use_id": random_id(self.rng, "toolu_"),
            "type": "tool_result",
            "content": output,
        }
        result = {"stdout": output, "stderr": "", "interrupted": False}
        return self.line("user", {"role": "user", "content": [block]}, toolUseResult=result)

    def reply(self, calls_tool):
        rng = self.rng
        if self.prompt > 180_000:
            self.prompt, self.cached = 25_000, 0
        output, written = rng.randrange(20, 900), self.prompt - self.cached
        usage = {
            "input_tokens": 3,
            "cache_creation_input_tokens": written,
            "cache_read_input_tokens": self.cached,
            "cache_creation": {
                "ephemeral_5m_input_tokens": written,
                "ephemeral_1h_input_tokens": 0,
            },
            "output_tokens": output,
            "service_tier": "standard",
            "inference_geo": "not_available",
        }
        self.totals.update(
            rounds=1,
            input_tokens=self.prompt + 3,
            cached_input_tokens=self.cached,
            cache_created_tokens=written,
            output_tokens=output,
        )
        self.cached, self.prompt = self.prompt, self.prompt + output
        blocks = [{"type": "text", "text": text(rng, 150)}]
        if rng.random() < 0.4:
            signature = rng.randbytes(300).hex()
            blocks.insert(
                0, {"type": "thinking", "thinking": text(rng, 300), "signature": signature}
            )
        if calls_tool:
            command = {"command": text(rng, 150)}
            blocks.append(
                {
                    "type": "tool_use",
                    "id": random_id(rng, "toolu_"),
                    "name": "Bash",
                    "input": command,
                }
            )
        head = {
            "model": self.model,
            "id": random_id(rng, "msg_"),
            "type": "message",
            "role": "assistant",
        }
        request_id = random_id(rng, "req_")
        for block in blocks:
            self.now += rng.uniform(0.5, 4)
            message = head | {"content": [block], "stop_reason": None, "usage": usage}
            yield self.line("assistant", message, requestId=request_id)


def claude_code_logs(path, *, size=None, sessions=None, calls=None, one_file=False, seed=0):
    """Transcripts under `path`/projects, until there are `size` bytes or that many `sessions`."""
    rng, totals = random.Random(seed), Counter()
    written = count = 0
    while count < sessions if sessions else written < size:
        session = ClaudeSession(rng, totals)
        name = "all/all" if one_file else f"{session.project.replace('/', '-')}/{session.id}"
        log = Path(path, "projects", f"{name}.jsonl")
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab" if count else "wb") as file:
            written += file.write(b"".join(session.lines(calls or rng.randrange(5, 250))))
        count += 1
    return totals


def mooncake_trace(path, requests, *, seed=0):
    """Conversations that grow by a few 512-token blocks a turn, about 24 blocks a request."""
    rng, totals = random.Random(seed), Counter()
    conversations, now, ids = [[0] for _ in range(400)], 0, distinct_ids(rng)
    with Path(path).open("wb") as file:
        for _ in range(requests):
            slot = rng.randrange(len(conversations))
            history = conversations[slot] if rng.random() < 0.45 else [0]
            whole = [*history, *islice(ids, rng.randrange(25))]
            conversations[slot] = whole
            tokens, output = 512 * len(whole) + rng.randrange(1, 512), rng.randrange(1, 700)
            now += rng.randrange(600)
            lengths = {"timestamp": now, "input_length": tokens, "output_length": output}
            file.write(encode(lengths | {"hash_ids": [*whole, next(ids)]}) + b"\n")
            totals.update(
                rounds=1, input_tokens=tokens, output_tokens=output, blocks=len(whole) + 1
            )
    return totals


def native_usage(path, rounds, *, seed=0):
    """Usage-only native lines of interleaved conversations of about 30 turns."""
    rng, totals = random.Random(seed), Counter()
    live, now = [None] * 200, START
    with Path(path).open("wb") as file:
        for _ in range(rounds):
            slot = rng.randrange(len(live))
            if live[slot] is None or rng.random() < 1 / 30:
                live[slot] = (random_id(rng, "c_"), rng.choice(MODELS), 0)
            conversation, model, cached = live[slot]
            written, output = rng.randrange(1100, 4000), rng.randrange(20, 900)
            live[slot] = (conversation, model, cached + written)
            now += rng.expovariate(4)
            usage = {
                "input_tokens": 3,
                "cache_read_input_tokens": cached,
                "cache_creation_input_tokens": written,
                "output_tokens": output,
            }
            call = {"api": "anthropic", "timestamp": iso(now), "model": model}
            file.write(encode(call | {"conversation": conversation, "usage": usage}) + b"\n")
            totals["input_tokens"] += 3 + cached + written
            totals["output_tokens"] += output
    return totals + Counter(rounds=rounds)


def long_conversation(path, turns, *, seed=0):
    """Usage-only native lines of one conversation on each kind of cache, never compacted."""
    rng, totals = random.Random(seed), Counter(rounds=2 * turns)
    with Path(path).open("wb") as file:
        for api, model in (("anthropic", MODELS[0]), ("openai-responses", "gpt-5")):
            now, prompt, conversation = START, 5000, random_id(rng, "c_")
            for _ in range(turns):
                now, prompt = now + rng.uniform(5, 60), prompt + rng.randrange(5, 30)
                call = {"api": api, "timestamp": iso(now), "model": model}
                usage = {"input_tokens": prompt, "output_tokens": 4}
                file.write(encode(call | {"conversation": conversation, "usage": usage}) + b"\n")
                totals["input_tokens"] += prompt
    return totals


def chats(rng, rounds, opening, turn):
    """Interleaved conversations of about ten turns: each round's time, conversation and history."""
    live, now = [None] * 40, START
    for _ in range(rounds):
        slot = rng.randrange(len(live))
        if live[slot] is None or rng.random() < 0.1:
            live[slot] = (random_id(rng, "c_"), opening())
        conversation, history = live[slot]
        history += turn()
        now += 1 + rng.expovariate(0.5)
        yield now, conversation, history


def segment_trace(path, rounds, *, seed=0):
    """Lines that are both a native trace and one of cacheeconomics, marked on the system prompt."""
    rng, totals = random.Random(seed), Counter(rounds=rounds)

    def segment(level, role, tokens):
        name = f"hmac:{rng.getrandbits(256):064x}"
        return {"id": name, "tokens": tokens, "level": level, "role": role}

    marked = {"mark": "5m", "cache_marked": True, "ttl": "5m"}
    apps = [
        (segment("tools", "tools", 1500), segment("system", "system", 3000) | marked)
        for _ in range(30)
    ]

    def turn():
        return [segment("conversation", "user", rng.randrange(50, 900))]

    with Path(path).open("wb") as file:
        for now, conversation, history in chats(rng, rounds, lambda: [*rng.choice(apps)], turn):
            tokens = sum(each["tokens"] for each in history)
            line = {
                "api": "anthropic",
                "target_id": "anthropic/direct",
                "model": "claude-sonnet-4-5",
                "request_id": random_id(rng, "msg_"),
                "timestamp": iso(now),
                "first_token_at": iso(now + 0.5),
                "conversation": conversation,
                "session": conversation,
                "usage": {"input_tokens": tokens, "output_tokens": rng.randrange(20, 900)},
                "segments": [each | {"index": index} for index, each in enumerate(history)],
            }
            file.write(encode(line) + b"\n")
            totals["input_tokens"] += tokens
    return totals


def request_bodies(path, rounds, *, seed=0):
    """Native lines with the Anthropic bodies of a tool-using agent, about 60 kB each."""
    rng, totals = random.Random(seed), Counter(rounds=rounds)
    schema = {"type": "object", "properties": {"command": {"type": "string"}}}
    tools = [
        {"name": f"tool_{number}", "description": text(rng, 300), "input_schema": schema}
        for number in range(12)
    ]
    head = {"model": MODELS[0], "max_tokens": 4096, "tools": tools, "system": corpus()[:8000]}

    def turn():
        name = random_id(rng, "toolu_")
        use = {"type": "tool_use", "id": name, "name": "tool_0", "input": {"command": "ls"}}
        result = {"type": "tool_result", "tool_use_id": name, "content": text(rng, 1500)}
        return [
            {"role": "assistant", "content": [{"type": "text", "text": text(rng, 150)}, use]},
            {"role": "user", "content": [result]},
        ]

    def opening():
        return [{"role": "user", "content": text(rng, 150)}]

    with Path(path).open("wb") as file:
        for now, conversation, messages in chats(rng, rounds, opening, turn):
            body = encode(head | {"messages": messages, "cache_control": {"type": "ephemeral"}})
            line = {"api": "anthropic", "timestamp": iso(now), "conversation": conversation}
            usage = {"input_tokens": len(body) // 4, "output_tokens": rng.randrange(20, 900)}
            file.write(encode(line | {"request": msgspec.Raw(body), "usage": usage}) + b"\n")
            totals["input_tokens"] += usage["input_tokens"]
    return totals

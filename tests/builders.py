"""Small traces for tests, written as native lines."""

import json
from datetime import UTC, datetime, timedelta

import cacheworth as cw

START = datetime(2027, 1, 1, 12, tzinfo=UTC)
SONNET = "claude-sonnet-4-5"
"""Per million tokens: 3 input, 0.30 read, 3.75 and 6 written, 15 output. Minimum 1,024."""


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat()


def segment(name, tokens, level="conversation", mark=None):
    return {"id": name, "tokens": tokens, "level": level} | ({"mark": mark} if mark else {})


def prompt(seconds, *segments, model=SONNET, **more):
    line = {"model": model, "timestamp": at(seconds), "segments": list(segments)}
    return line | {"output_tokens": 0} | more


def counts(seconds, plain, read=0, written=0, *, long=False, conversation="c", **more):
    """One call to Claude as a log of counts shows it."""
    split = {
        "ephemeral_5m_input_tokens": 0 if long else written,
        "ephemeral_1h_input_tokens": written if long else 0,
    }
    usage = {"input_tokens": plain, "cache_read_input_tokens": read, "output_tokens": 0}
    usage |= {"cache_creation_input_tokens": written, "cache_creation": split}
    line = {"api": "anthropic", "model": SONNET, "timestamp": at(seconds), "usage": usage}
    return line | ({"conversation": conversation} if conversation else {}) | more


def chat_counts(seconds, total, read, model="gpt-4o", conversation="c"):
    usage = {"prompt_tokens": total, "completion_tokens": 0}
    usage["prompt_tokens_details"] = {"cached_tokens": read}
    line = {"api": "openai-chat", "model": model, "timestamp": at(seconds), "usage": usage}
    return line | {"conversation": conversation}


def written(folder, lines, name="trace.jsonl"):
    path = folder / name
    path.write_text("".join(json.dumps(line) + "\n" for line in lines))
    return path


def trace(folder, lines):
    return cw.read(written(folder, lines))


def cache_counts(ledger):
    """(read, written, written long) for each round, with 0 for a counter that the API lacks."""
    names = ["cached_input_tokens", "cache_created_tokens", "cache_created_long_tokens"]
    return [tuple(row) for row in ledger.frame[names].fillna(0).to_numpy(int).tolist()]


def reads(ledger):
    return ledger.frame["cached_input_tokens"].tolist()

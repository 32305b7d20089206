"""Writes the bundled samples. All of them are synthetic: `python scripts/make_samples.py`."""

import gzip
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np

import cacheworth as cw
from cacheworth.workloads import generate
from cacheworth.workloads.native import write_native

FOLDER = Path(__file__).parents[1] / "data" / "cacheworth_data"
START = datetime(2026, 12, 14, 9, tzinfo=UTC)
WORDS = ["order", "refund", "parcel", "invoice", "customer", "policy", "warranty", "address"]


def traffic(seed, **workload):
    trace = generate(cw.Scenario.load(workloads=[workload]).workloads, seed)
    times = trace.frame[["timestamp", "first_token_at", "finished_at"]]
    return trace.assign(**(times - (times["timestamp"].min() - START)))


def stamp(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def write_lines(name, records):
    text = "".join(json.dumps(record) + "\n" for record in records).encode()
    (FOLDER / name).write_bytes(gzip.compress(text, mtime=0) if name.endswith(".gz") else text)


def anthropic_usage(row):
    read, written = int(row.cached_input_tokens), int(row.cache_created_tokens)
    return {
        "input_tokens": int(row.input_tokens) - read - written,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
        "cache_creation": {"ephemeral_5m_input_tokens": written, "ephemeral_1h_input_tokens": 0},
        "output_tokens": int(row.output_tokens),
    }


def claude_code():
    """Three sessions at the 5-minute TTL, by someone who often pauses for longer."""
    trace = traffic(
        4, kind="agent", model="claude-opus-5-5", count=3, rate="1/3h", turns=8, steps=5,
        think_time="9m", wait_spread=1, tool_result_tokens=1800, subagent_steps=4,
        subagent_model="claude-haiku-4-5",
    )  # fmt: skip
    rows = cw.simulate(trace, "5m").frame.assign(finished_at=trace.frame["finished_at"])
    numbers = {name: number for number, name in enumerate(rows["conversation"].unique())}
    last = {}
    for index, row in enumerate(rows.itertuples()):
        number, subagent = numbers[row.conversation], row.agent == "subagent"
        session = "subagents" if subagent else f"session-{number}"
        shared = {"sessionId": session, "cwd": "/shop", "isSidechain": subagent}
        shared |= {"agentId": f"a{number}"} if subagent else {}
        yield shared | {
            "type": "user",
            "uuid": f"u{index}",
            "parentUuid": last.get(number),
            "timestamp": stamp(row.timestamp),
            "message": {"role": "user", "content": []},
        }
        last[number] = f"r{index}"
        message = {"id": f"msg_{index:04}", "role": "assistant", "model": row.model, "content": []}
        yield shared | {
            "type": "assistant",
            "uuid": last[number],
            "parentUuid": f"u{index}",
            "timestamp": stamp(row.finished_at),
            "requestId": f"req_{index:04}",
            "message": message | {"usage": anthropic_usage(row)},
        }


def support_chat():
    """A day of chats with caching off, logged as counts alone."""
    trace = traffic(
        2, kind="chat", model="claude-sonnet-5-5", count=40, rate="4/h", prefix_tokens=6000
    )
    for row in cw.simulate(trace, "none").frame.itertuples():
        yield {
            "api": "anthropic",
            "model": row.model,
            "timestamp": stamp(row.timestamp),
            "conversation": row.conversation,
            "usage": anthropic_usage(row),
        }


def timestamp_bug():
    """Marked requests whose system prompt begins with the time, so that none is ever read."""
    random = np.random.default_rng(3)
    rules = " ".join(random.choice(WORDS, 2500))
    for index in range(24):
        now = START + timedelta(seconds=45 * index)
        system = f"Current time: {now:%Y-%m-%d %H:%M:%S}\nYou answer for a shop. {rules}"
        body = {
            "model": "claude-sonnet-4-5",
            "max_tokens": 500,
            "system": [{"type": "text", "text": system, "cache_control": {"type": "ephemeral"}}],
            "messages": [{"role": "user", "content": " ".join(random.choice(WORDS, 30))}],
        }
        usage = {"input_tokens": 42, "cache_read_input_tokens": 0, "output_tokens": 180}
        usage["cache_creation_input_tokens"] = 3400
        yield {"api": "anthropic", "timestamp": stamp(now), "request": body, "usage": usage}


def mixed_bill():
    """Three providers, a model that no table lists, and Gemini's habit of leaving out zeros."""
    random = np.random.default_rng(5)
    for index in range(120):
        prompt, output = int(random.integers(6_000, 30_000)), int(random.integers(100, 900))
        read = 4096 * int(random.random() < 0.6)
        chat = {"prompt_tokens": prompt, "completion_tokens": output}
        chat["prompt_tokens_details"] = {"cached_tokens": read}
        gemini = {"promptTokenCount": prompt, "candidatesTokenCount": output}
        claude = {"input_tokens": prompt - 4096, "output_tokens": output}
        claude |= {"cache_read_input_tokens": read, "cache_creation_input_tokens": 4096 - read}
        calls = [
            ("anthropic", "claude-sonnet-4-5", claude),
            ("openai-chat", "gpt-5.4", chat),
            (
                "gemini",
                "gemini-3.8-flash",
                gemini | {"cachedContentTokenCount": read} if read else gemini,
            ),
            ("openai-chat", "acme-finetune-2", chat),
        ]
        api, model, usage = calls[random.choice(4, p=[0.4, 0.3, 0.25, 0.05])]
        moment = stamp(START + timedelta(minutes=36 * index))
        yield {"api": api, "model": model, "timestamp": moment, "usage": usage}


if __name__ == "__main__":
    write_lines("claude-code.jsonl.gz", claude_code())
    write_lines("support-chat.jsonl.gz", support_chat())
    write_lines("timestamp-bug.jsonl.gz", timestamp_bug())
    write_lines("mixed-bill.jsonl", mixed_bill())
    rag = traffic(6, kind="rag", model="claude-sonnet-5-5", count=200, rate="40/h", documents=20)
    write_native(rag, FOLDER / "rag.jsonl.gz")
    docs = traffic(
        7, kind="steady", model="gemini-3.8-flash", count=200, rate="20/h", prefix_tokens=60_000
    )
    write_native(docs, FOLDER / "gemini-docs.jsonl.gz")

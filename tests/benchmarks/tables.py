"""Seeded generators of columnar inputs."""

from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa

from tests.benchmarks.inputs import START

PROVIDERS = {
    "claude-sonnet-4-5": "anthropic",
    "claude-haiku-4-5": "anthropic",
    "claude-opus-4-5": "anthropic",
    "gpt-5": "openai",
    "gpt-5-mini": "openai",
    "gpt-4.1": "openai",
}
ORACLE_GENERAL = np.dtype([("time", "<u4"), ("id", "<u8"), ("size", "<u4"), ("next", "<i8")])
"""A record of libCacheSim's binary trace format, the quickest that it reads."""


def random_ids(rng, count, prefix):
    digits = pa.py_buffer(rng.bytes(12 * count).hex().encode())
    ids = pa.FixedSizeBinaryArray.from_buffers(pa.binary(24), count, [None, digits])
    return prefix + pd.Series(ids.cast(pa.large_binary()).cast(pa.large_string()), dtype="str")


def usage_frame(rounds, *, scopes=50, seed=0):
    """A gateway's month, in time order: conversations of about 30 turns on several models."""
    rng = np.random.default_rng(seed)
    opens = rng.random(rounds) < 1 / 30
    opens[0] = True
    conversation, firsts = np.cumsum(opens) - 1, np.flatnonzero(opens)

    def running(values):
        total = np.cumsum(values)
        return total - (total - values)[firsts][conversation]

    def for_each_conversation(choices):
        return rng.integers(choices, size=len(firsts))[conversation]

    gap, growth = 5 + rng.lognormal(3.5, 1.3, rounds), rng.integers(100, 600, rounds)
    seconds = START + for_each_conversation(30 * 86400) + running(gap)
    prompt, model = 5000 + running(growth), for_each_conversation(len(PROVIDERS))
    has_marks = np.array([name == "anthropic" for name in PROVIDERS.values()])[model]
    reusable = np.where(opens | (gap > 300), 0, prompt - growth)
    read = np.where(has_marks, reusable, reusable // 128 * 128 * (rng.random(rounds) < 0.8))
    columns = {
        "timestamp": pd.to_datetime((seconds * 1e3).astype(np.int64), unit="ms", utc=True),
        "conversation": random_ids(rng, len(firsts), "c_").array.take(conversation),
        "scope": random_ids(rng, scopes, "key_").array.take(for_each_conversation(scopes)),
        "provider": pd.array(list(PROVIDERS.values()), "str").take(model),
        "model": pd.array(list(PROVIDERS), "str").take(model),
        "input_tokens": prompt,
        "cached_input_tokens": read,
        "cache_created_tokens": (prompt - read) * has_marks,
        "output_tokens": rng.integers(20, 900, rounds),
    }
    frame = pd.DataFrame(columns).sort_values("timestamp", ignore_index=True)
    frame.insert(0, "request_id", random_ids(rng, rounds, "req_"))
    return frame


def usage_table(path, rounds):
    """The usage frame in the format that the path's suffix names."""
    frame = usage_frame(rounds)
    match Path(path).suffix:
        case ".parquet":
            frame.to_parquet(path)
        case ".csv":
            frame.to_csv(path, index=False)
        case _:
            frame.to_json(path, orient="records", lines=True, date_format="iso")
    return {"rounds": rounds, "input_tokens": int(frame["input_tokens"].sum())}


def one_scope(path, rounds):
    """The usage frame as if all of it went to one cache, which no replay can divide."""
    frame = usage_frame(rounds, scopes=1).assign(provider="anthropic", model="claude-sonnet-4-5")
    frame["cache_created_tokens"] = frame["input_tokens"] - frame["cached_input_tokens"]
    frame.to_parquet(path)
    return {"rounds": rounds, "input_tokens": int(frame["input_tokens"].sum())}


def first_rows(path, table, rounds):
    """The start of a Parquet table as JSON, for a peer that has no pandas."""
    frame = pd.read_parquet(table).head(rounds)
    frame.to_json(path, orient="records", date_format="iso")
    return {"rounds": len(frame)}


def block_requests(path, mooncake):
    """Each block of a Mooncake trace as one request of libCacheSim."""
    with Path(mooncake).open("rb") as lines:
        ids = np.concatenate([msgspec.json.decode(line)["hash_ids"] for line in lines])
    records = np.zeros(len(ids), ORACLE_GENERAL)
    records["id"], records["size"], records["next"] = ids + 1, 1, -1
    records.tofile(path)
    return {"blocks": len(ids), "distinct": len(np.unique(ids))}

import gzip
import json

import pytest

from cacheworth.model.errors import InputError
from cacheworth.model.workload import Agent, Fanout, Steady
from cacheworth.workloads import generate, native, write_native


def written(trace, path):
    write_native(trace, path)
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_a_line_holds_the_round_and_its_segments(tmp_path):
    workload = Fanout(width=2, tools_tokens=100, output_tokens=25, model="claude-sonnet-4-5")
    first, second = written(generate([workload]), tmp_path / "t.jsonl")
    segments = first.pop("segments")
    assert first == {
        "api": "anthropic",
        "model": "claude-sonnet-4-5",
        "timestamp": "2027-01-04T00:00:00.000000Z",
        "first_token_at": "2027-01-04T00:00:02.000000Z",
        "finished_at": "2027-01-04T00:00:02.500000Z",
        "request_id": "fanout/1/1",
        "conversation": "fanout/1",
        "agent": "main",
        "app": "fanout",
        "compacted": False,
        "output_tokens": 25,
    }
    sizes = [(segment["level"], segment["tokens"]) for segment in segments]
    assert sizes == [("tools", 100), ("system", 9900), ("conversation", 200)]
    assert [a == b for a, b in zip(segments, second["segments"], strict=True)] == [1, 1, 0]


def test_unknown_values_are_left_out_and_names_stay_text(tmp_path):
    name = 'a "b"\\\r\n\u2028é'
    mix = [Steady(count=1, name=name), Steady(count=1, model="home-made", prefix_chars=400)]
    nameless, unknown = written(generate(mix), tmp_path / "t.jsonl")
    assert nameless["app"] == name
    assert not {"api", "model", "prefix_chars"} & nameless.keys()
    assert (unknown["model"], unknown["prefix_chars"], "api" in unknown) == (
        "home-made",
        400,
        False,
    )


def test_chunks_and_compression_change_nothing(tmp_path, monkeypatch):
    trace = generate([Agent(count=2, turns=2)])
    write_native(trace, tmp_path / "whole.jsonl")
    monkeypatch.setattr(native, "BLOCKS_AT_ONCE", 50)
    write_native(trace, tmp_path / "parts.jsonl.gz")
    parts = gzip.decompress((tmp_path / "parts.jsonl.gz").read_bytes())
    assert parts == (tmp_path / "whole.jsonl").read_bytes()
    assert parts.count(b"\n") == len(trace)


@pytest.mark.parametrize(
    ("name", "cause"), [("t.csv", "JSON Lines"), ("absent/t.jsonl", "cannot be written")]
)
def test_a_bad_path_is_refused_and_leaves_nothing(tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        write_native(generate([Fanout()]), tmp_path / name)
    assert not list(tmp_path.iterdir())

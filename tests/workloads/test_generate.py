from importlib.resources import files
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cacheworth.model.context_cache import ContextCache
from cacheworth.model.errors import InputError
from cacheworth.model.prompts import PLAIN, Level
from cacheworth.model.workload import Steady, Workload, format_rate, parse_rate
from cacheworth.model.written import Written, read_toml
from cacheworth.workloads import generate

MONDAY = pd.Timestamp("2027-01-04T00:00Z").timestamp()
KINDS = ["steady", "fanout", "agent", "chat", "rag", "batch"]


class File(Written):
    model: str | None = None
    context_cache: ContextCache = ContextCache()
    workloads: tuple[Workload, ...]


def mix(*tables, seed=0, model=None):
    return generate(File.validated({"workloads": tables}, "test").workloads, seed, model)


def one(kind, seed=0, **keys):
    return mix({"kind": kind, **keys}, seed=seed)


def times(trace, column="timestamp"):
    return trace.seconds(column) - MONDAY


def digests(trace, row):
    return trace.prompts.of(row)["digest"].tolist()


def shape(trace, row):
    return trace.prompts.of(row)[["level", "tokens"]].tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_defaults_give_an_ordered_consistent_trace(kind):
    trace = one(kind)
    assert times(trace)[0] == 0
    assert (np.diff(times(trace)) >= 0).all()
    assert times(trace, "first_token_at") - times(trace) == pytest.approx(2)
    writing = times(trace, "finished_at") - times(trace, "first_token_at")
    assert np.allclose(writing, trace.counts("output_tokens") / 50)
    blocks = trace.prompts.blocks
    assert (trace.prompts.sum(blocks["tokens"]) == trace.counts("input_tokens")).all()
    assert (blocks["flags"] == PLAIN).all()
    assert not blocks["mark"].any()
    assert trace.column("cached_input_tokens").isna().all()
    assert trace.frame.request_id.is_unique
    assert set(trace.frame.app) == {kind}
    assert "Time to first token" in [note.name for note in trace.assumptions]


def test_defaults_that_shape_the_bill_are_named():
    trace = one("steady", prefix_tokens=5000, rate="30/h", first_token_seconds=1)
    notes = {note.name: note for note in trace.assumptions}
    assert not {"Prefix", "Rate"} & notes.keys()
    assert (notes["Suffix"].value, notes["Output"].value) == ("200 tokens", "300 tokens")
    assert notes["Length"].value == "5,040 arrivals, about 168h"
    assert notes["Time to first token"].source == "given by the workload"


class TestRates:
    @pytest.mark.parametrize(
        ("text", "per_hour"),
        [
            ("30/h", 30),
            ("2/min", 120),
            ("0.5/s", 1800),
            (" 48 Per Day ", 2),
            ("1/5m", 12),
            ("10 requests/hour", 10),
            ("1,200/h", 1200),
        ],
    )
    def test_spellings(self, text, per_hour):
        assert parse_rate(text) * 3600 == pytest.approx(per_hour)

    @pytest.mark.parametrize("text", [30, "30", "0/h", "-1/h", "1/0s", "3/month", "1,5/h", "1/ms"])
    def test_what_is_ambiguous_is_refused(self, text):
        with pytest.raises(InputError, match="like 30/h"):
            parse_rate(text)

    @given(st.floats(1e-9, 1e9))
    def test_a_written_rate_reads_back(self, rate):
        assert parse_rate(format_rate(rate)) == rate

    def test_a_dump_without_defaults_reads_back(self):
        tables = [{"kind": "chat", "rate": "7/h"}, {"kind": "batch", "prefix_chars": 9000}]
        file = File.validated({"workloads": tables}, "test")
        assert file.model_dump(exclude_defaults=True) == {"workloads": tuple(tables)}
        assert File.model_validate(file.model_dump()) == file


class TestSteady:
    def test_regular_arrivals_fill_the_duration(self):
        trace = one("steady", rate="2/min", arrivals="regular", duration="2m", start="10s")
        assert times(trace).tolist() == [10, 40, 70, 100]

    def test_poisson_gaps_follow_the_closed_form(self):
        gaps = np.diff(times(one("steady", rate="12/h", count=40_000)))
        assert (gaps < 300).mean() == pytest.approx(1 - np.exp(-1), abs=0.008)

    def test_poisson_arrivals_fill_the_duration(self):
        trace = one("steady", rate="1/s", duration="1h")
        assert len(trace) == pytest.approx(3600, abs=200)
        assert 3585 < times(trace)[-1] < 3600

    @pytest.mark.parametrize(
        ("rate", "count"), [("1/h", 5000), ("1/min", 10_080), ("9/s", 100_000)]
    )
    def test_the_default_length_is_a_week_within_bounds(self, rate, count):
        assert len(one("steady", rate=rate)) == count

    def test_only_the_prefix_is_shared(self):
        trace = one("steady", count=2, prefix_tokens=900, tools_tokens=400, suffix_tokens=7)
        assert shape(trace, 1) == [(Level.TOOLS, 400), (Level.SYSTEM, 500), (Level.CONVERSATION, 7)]
        assert np.equal(digests(trace, 0), digests(trace, 1)).tolist() == [True, True, False]

    def test_sizes_in_characters(self):
        trace = one("steady", count=1, prefix_chars=7001, suffix_chars=35, chars_per_token=3.5)
        assert shape(trace, 0) == [(Level.SYSTEM, 2000), (Level.CONVERSATION, 10)]
        assert trace.counts("prefix_chars").tolist() == [7001]


class TestBursts:
    @pytest.mark.parametrize(
        ("keys", "starts"),
        [
            ({}, [0, 0, 0, 0]),
            ({"release": "warmed"}, [0, 2, 2, 2]),
            ({"release": "completed"}, [0, 8, 8, 8]),
            ({"release": "staggered", "stagger": "0.5s"}, [0, 0.5, 1, 1.5]),
            ({"concurrency": 3}, [0, 0, 0, 8]),
            ({"concurrency": 9}, [0, 0, 0, 0]),
            ({"concurrency": 2, "release": "warmed"}, [0, 2, 8, 10]),
            ({"concurrency": 1, "release": "staggered", "stagger": 20}, [0, 20, 40, 60]),
            ({"concurrency": 2, "turns": 2}, [0, 0, 8, 8, 16, 16, 24, 24]),
            ({"bursts": 2, "every": "10m"}, [0] * 4 + [600] * 4),
        ],
    )
    def test_release(self, keys, starts):
        assert times(one("fanout", width=4, **keys)).tolist() == starts

    def test_a_warmed_branch_starts_exactly_at_the_first_token(self):
        keys = {"first_token_seconds": 1 / 3, "every": 0.7777777, "start": 0.1234565}
        frame = one("fanout", width=2, release="warmed", bursts=50, **keys).frame
        assert frame.timestamp[1::2].tolist() == frame.first_token_at[::2].tolist()

    def test_no_suffix_means_no_conversation_block(self):
        trace = one("fanout", width=2, suffix_tokens=0, turns=2)
        assert shape(trace, 0) == [(Level.SYSTEM, 10_000)]
        assert shape(trace, 3) == [(Level.SYSTEM, 10_000), (Level.CONVERSATION, 300)]

    @pytest.mark.parametrize(("fresh", "prefixes"), [(False, 1), (True, 3)])
    def test_fresh_prefix(self, fresh, prefixes):
        trace = one("batch", width=2, bursts=3, fresh_prefix=fresh)
        assert len({digests(trace, row)[0] for row in range(6)}) == prefixes


class TestConversations:
    def test_each_turn_extends_the_last(self):
        trace = one("chat", count=1, turns=3, think_time="1m", wait_spread=0)
        assert times(trace).tolist() == [0, 68, 136]
        assert trace.counts("input_tokens").tolist() == [2200, 2700, 3200]
        assert digests(trace, 2)[:-1] == digests(trace, 1)

    def test_waits_have_the_stated_mean_and_spread(self):
        frame = one("chat", count=20_000, turns=2, think_time=100, wait_spread=0.5).frame
        turns = frame.groupby("conversation")
        waits = (turns.timestamp.last() - turns.finished_at.first()).dt.total_seconds()
        assert (waits.mean(), waits.std()) == pytest.approx((100, 50), rel=0.03)

    def test_compaction_pays_for_a_summary_and_starts_from_it(self):
        keys = {"compact_at_tokens": 3200, "summary_tokens": 400, "wait_spread": 0}
        trace = one("chat", count=1, turns=6, think_time=60, **keys)
        inputs = [2200, 2700, 3200, 3700, 2400, 2900, 3400, 2400]
        assert trace.counts("input_tokens").tolist() == inputs
        assert trace.counts("output_tokens").tolist() == [300, 300, 300, 400, 300, 300, 400, 300]
        assert np.flatnonzero(trace.flags("compacted")).tolist() == [4, 7]
        assert np.diff(times(trace)).tolist() == [68, 68, 68, 10, 68, 68, 10]
        assert set(digests(trace, 4)) & set(digests(trace, 3)) == {digests(trace, 0)[0]}
        assert digests(trace, 5)[:-1] == digests(trace, 4)

    def test_the_main_agent_waits_for_its_subagents(self):
        keys = {"turns": 2, "steps": 2, "subagents": 2, "subagent_steps": 2, "wait_spread": 0}
        trace = one("agent", count=1, think_time=100, model="big", subagent_model="small", **keys)
        main = trace.equals("agent", "main")
        assert times(trace)[main].tolist() == [0, 34, 142, 176]
        assert times(trace)[~main].tolist() == [8, 8, 21, 21, 150, 150, 163, 163]
        assert trace.counts("input_tokens")[main].tolist() == [15_200, 16_500, 17_000, 18_300]
        assert set(trace.frame.model[~main]) == {"small"}
        assert trace.frame.conversation.nunique() == 5
        assert digests(trace, 0)[0] != digests(trace, 1)[0] == digests(trace, 2)[0]

    @given(*[st.integers(1, 3)] * 3, st.integers(0, 2), st.integers(17_001, 21_000))
    def test_a_conversations_rounds_never_overlap(self, count, turns, steps, subagents, limit):
        keys = {"turns": turns, "steps": steps, "subagents": subagents, "compact_at_tokens": limit}
        trace = one("agent", count=count, **keys)
        compactions = trace.flags("compacted").sum()
        assert len(trace) == count * turns * (steps + 6 * subagents) + compactions
        starts, ends = times(trace), times(trace, "finished_at")
        for rows in trace.frame.groupby("conversation").indices.values():
            for before, after in pairwise(rows):
                assert starts[after] >= ends[before]
                extends = digests(trace, after)[:-1] == digests(trace, before)
                assert extends != trace.flags("compacted")[after]


class TestRag:
    def test_popularity_follows_the_rank(self):
        trace = one("rag", count=22_000, documents=3)
        _, asked = np.unique(trace.prompts.blocks["digest"][1::3], return_counts=True)
        assert sorted(asked) == pytest.approx([4000, 6000, 12_000], rel=0.04)

    @pytest.mark.parametrize("level", ["system", "conversation"])
    def test_the_document_lies_between_instructions_and_question(self, level):
        assert shape(one("rag", count=1, document_level=level), 0) == [
            (Level.SYSTEM, 1000),
            (Level[level.upper()], 8000),
            (Level.CONVERSATION, 200),
        ]


class TestMixes:
    def test_the_seed_decides_the_draws(self):
        first, again, other = (times(one("chat", seed, count=9)).tolist() for seed in (1, 1, -1))
        assert first == again != other

    def test_a_workload_is_the_same_in_any_company(self):
        alone = one("chat", count=20)
        both = mix({"kind": "rag", "count": 50}, {"kind": "chat", "count": 20})
        chat = both.take(np.flatnonzero(both.equals("app", "chat")))
        assert times(chat).tolist() == times(alone).tolist()
        assert (chat.prompts.blocks == alone.prompts.blocks).all()

    def test_twins_differ_in_draws_ids_and_prefix(self):
        trace = mix(*[{"kind": "steady", "count": 5}] * 2)
        assert trace.frame.timestamp.nunique() == 9
        assert trace.frame.request_id.is_unique
        assert len(set(trace.prompts.blocks["digest"])) == 12

    def test_a_prefix_id_shares_the_prefix(self):
        trace = mix(*[{"kind": "steady", "count": 1, "prefix_id": "faq"}] * 2)
        assert np.equal(digests(trace, 0), digests(trace, 1)).tolist() == [True, False]

    def test_the_model_serves_workloads_that_name_none(self):
        tables = {"kind": "steady", "count": 1}, {"kind": "rag", "count": 1, "model": "own"}
        assert mix(*tables, model="given").frame.model.tolist() == ["given", "own"]
        assert mix(*tables).frame.model.isna().tolist() == [True, False]


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"kind": "stedy"}, "'steady'"),
        ({"kind": "steady", "width": 2}, "width: unknown key"),
        ({"kind": "steady", "count": 2, "duration": "1h"}, "not both"),
        ({"kind": "steady", "prefix_tokens": 5, "prefix_chars": 20}, "not both"),
        ({"kind": "steady", "prefix_tokens": 5, "tools_tokens": 6}, "part of the prefix"),
        ({"kind": "steady", "prefix_tokens": 0, "suffix_tokens": 0}, "empty"),
        ({"kind": "chat", "compact_at_tokens": 3000}, "must exceed"),
        ({"kind": "steady", "rate": "1000/s", "duration": "365d"}, "'steady'.* rounds .* limit"),
        ({"kind": "fanout", "width": 10**9}, "rounds .* limit"),
        ({"kind": "chat", "count": 1, "turns": 100_000}, "blocks .* limit"),
        ({"kind": "steady", "rate": "1e-300/s"}, "100 years"),
        ({"kind": "fanout", "first_token_seconds": 1e305}, "100 years"),
    ],
)
def test_bad_workloads_are_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        mix(table)


def test_an_empty_mix_is_refused():
    with pytest.raises(InputError, match="nothing to generate"):
        generate([], 0)


def test_only_the_bundled_pipelines_long_prefix_passes_the_heuristic():
    file = File.validated(read_toml(files("cacheworth_data") / "context-cache.toml"), "sample")
    frame = generate(file.workloads, 0, file.model).frame
    passing = frame[frame.prefix_chars >= file.context_cache.cache_min_prefix_chars]
    assert set(passing.app) == {"investigation_project_v9"}
    assert set(passing.input_tokens) == {18_703 // 4 + 59_900 // 4}


def test_a_name_gives_the_same_traffic_however_its_accents_are_stored():
    one, other = (generate([Steady(name=name, count=5)]) for name in ("caf\u00e9", "cafe\u0301"))
    assert one.frame.equals(other.frame)

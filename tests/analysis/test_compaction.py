from decimal import Decimal

import pytest

import cacheworth as cw
from cacheworth.analysis.compaction import compacted
from tests.builders import SONNET, at, cache_counts, counts, prompt, segment, trace

SIZES = (10_000, 20_000, 30_000, 40_000, 45_000, 60_000)


def what_if(given, size, summary=2000, **settings):
    compaction = {"at_tokens": size, "summary_tokens": summary}
    return compacted(given, cw.Scenario.load(compaction=compaction, **settings))


def cached(sizes, **more):
    pairs = enumerate(zip((0, *sizes), sizes, strict=False))
    return [counts(60 * n, 0, before, size - before, **more) for n, (before, size) in pairs]


def total(given, policy, **settings):
    return Decimal(cw.simulate(given, policy, **settings).summary()["totals"]["total_cost"])


def test_a_summary_is_paid_for_and_later_prompts_shrink(tmp_path):
    given = trace(tmp_path, [counts(60 * n, size) for n, size in enumerate(SIZES)])
    frame = what_if(given, 25_000, shared_prefix_tokens=5000).frame
    assert frame["input_tokens"].tolist() == [
        *(10_000, 20_000, 30_000, 7000, 17_000, 22_000, 37_000, 7000)
    ]
    assert frame["output_tokens"].tolist() == [0, 0, 2000, 0, 0, 0, 2000, 0]
    assert frame["origin_round"].tolist() == [0, 1, 2, 2, 3, 4, 5, 5]
    assert frame.index[frame["compacted"]].tolist() == [3, 7]
    assert frame.index[frame["kind"] == "compaction"].tolist() == [2, 6]


@pytest.mark.parametrize("long", [False, True])
def test_counters_follow_the_shorter_prompts(tmp_path, long):
    result = what_if(trace(tmp_path, cached(SIZES[:4], long=long)), 25_000)
    rounds = [(0, 10_000), (10_000, 10_000), (20_000, 10_000), (10_000, 2000), (12_000, 10_000)]
    expected = [(read, written, written * long) for read, written in rounds]
    assert cache_counts(cw.ledger(result)) == expected
    assert cache_counts(cw.simulate(result, "as-recorded")) == expected


@pytest.mark.parametrize("policy", ["none", "5m", "system:1h,conversation:5m"])
def test_segments_cost_what_traffic_generated_with_compaction_does(policy):
    keys = {"model": SONNET, "count": 3, "subagents": 0, "wait_spread": 0, "think_time": "1m"}
    whole = cw.synth("agent", compact_at_tokens=10**7, **keys)
    generated = cw.synth("agent", compact_at_tokens=30_000, summary_tokens=2000, **keys)
    assert len(generated) > len(whole)
    assert total(what_if(whole, 30_000), policy) == total(generated, policy)


def test_unnamed_conversations_are_followed_by_their_blocks(tmp_path):
    def turn(name, n):
        history = [segment(f"{name}{i}", 10_000) for i in range(n + 1)]
        return prompt(60 * n, segment("s", 5000, "system"), *history)

    given = trace(tmp_path, [turn(name, n) for n in range(3) for name in "ab"])
    ledger = cw.simulate(what_if(given, 20_000), "5m", first_token_seconds=0)
    assert cache_counts(ledger)[2:] == [
        *[(15_000, 10_000, 0), (5000, 2000, 0)] * 2,
        *[(7000, 10_000, 0)] * 2,
    ]


def test_bodies_that_hold_little_of_the_prompt_fall_back_to_their_counts(tmp_path):
    body = {"model": SONNET, "max_tokens": 1, "messages": [{"role": "user", "content": "hello"}]}
    lines = cached(SIZES[:4])
    with_bodies = trace(tmp_path, [line | {"request": body} for line in lines])
    plain = trace(tmp_path, lines)
    assert total(what_if(with_bodies, 25_000), "5m") == total(what_if(plain, 25_000), "5m")


def test_a_recorded_compaction_stays_and_shows_how_much_comes_back(tmp_path):
    lines = [counts(60 * n, size) for n, size in enumerate((10_000, 40_000, 50_000))]
    lines += [counts(200, 18_000, compacted=True), counts(260, 19_000)]
    result = what_if(trace(tmp_path, lines), 35_000)
    sizes = [10_000, 40_000, 18_000, 28_000, 18_000, 19_000]
    assert result.frame["input_tokens"].tolist() == sizes
    assert {"recorded compactions", "loaded beside a summary"} <= {
        note.name for note in result.assumptions
    }


def test_a_size_never_reached_changes_nothing(tmp_path):
    given = trace(tmp_path, cached(SIZES))
    assert total(given, "5m", compaction={"at_tokens": 60_000}) == total(given, "5m")


def test_rows_out_of_order_are_compacted_in_time_order(tmp_path):
    result = what_if(trace(tmp_path, cached(SIZES[:4])[::-1]), 25_000).frame
    assert result.loc[result["kind"] == "compaction", "timestamp"].item().isoformat() == at(120)


def test_counts_without_conversations_are_refused(tmp_path):
    with pytest.raises(cw.InputError, match="--conversation"):
        what_if(trace(tmp_path, cached(SIZES, conversation=None)), 25_000)


def test_public_logs_stay_consistent(shared):
    given = cw.read(shared / "traces/usage/claude-code")
    result = what_if(given, 100_000, 4000)
    billed, replayed = (
        cw.ledger(result).summary()["totals"]["total_cost"],
        total(result, "as-recorded"),
    )
    assert float(replayed) == pytest.approx(float(billed), rel=0.005)
    assert (result.counts("input_tokens") <= given.counts("input_tokens").max()).all()
    assert result.counts("input_tokens").sum() < given.counts("input_tokens").sum()


def chat_body(system, messages):
    roles = ("user", "assistant")
    turns = [{"role": roles[n % 2], "content": text} for n, text in enumerate(messages)]
    return {"model": SONNET, "max_tokens": 1, "system": system, "messages": turns}


def growing(system):
    """Turn n holds a system prompt and n + 1 long messages, with a short reply between each two."""
    messages = [text for n in range(5) for text in (f"{n} " + "word " * 4000, "ok")]
    return [chat_body(system(n), messages[: 2 * n + 1]) for n in range(5)]


def test_bodies_that_never_repeat_gain_nothing_from_caching_once_compacted(tmp_path):
    bodies = growing(lambda n: f"It is 12:0{n}. " + "rule " * 4000)
    lines = [counts(60 * n, 5000 * (n + 2), request=body) for n, body in enumerate(bodies)]
    result = cw.simulate(trace(tmp_path, lines), "5m", compaction={"at_tokens": 22_000})
    calls = result.frame[result.frame["kind"] != "compaction"]
    assert len(calls) == len(result.frame) - 1
    # Only the round after the summary finds its system prompt, which the summarising call wrote.
    assert (calls["cached_input_tokens"] > 0).tolist() == [False, False, False, True, False]


def test_bodies_without_usage_are_compacted_at_their_estimated_size(tmp_path):
    bodies = enumerate(growing(lambda n: "rule " * 4000))
    lines = [{"api": "anthropic", "timestamp": at(60 * n), "request": body} for n, body in bodies]
    given = trace(tmp_path, lines)
    sizes = cw.simulate(given, "none").frame["input_tokens"].tolist()
    frame = cw.simulate(given, "none", compaction={"at_tokens": sizes[3]}).frame
    assert frame["input_tokens"].tolist()[:5] == sizes
    assert frame["kind"].tolist()[4] == "compaction"


def test_unrelated_bodies_in_one_file_are_no_conversation(tmp_path):
    bodies = [chat_body("rule " * 1000, [f"{n} " + "word " * 9000]) for n in range(3)]
    lines = [counts(n, 12_000, conversation=None, request=body) for n, body in enumerate(bodies)]
    assert len(what_if(trace(tmp_path, lines), 8000)) == 3


def test_the_verdict_does_not_credit_a_ttl_with_what_compaction_saves(tmp_path):
    result = cw.compare(trace(tmp_path, cached(SIZES)), compaction={"at_tokens": 25_000})
    assert "with compaction, " in result.verdict

"""Logs of counts whose cheapest policy a careless reading gets wrong."""

from decimal import Decimal

import pandas as pd
import pytest

import cacheworth as cw
from tests import builders
from tests.builders import SONNET, at, counts


def cost(trace, policy, **settings):
    """In dollars for a million tokens, as rates are listed."""
    return cw.simulate(trace, policy, **settings).totals()["total_cost"] * 10**6


def table(seconds, model=SONNET, **columns):
    given = {"timestamp": list(map(at, seconds)), "model": model, "output_tokens": 0}
    return cw.read(pd.DataFrame(given | columns))


def test_a_long_mark_on_the_system_prompt_is_what_served_later_conversations():
    trace = table(
        range(0, 7200, 1200),
        conversation=list("abcdef"),
        input_tokens=10_200,
        cached_input_tokens=[0] + [10_000] * 5,
        cache_created_tokens=[10_200] + [200] * 5,
        cache_created_long_tokens=[10_000] + [0] * 5,
    )
    assert cost(trace, "as-recorded") == 10_000 * 6 + 6 * 200 * 3.75 + 50_000 * 0.3
    assert cost(trace, "5m") == 6 * 10_200 * 3.75
    assert cw.compare(trace).advice[0].policy != "5m"


def test_rounds_that_only_read_have_the_ttl_of_the_write(tmp_path):
    lines = [counts(0, 200, written=10_000, long=True, conversation="0")]
    lines += [counts(1200 * n, 200, read=10_000, conversation=str(n)) for n in range(1, 10)]
    assert cost(builders.trace(tmp_path, lines), "5m") == 10 * 10_200 * 3.75


def test_with_no_write_column_a_miss_is_a_write():
    trace = table(
        [0, 60, 660, 720, 1320, 1380],
        conversation="c",
        input_tokens=range(10_000, 16_000, 1000),
        cached_input_tokens=[0, 10_000, 0, 12_000, 0, 14_000],
    )
    assert cost(trace, "as-recorded") == 39_000 * 3.75 + 36_000 * 0.3


def test_a_given_prefix_that_was_never_marked_can_be():
    trace = table(
        range(0, 300, 30),
        conversation=list("abcdefghij"),
        input_tokens=10_200,
        cached_input_tokens=0,
        cache_created_tokens=10_200,
    )
    expected = 10_000 * 3.75 + 90_000 * 0.3 + 2000 * 3
    assert cost(trace, "system:5m", shared_prefix_tokens=10_000) == expected


def test_a_resource_with_no_name_still_serves_its_readers():
    trace = table(
        range(0, 240, 20),
        model="gemini-2.5-flash",
        input_tokens=10_100,
        cached_input_tokens=10_000,
        cache_created_tokens=[10_000] + [0] * 11,
        storage_seconds=[300] + [None] * 11,
    )
    replayed = cw.simulate(trace, "as-recorded")
    assert builders.reads(replayed) == [10_000] * 12
    assert cw.compare(trace).advice[0].policy == "as-recorded"


def test_several_documents_behind_a_long_ttl_leave_the_short_one_in_doubt():
    workload = {"kind": "rag", "count": 200, "model": SONNET}
    truth = cw.compare(None, ["1h", "5m"], workloads=[workload], seed=1).frame.set_index("policy")
    logged = cw.simulate(None, "1h", workloads=[workload], seed=1).frame
    short = next(row for row in cw.compare(logged).scenarios if row.policy == "5m")
    assert short.total_cost_low <= Decimal(truth["total_cost"]["5m"]) <= short.total_cost_high


def test_prompts_of_one_size_are_no_evidence_of_a_conversation():
    trace = table(
        range(0, 600, 30), input_tokens=5000, cached_input_tokens=0, cache_created_tokens=0
    )
    assert cw.compare(trace).advice[0].action == "too close to call"


def test_the_token_ratio_applies_to_bodies_without_usage(tmp_path):
    body = {"model": SONNET, "messages": [{"role": "user", "content": "word " * 4000}]}
    trace = builders.trace(tmp_path, [{"api": "anthropic", "timestamp": at(0), "request": body}])
    once, twice = (
        cw.simulate(trace, "none", model="claude-haiku-4-5", token_ratio=ratio).totals()
        for ratio in (1, 2)
    )
    assert twice["input_tokens"] == pytest.approx(2 * once["input_tokens"], abs=1)


def overlapping(long):
    """Two conversations that take turns four minutes apart, so that each pauses for eight."""
    sizes = [10_000, 20_500, 11_000, 21_500, 12_000, 22_500]
    read = [0, 0, *sizes[:-2]] if long else [0] * 6
    written = [size - hit for size, hit in zip(sizes, read, strict=True)]
    return table(
        range(0, 1440, 240),
        input_tokens=sizes,
        cached_input_tokens=read,
        cache_created_tokens=written,
        cache_created_long_tokens=written if long else 0,
    )


def test_reads_tell_overlapping_conversations_apart():
    trace = overlapping(long=True)
    assert cost(trace, "as-recorded") == 34_500 * 6 + 63_000 * 0.3
    assert cost(trace, "5m") == 97_500 * 3.75
    assert cw.compare(trace).advice[0].action == "keep"


def test_calls_that_start_together_and_miss_are_no_conversation():
    trace = table(
        [0] * 4 + [20] * 4 + [40] * 4,
        input_tokens=10_000,
        cached_input_tokens=0,
        cache_created_tokens=10_000,
    )
    assert cost(trace, "as-recorded") == 120_000 * 3.75


def test_a_shared_prefix_is_read_only_through_a_mark_of_its_own():
    trace = table(
        range(0, 300, 30),
        input_tokens=10_200,
        cached_input_tokens=[0] + [10_000] * 9,
        cache_created_tokens=[10_200] + [200] * 9,
    )
    assert cost(trace, "conversation:5m", shared_prefix_tokens=10_000) == 102_000 * 3.75


def test_text_after_a_fixed_mark_is_not_known_to_recur():
    trace = table(
        range(0, 300, 30),
        input_tokens=12_000,
        cached_input_tokens=[0] + [10_000] * 9,
        cache_created_tokens=[10_000] + [0] * 9,
    )
    result = cw.compare(trace)
    whole = next(row for row in result.scenarios if row.policy == "5m")
    assert whole.total_cost_high * 10**6 == 30_000 * 3.75 + 90_000 * 0.3
    assert result.advice[0].action == "too close to call"


def test_several_documents_behind_a_short_ttl_leave_the_long_one_in_doubt():
    """Two documents are each asked for twice in a row, every eight minutes."""
    trace = table(
        [240 * (n // 2) + 30 * (n % 2) for n in range(12)],
        conversation=list("abcdefghijkl"),
        input_tokens=10_200,
        cached_input_tokens=[0, 10_000] * 6,
        cache_created_tokens=[10_200, 200] * 6,
    )
    result = cw.compare(trace)
    long = next(row for row in result.scenarios if row.policy == "1h")
    true = 22_400 * 6 + 100_000 * 0.3
    assert long.total_cost_low * 10**6 <= true <= long.total_cost_high * 10**6
    assert result.advice[0].action == "too close to call"
    assert "which calls share a prefix" in result.verdict


def test_documents_behind_one_system_prompt_may_expire_under_a_shorter_ttl():
    """Three documents of 8,000 tokens take turns behind 2,000 tokens of instructions."""
    read = [0, 2000, 2000] + [10_000] * 9
    written = [10_200 - tokens for tokens in read]
    trace = table(
        range(0, 2880, 240),
        conversation=list("abcdefghijkl"),
        input_tokens=10_200,
        cached_input_tokens=read,
        cache_created_tokens=written,
        cache_created_long_tokens=written,
    )
    result = cw.compare(trace)
    short = next(row for row in result.scenarios if row.policy == "5m")
    assert short.total_cost_high * 10**6 == (10_200 + 11 * 8200) * 3.75 + 22_000 * 0.3
    assert result.advice[0].action == "too close to call"


def test_a_verdict_for_caching_says_when_it_assumes_no_sharing():
    trace = table(
        [0, 30, 1200, 1230, 2400, 2430],
        conversation=list("aabbcc"),
        input_tokens=[10_200, 10_700] * 3,
        cached_input_tokens=[0, 10_200] * 3,
        cache_created_tokens=[10_200, 500] * 3,
    )
    assert "share no system prompt" in cw.compare(trace).verdict
    assert "share no system prompt" in cw.optimize(trace).verdict
    assert "share no" not in cw.compare(trace, shared_prefix_tokens=10_000).verdict


def test_hits_of_a_long_lived_cache_do_not_move_to_a_short_ttl():
    trace = table(
        range(0, 7200, 1200),
        model="deepseek-v4-pro",
        conversation=list("abcdef"),
        input_tokens=10_500,
        cached_input_tokens=[0] + [10_240] * 5,
    )
    moved = {"model": SONNET, "token_ratio": 1}
    assert cost(trace, "5m", **moved) == 63_000 * 3.75
    assert cost(trace, "1h", **moved) == (10_500 + 5 * 260) * 6 + 51_200 * 0.3


def test_with_caching_off_the_range_covers_overlapping_conversations():
    trace = table(
        range(0, 180, 30),
        input_tokens=[10_000, 20_500, 11_000, 21_500, 12_000, 22_500],
        cached_input_tokens=0,
        cache_created_tokens=0,
    )
    short = next(row for row in cw.compare(trace).scenarios if row.policy == "5m")
    assert short.total_cost_low * 10**6 <= 34_500 * 3.75 + 63_000 * 0.3 < short.total_cost * 10**6


def test_a_changed_history_takes_an_unmarked_shared_prefix_with_it():
    trace = table(
        range(0, 300, 30), input_tokens=10_200, cached_input_tokens=0, cache_created_tokens=0
    )
    given = {"shared_prefix_tokens": 10_000, "intact": 0}
    assert cost(trace, "conversation:5m", **given) == 102_000 * 3.75
    assert cost(trace, "5m", **given) == 12_000 * 3.75 + 90_000 * 0.3


def test_a_read_a_few_tokens_short_of_the_last_prompt_still_continues_it():
    trace = table(
        range(0, 360, 60),
        input_tokens=range(10_000, 16_000, 1000),
        cached_input_tokens=[0, *range(9997, 14_997, 1000)],
    )
    assert cw.compare(trace).advice[0].action == "keep"


def test_hits_after_long_pauses_put_an_unstated_ttl_in_doubt():
    columns = {
        "conversation": "c",
        "input_tokens": [10_000, 11_000, 12_000, 13_000],
        "cached_input_tokens": [0, 10_000, 11_000, 12_000],
        "cache_created_tokens": [10_000, 1000, 1000, 1000],
    }
    slow, quick = (table(range(0, 4 * pause, pause), **columns) for pause in (1200, 60))
    assert "but 3 calls read their history" in cw.compare(slow).verdict
    assert "but 3 calls read their history" in cw.optimize(slow).verdict
    assert "gives no TTL" not in cw.compare(quick).verdict


def test_a_call_below_the_minimum_hides_no_read_in_a_log_without_writes():
    trace = table([0, 30, 60], input_tokens=[10_000, 100, 11_000], cached_input_tokens=[0, 0, 9997])
    assert builders.reads(cw.simulate(trace, "as-recorded")) == [0, 0, 9997]

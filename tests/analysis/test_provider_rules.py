"""Providers' documented examples, through the public interface."""

from decimal import Decimal

import pytest

import cacheworth as cw
from tests.builders import at, cache_counts, prompt, reads, segment, trace

GPT = "gpt-5.6-sol"


def blocks(count, marked):
    return [segment(n, 100, mark="5m" if n in marked else None) for n in range(1, count + 1)]


@pytest.mark.parametrize(("entry_at", "read"), [(16, 1600), (15, 0)])
def test_a_mark_on_block_35_sees_back_to_block_16(tmp_path, entry_at, read):
    lines = [prompt(0, *blocks(entry_at, {entry_at})), prompt(10, *blocks(35, {35}))]
    assert reads(cw.simulate(trace(tmp_path, lines), "as-recorded")) == [0, read]


def test_mixed_ttls_bill_a_as_read_b_as_long_and_c_as_short(tmp_path):
    tools = segment("tools", 1800, "tools", "1h")
    second = [
        tools,
        segment("doc", 100, "system", "1h"),
        segment("a", 148, mark="5m"),
        segment("b", 50),
    ]
    ledger = cw.simulate(trace(tmp_path, [prompt(0, tools), prompt(10, *second)]), "as-recorded")
    assert cache_counts(ledger)[1] == (1800, 248, 100)
    cost = 1800 * Decimal("0.30") + 100 * 6 + 148 * Decimal("3.75") + 50 * 3
    assert ledger.costs["total_cost"][1:].total() == cost / 10**6


@pytest.mark.parametrize(
    ("cached", "at_2000", "at_5000", "read", "short", "long"),
    [
        (None, "12h", "30m", 0, 3000, 2000),
        (None, "30m", "12h", 0, 0, 5000),
        ("30m", None, "12h", 0, 0, 5000),
        ("12h", None, "30m", 2000, 3000, 0),
    ],
)
def test_openai_mixed_ttl_cases(tmp_path, cached, at_2000, at_5000, read, short, long):
    lines = [prompt(0, segment("a", 2000, mark=cached), model=GPT)] if cached else []
    lines.append(
        prompt(60, segment("a", 2000, mark=at_2000), segment("b", 3000, mark=at_5000), model=GPT)
    )
    ledger = cw.simulate(trace(tmp_path, lines), "as-recorded")
    assert cache_counts(ledger)[-1] == (read, short + long, long)


def test_a_short_read_does_not_restart_twelve_hours(tmp_path):
    hours = [0, 11.9, 12.3, 13]
    lines = [
        prompt(h * 3600, segment("a", 2000, mark="30m" if h else "12h"), model=GPT) for h in hours
    ]
    assert reads(cw.simulate(trace(tmp_path, lines), "as-recorded")) == [0, 2000, 2000, 0]


def test_a_hit_renews_and_the_clock_runs_from_the_request_start(tmp_path):
    lines = [prompt(s, segment("a", 2000), first_token_at=at(s + 100)) for s in (0, 300, 600, 901)]
    assert reads(cw.simulate(trace(tmp_path, lines), "5m")) == [0, 2000, 2000, 0]


def test_an_entry_is_readable_only_once_its_writer_responds(tmp_path):
    lines = [prompt(s, segment("a", 2000), first_token_at=at(s + 5)) for s in (0, 4, 5)]
    assert reads(cw.simulate(trace(tmp_path, lines), "5m")) == [0, 0, 2000]


def test_a_round_that_carries_the_reply_reads_however_close_the_times(tmp_path):
    first = segment("a", 2000)
    lines = [
        prompt(0, first, conversation="c"),
        prompt(0, first, segment("b", 9), conversation="c"),
    ]
    assert reads(cw.simulate(trace(tmp_path, lines), "5m")) == [0, 2000]


@pytest.mark.parametrize("other", [{"scope": "team-b"}, {"model": "claude-sonnet-4-6"}])
def test_caches_are_isolated(tmp_path, other):
    lines = [prompt(0, segment("a", 2000)), prompt(10, segment("a", 2000), **other)]
    assert reads(cw.simulate(trace(tmp_path, lines), "5m")) == [0, 0]


def test_two_spellings_of_a_model_share_a_cache(tmp_path):
    dated = prompt(10, segment("a", 2000), model="claude-sonnet-4-5-20250929")
    assert reads(cw.simulate(trace(tmp_path, [prompt(0, segment("a", 2000)), dated]), "5m")) == [
        0,
        2000,
    ]


def test_a_shared_prefix_hits_only_where_a_mark_ends_it(tmp_path):
    system = segment("s", 3000, "system")
    given = trace(tmp_path, [prompt(10 * n, system, segment(n, 50), model=GPT) for n in range(2)])
    assert reads(cw.simulate(given, "default")) == [0, 0]
    assert reads(cw.simulate(given, "system:30m")) == [0, 3000]


def test_interval_caching_rounds_down_and_reports_no_write(tmp_path):
    lines = [prompt(10 * n, segment("s", 2000), segment(n, 50), model="gpt-4o") for n in range(2)]
    ledger = cw.simulate(trace(tmp_path, lines), "5m", hit_rates="documented")
    assert reads(ledger) == [0, 1920]
    assert ledger.frame["adjustments"].str.startswith("NotNeeded(prompt_cache)").all()


def test_gemini_storage_is_booked_once_for_each_resource(tmp_path):
    system, model = segment("s", 100_000, "system"), "gemini-2.5-pro"
    lines = [
        prompt(s, system, segment(s, 10), model=model, provider="vertex") for s in (0, 500, 700)
    ]
    frame = cw.simulate(trace(tmp_path, lines), "explicit:10m").frame
    assert frame["cache_status"].tolist() == ["created", "reused", "created"]
    assert frame["cached_input_tokens"].tolist() == [100_000] * 3
    # 0.1 million tokens for a sixth of an hour at 4.50, and created at 1.25.
    assert frame["estimated_cache_storage_cost"].tolist() == [0.075, 0, 0.075]
    assert frame["estimated_cache_creation_cost"].tolist() == [0.125, 0, 0.125]


def test_a_model_without_resources_drops_an_explicit_policy(tmp_path):
    frame = cw.simulate(
        trace(tmp_path, [prompt(0, segment("s", 9000, "system"))]), "explicit:10m"
    ).frame
    assert frame["adjustments"][0].startswith("Dropped(prompt_cache)")
    assert frame["total_cost"][0] == 0.027


def test_a_long_ttl_after_a_short_one_is_refused(tmp_path):
    given = trace(tmp_path, [prompt(0, segment("s", 2000, "system"), segment("a", 50))])
    for policy in ("system:5m,conversation:1h", "block1:5m,block2:1h"):
        with pytest.raises(cw.InputError, match=r"long TTL (after|cannot follow)"):
            cw.simulate(given, policy)


@pytest.mark.parametrize(
    ("policy", "millionths"),
    [("5m", 11_250), ("1h", 18_000), ("system:1h,conversation:5m", 15_750)],
)
def test_long_writes_are_priced_where_the_api_does_not_split_them(tmp_path, policy, millionths):
    line = prompt(0, segment("s", 2000, "system"), segment("a", 1000), api="openrouter")
    given = trace(tmp_path, [line | {"model": "anthropic/claude-sonnet-4.5"}])
    totals = cw.simulate(given, policy).totals()
    assert totals["total_cost"] == totals["total_cost_max"] == Decimal(millionths) / 10**6

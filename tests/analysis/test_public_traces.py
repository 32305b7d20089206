"""Real logs. The bounds here guard against regressions; docs/accuracy.md has the figures."""

import numpy as np
import pytest

import cacheworth as cw


@pytest.fixture(scope="module")
def claude_code(shared):
    return cw.read(shared / "traces/usage/claude-code")


def test_as_recorded_reproduces_each_files_bill(claude_code):
    billed, replayed = (
        ledger.frame["total_cost"].groupby(claude_code.frame["source_file"]).sum(min_count=1)
        for ledger in (cw.ledger(claude_code), cw.simulate(claude_code, "as-recorded"))
    )
    assert cw.ledger(claude_code).totals()["total_cost"] is not None
    assert (replayed / billed - 1).abs().max() < 0.005


def test_blind_replay_of_claude_code(claude_code):
    scores = cw.validate(claude_code).overall
    assert abs(scores["error"]) < 0.03
    assert scores["reads_within_2_percent"] > 0.955
    assert scores["files_within_range"] > 0.9


def test_codex_rewritten_as_if_caching_had_been_off(shared):
    given = cw.read(shared / "traces/usage/codex")
    off = given.assign(cached_input_tokens=np.zeros(len(given), int))
    billed, predicted = (
        totals["total_cost"] - totals["estimated_output_cost"]
        for totals in (cw.ledger(given).totals(), cw.simulate(off, "default").totals())
    )
    assert abs(predicted / billed - 1) < 0.1


def test_an_ideal_cache_on_mooncake(shared):
    path = shared / "traces/prefix-hash/mooncake"
    totals = cw.simulate(path, "ideal", model="claude-sonnet-4-5").totals()
    assert round(100 * totals["cached_input_tokens"] / totals["input_tokens"], 1) == 37.4


@pytest.mark.parametrize("provider", ["anthropic", "openai", "gemini", "bedrock"])
def test_recordings_get_a_verdict_between_the_bounds(shared, provider):
    result = cw.compare(shared / "traces/recorded" / provider)
    assert result.ideal.total_cost <= result.scenarios[0].total_cost <= result.cost_without_caching
    assert result.left_out_share < 0.2


def test_the_openrouter_export_should_cache_its_opus_rows(shared):
    result = cw.compare(shared / "traces/usage/openrouter-activity")
    first = result.advice[0]
    assert (first.action, first.policy in ("5m", "1h")) == ("change", True)
    assert "opus" in first.group.title

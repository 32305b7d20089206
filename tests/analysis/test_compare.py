import json
from decimal import Decimal

import pandas as pd
import pytest

import cacheworth as cw
from tests.builders import SONNET, at, chat_counts, counts, prompt, segment, trace


def totals(result):
    return {row.policy: row.total_cost for row in result.scenarios}


def millionths(*terms):
    return sum(tokens * Decimal(rate) for tokens, rate in terms) / 10**6


def test_a_busy_conversation_should_be_cached(tmp_path):
    result = cw.compare(trace(tmp_path, [counts(60 * n, 10_000 + 1000 * n) for n in range(4)]))
    assert totals(result) == {
        "5m": millionths((13_000, "3.75"), (33_000, "0.3")),
        "1h": millionths((13_000, "6"), (33_000, "0.3")),
        "as-recorded": millionths((46_000, "3")),
        "none": millionths((46_000, "3")),
    }
    assert result.scenarios[0].saving == totals(result)["none"] - totals(result)["5m"]
    assert result.verdict.startswith("Turn on caching with the 5m TTL and save $0.079")
    assert result.recorded_cost == result.cost_without_caching == Decimal("0.138")


@pytest.mark.parametrize(
    ("times", "tokens", "why"),
    [
        ([0, 7200, 14400], 5000, "expire before reuse"),
        ([0, 10, 20], 500, "below the minimum of 1,024"),
        ([0, 0, 0], 5000, "start together"),
    ],
)
def test_the_verdict_says_why_caching_does_not_pay(tmp_path, times, tokens, why):
    result = cw.compare(trace(tmp_path, [prompt(s, segment("s", tokens)) for s in times]))
    assert result.verdict.startswith("Keep caching off")
    assert why in result.verdict


def test_caching_that_is_never_read_should_be_turned_off():
    result = cw.compare("sample:timestamp-bug")
    assert result.verdict.startswith("Turn caching off")
    assert result.scenarios[0].saving == millionths((24 * 3400, "0.75"))


def test_keep_what_you_have(tmp_path):
    lines = [counts(0, 0, 0, 9000), counts(60, 0, 9000, 500), counts(120, 0, 9500, 500)]
    result = cw.compare(trace(tmp_path, lines))
    assert result.verdict.startswith("Keep the 5m TTL")
    assert result.scenarios[0].saving == 0


def test_too_close_to_call_names_the_deciding_assumption(tmp_path):
    # Two writes at 3.75 cost 7.5; one at 6 and a read 6.3, or 7.44 if a fifth had changed.
    # The 30,000 new tokens cost 0.675 more at the long TTL, and the later reads cost the same.
    lines = [counts(0, 0, 0, 100_000), counts(900, 0, 0, 130_000)]
    lines += [counts(900 + 10 * n, 0, 130_000) for n in (1, 2)]
    given = trace(tmp_path, lines)
    result = cw.compare(given)
    best = result.scenarios[0]
    assert (best.policy, best.saving_low < 0 < best.saving) == ("1h", True)
    assert "too close to call" in result.verdict
    assert "prefix intact across an expiry" in result.verdict
    assert cw.compare(given, intact_across_expiry=1).verdict.startswith("Switch to the 1h TTL")


def test_unrelated_prompts_are_not_confidently_chained(tmp_path):
    sizes = [9000, 9500, 9100, 9900, 9200, 9300, 9050, 9800] * 10
    lines = [counts(20 * n, size, conversation=None) for n, size in enumerate(sizes)]
    assert "too close to call" in cw.compare(trace(tmp_path, lines)).verdict


def test_main_agent_and_subagents_are_answered_apart():
    result = cw.compare("sample:claude-code")
    assert [each.group.agent for each in result.advice] == ["main", "subagent"]
    assert '"promptCacheTtl": "1h"' in result.verdict
    assert any("list prices" in str(assumption) for assumption in result.assumptions)


@pytest.mark.parametrize(("tokens", "opens"), [(1000, False), (50_000, True)])
def test_unpriced_rounds_are_left_out_and_counted(tmp_path, tokens, opens):
    lines = [counts(0, 10_000), counts(60, 10_000), chat_counts(0, tokens, 0, model="acme-1")]
    result = cw.compare(trace(tmp_path, lines))
    assert result.left_out_share == tokens / (tokens + 20_000)
    assert totals(result)["none"] == Decimal("0.06")
    assert "acme-1" in result.verdict
    assert result.verdict.startswith("71% of the tokens") == opens


def test_nothing_priced_is_an_error(tmp_path):
    with pytest.raises(cw.InputError, match="acme-1"):
        cw.compare(trace(tmp_path, [chat_counts(0, 5000, 0, model="acme-1")]))


@pytest.mark.parametrize(
    "sample", ["claude-code", "support-chat", "rag", "timestamp-bug", "gemini-docs"]
)
def test_scenarios_equal_simulate_and_ideal_bounds_them(sample):
    given = cw.read(f"sample:{sample}")
    result = cw.compare(given)
    costs = [row.total_cost for row in result.scenarios]
    assert costs == sorted(costs)
    assert result.ideal.total_cost <= costs[0]
    for row in result.scenarios:
        assert cw.simulate(given, row.policy).totals()["total_cost"] == row.total_cost
        assert row.saving_low <= row.saving <= row.saving_high


def test_ideal_is_ranked_but_never_recommended():
    result = cw.compare("sample:rag", ["ideal", "1h"])
    assert list(totals(result)) == ["ideal", "1h"]
    assert result.advice[0].policy == "1h"


def test_several_models_each_under_their_own_mechanics(tmp_path):
    given = trace(tmp_path, [counts(60 * n, 10_000 + 1000 * n) for n in range(4)])
    result = cw.compare(given, model=[SONNET, "gpt-4o", "claude-opus-5"], token_ratio=None)
    cost = {(row.model, row.policy): row.total_cost for row in result.scenarios}
    assert cost["gpt-4o", "none"] == millionths((46_000, "2.5"))
    assert cost["claude-opus-5", "none"] == millionths((59_800, "5"))  # 30% more tokens.
    assert ("gpt-4o", "1h") not in cost
    assert {"token ratio", "output"} <= {assumption.name for assumption in result.assumptions}
    assert all(model in result.verdict for model in ("gpt-4o", "claude-opus-5"))


def test_a_monthly_projection_states_its_span(tmp_path):
    result = cw.compare(
        trace(
            tmp_path, [counts(86400 * n, 1_000_000) | {"model": "claude-opus-5"} for n in range(3)]
        )
    )
    assert result.summary()["projection"] == {"span_days": 3, "monthly_cost": "150"}


def test_rounds_without_output_are_compared_on_input(tmp_path):
    line = {"model": SONNET, "timestamp": at(0), "segments": [segment("s", 2000)]}
    given = trace(tmp_path, [line])
    assert cw.simulate(given, "none").totals()["total_cost"] is None
    assert totals(cw.compare(given))["none"] == Decimal("0.006")


def test_a_change_of_thinking_makes_the_output_cost_unknown(tmp_path):
    given, options = trace(tmp_path, [counts(0, 10_000), counts(9, 10_000)]), {"thinking": 8000}
    assert cw.simulate(given, "5m", options=options).totals()["estimated_output_cost"] is None
    with_figure = cw.simulate(given, "5m", options=options, output_tokens=1000)
    assert with_figure.totals()["estimated_output_cost"] == Decimal("0.03")
    best = cw.compare(given, options=options).scenarios[0]
    assert (best.total_cost, best.saving) == (None, millionths((10_000, "1.95")))


def test_adjustments_are_summarised(tmp_path):
    result = cw.compare(trace(tmp_path, [counts(0, 5000), counts(9, 6000)]), "30m")
    ((text, rounds),) = result.summary()["scenarios"][0]["adjustments"].items()
    assert (text.startswith("Adjusted(prompt_cache)"), rounds) == (True, 2)


def test_summary_and_frame_types():
    result = cw.compare("sample:support-chat")
    summary = json.loads(json.dumps(result.summary(), allow_nan=False))
    assert Decimal(summary["scenarios"][0]["total_cost"]) == result.scenarios[0].total_cost
    assert result.frame["total_cost"].dtype == pd.Float64Dtype()


def test_counts_beside_segments_stay_as_recorded_under_a_scoped_policy(tmp_path):
    lines = [prompt(10 * n, segment("s", 5000, "system"), segment(n, 100)) for n in range(3)]
    lines.append(counts(0, 1000) | {"model": "claude-opus-5"})
    result = cw.compare(trace(tmp_path, lines))
    assert totals(result)["system+tools:5m"] == millionths((5000, "4.35"), (300, "3"), (1000, "5"))
    assert "--shared-prefix-tokens" in result.ledger("system+tools:5m").frame["adjustments"][3]


@pytest.mark.parametrize("policy", ["none", "ideal", "explicit:10m"])
def test_caching_is_not_blamed_when_it_was_not_tried(tmp_path, policy):
    busy = trace(tmp_path, [counts(60 * n, 10_000 + 1000 * n) for n in range(4)])
    verdict = cw.compare(busy, policy).verdict
    assert verdict == "Keep things as they are: no policy that was tried saves anything here."


def test_the_verdict_names_the_ttl_that_is_sent(tmp_path):
    busy = trace(tmp_path, [counts(60 * n, 10_000 + 1000 * n) for n in range(4)])
    result = cw.compare(busy, "30m")
    assert totals(result) == {"30m": millionths((13_000, "6"), (33_000, "0.3"))}
    assert result.verdict.startswith("Turn on caching with the 1h TTL")


def test_a_ttl_is_not_its_own_rival(tmp_path):
    # The log leaves its last 400 tokens unmarked; marking them, never to be read, costs more.
    lines = [counts(0, 400, 0, 9000), counts(60, 400, 9000, 0, conversation="d")]
    assert "the 5m TTL would add" not in cw.compare(trace(tmp_path, lines)).verdict


def test_undated_rounds_are_no_reason_to_shorten_the_ttl(tmp_path):
    split = [(0, 9000), (9000, 500), (9500, 500)]
    lines = [counts(0, 0, read, written, long=True) for read, written in split]
    undated = trace(tmp_path, [line | {"timestamp": None} for line in lines])
    assert totals(cw.compare(undated))["1h"] == millionths((10_000, "6"), (18_500, "0.3"))
    for result in (cw.compare(undated), cw.compare(undated, ["5m", "1h"])):
        assert result.verdict.startswith("Keep the 1h TTL")
        assert "no verdict on the TTL" in result.verdict
    assert cw.optimize(undated).policy == "1h"


def test_counts_cannot_rule_out_a_shared_system_prompt(tmp_path):
    one_shots = trace(tmp_path, [counts(60 * n, 100_000, conversation=f"c{n}") for n in range(5)])
    # Five prompts at 3 cost 1.50; one write at 3.75 and four reads at 0.30 cost 0.495.
    for result in (cw.compare(one_shots), cw.optimize(one_shots)):
        assert result.verdict.startswith("The answer depends on whether the calls share")
        assert "--shared-prefix-tokens" in result.verdict
    for result in (cw.explain(one_shots), cw.sweep(one_shots, "write_premium", [1.25, 2])):
        assert result.verdict.endswith("give its size with --shared-prefix-tokens.")
    assert cw.compare(one_shots).advice[0].saving_if_shared == pytest.approx(1.5 - 0.495)
    assert cw.compare(one_shots, shared_prefix_tokens=0).verdict.startswith("Keep caching off")


@pytest.mark.parametrize(
    "lines",
    [
        [counts(7200 * n, 10_000, conversation=f"c{n}") for n in range(5)],
        [counts(60 * n, 500, conversation=f"c{n}") for n in range(5)],
        [counts(60 * n, 0, 0, 10_000 + n) for n in range(5)],
    ],
    ids=["sparse", "short", "rewritten"],
)
def test_sharing_is_not_raised_where_it_would_not_help(tmp_path, lines):
    verdict = cw.compare(trace(tmp_path, lines)).verdict
    assert verdict.startswith(("Keep caching off", "Turn caching off"))


def test_a_cache_that_never_hit_is_not_said_to_save(tmp_path):
    lines = [chat_counts(30 * n, 5000 + 500 * n, 0) for n in range(20)]
    result = cw.compare(trace(tmp_path, lines))
    assert result.recorded_cost == result.cost_without_caching == millionths((195_000, "2.5"))
    assert "the log shows no cache read" in result.verdict
    assert "which saves" not in result.verdict


def test_a_replay_far_from_the_bill_is_flagged_when_the_bill_needs_an_assumption(tmp_path):
    # The log gives no output, so it has no recorded cost. Its input is 195,000 tokens at 2.50.
    frame = pd.DataFrame({"timestamp": [at(30 * n) for n in range(20)], "model": "gpt-4o"})
    frame = frame.assign(input_tokens=range(5000, 15_000, 500), cached_input_tokens=0)
    result = cw.compare(frame)
    assert result.recorded_cost is None
    assert result.verdict.endswith("the recorded counts cost $0.49.")


def test_a_policy_without_a_price_is_not_taken_to_have_lost(tmp_path):
    prices = tmp_path / "prices.toml"
    rates = 'input = "1"\ncached_input = "0.1"\noutput = "2"\n'
    prices.write_text(f'currency = "USD"\n[[models."{SONNET}".prices]]\n{rates}')
    busy = trace(tmp_path, [counts(60 * n, 10_000 + 1000 * n) for n in range(4)])
    compared = cw.compare(busy, prices=prices)
    assert (totals(compared)["5m"], totals(compared)["none"]) == (None, Decimal("0.046"))
    swept = cw.sweep(busy, "intact", [0.9, 1], prices=prices)
    for result in (compared, cw.optimize(busy, prices=prices), swept):
        assert result.verdict.startswith("There is no price for 5m and 1h, which might cost less")
        assert "no cache_write rate" in result.verdict
        assert "too close" not in result.verdict


def test_a_few_long_marks_do_not_hide_the_short_ttl_on_undated_rounds(tmp_path):
    lines = [counts(0, 0, 0, 9000, long=n == 0, conversation=f"c{n}") for n in range(3)]
    undated = trace(tmp_path, [line | {"timestamp": None} for line in lines])
    assert totals(cw.compare(undated))["5m"] == millionths((27_000, "3.75"))


def test_storage_that_is_left_out_opens_the_verdict():
    frame = pd.DataFrame({"timestamp": [at(20 * n) for n in range(8)], "model": "gemini-2.5-flash"})
    frame = frame.assign(input_tokens=10_100, cached_input_tokens=10_000, output_tokens=0)
    frame["cache_created_tokens"] = [10_000] + [0] * 7
    frame["cache_status"] = ["created"] + ["reused"] * 7
    assert cw.compare(frame).verdict.startswith("Some cache resources cannot be priced")
    assert "cannot be priced" not in cw.compare(frame.assign(cache_ttl=300)).verdict


def test_a_long_system_prompt_ahead_of_short_writes_is_not_called_the_short_ttl(tmp_path):
    lines = [counts(10 * n, 0, 10_000 + 200 * n, 200) for n in range(1, 300)]
    first = counts(0, 0, 0, 10_200)
    first["usage"]["cache_creation"] = {
        "ephemeral_1h_input_tokens": 10_000,
        "ephemeral_5m_input_tokens": 200,
    }
    assert cw.compare(trace(tmp_path, [first, *lines])).advice[0].today == "as-recorded"

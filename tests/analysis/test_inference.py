"""Replay of logs that hold only counts."""

import pytest

import cacheworth as cw
from tests.builders import cache_counts, chat_counts, counts, reads, trace


def replayed(folder, lines, policy, **settings):
    return reads(cw.simulate(trace(folder, lines), policy, **settings))


def test_caching_off_is_no_evidence_of_a_break(tmp_path):
    lines = [counts(0, 5000), counts(60, 6000), counts(600, 7000)]
    assert replayed(tmp_path, lines, "5m") == [0, 5000, 0]
    assert replayed(tmp_path, lines, "1h") == [0, 5000, 6000]
    assert replayed(tmp_path, lines, "as-recorded") == [0, 0, 0]


def test_a_prompt_that_shrank_or_was_compacted_starts_afresh(tmp_path):
    lines = [counts(0, 5000), counts(9, 3000), counts(19, 4000), counts(29, 8000, compacted=True)]
    assert replayed(tmp_path, lines, "5m") == [0, 0, 3000, 0]
    assert replayed(tmp_path, lines, "5m", shared_prefix_tokens=2000) == [0, 2000, 3000, 2000]


def test_conversations_share_only_the_prefix_that_is_given(tmp_path):
    lines = [counts(10 * n, 5000 + n, conversation=f"c{n}") for n in range(2)]
    assert replayed(tmp_path, lines, "5m") == [0, 0]
    ledger = cw.simulate(trace(tmp_path, lines), "system:5m", shared_prefix_tokens=4000)
    assert cache_counts(ledger) == [(0, 4000, 0), (4000, 0, 0)]


@pytest.mark.parametrize("policy", ["system+tools:5m", "system:1h,conversation:5m"])
def test_a_scoped_policy_names_what_counts_lack(tmp_path, policy):
    with pytest.raises(cw.InputError, match="--shared-prefix-tokens"):
        replayed(tmp_path, [counts(0, 5000)], policy)


def test_rounds_without_conversations_are_chained_as_a_named_assumption(tmp_path):
    lines = [counts(10 * n, 5000 + n, conversation=None, app=app) for n, app in enumerate("aba")]
    ledger = cw.simulate(trace(tmp_path, lines), "5m")
    assert reads(ledger) == [0, 0, 5000]
    assert "conversations" in [assumption.name for assumption in ledger.assumptions]


def test_equal_prompts_sent_together_are_a_cold_fan_out(tmp_path):
    assert replayed(tmp_path, [counts(0, 5000, conversation=None)] * 3, "5m") == [0, 0, 0]


def test_no_ttl_mends_a_rewrite_inside_the_ttl(tmp_path):
    lines = [counts(0, 0, 0, 9000), counts(60, 0, 2000, 8000), counts(120, 0, 10000, 500)]
    for policy in ("as-recorded", "1h", "ideal"):
        assert replayed(tmp_path, lines, policy) == [0, 2000, 10000]


def test_a_warm_start_is_free_under_every_caching_policy(tmp_path):
    lines = [counts(0, 0, 4000, 1000, long=True)]
    assert [replayed(tmp_path, lines, p)[0] for p in ("5m", "1h", "none")] == [4000, 4000, 0]
    assert replayed(tmp_path, lines, "5m", outside_survival=0) == [0]
    assert replayed(tmp_path, lines, "1h", outside_survival=0) == [4000]


def test_what_an_unlogged_call_added_expires_with_the_conversation(tmp_path):
    lines = [counts(0, 0, 0, 5000, long=True), counts(900, 0, 5600, 400, long=True)]
    assert replayed(tmp_path, lines, "as-recorded") == [0, 5600]
    assert replayed(tmp_path, lines, "5m") == [0, 0]


def test_intact_across_a_recorded_expiry_is_an_assumption(tmp_path):
    lines = [counts(0, 0, 0, 10000), counts(900, 0, 0, 11000)]
    assert replayed(tmp_path, lines, "as-recorded") == [0, 0]
    assert replayed(tmp_path, lines, "1h") == [0, 10000]
    assert replayed(tmp_path, lines, "1h", intact_across_expiry=0.9) == [0, 9000]


def test_a_recorded_system_mark_stays_where_it_was(tmp_path):
    lines = [counts(0, 500, 0, 4000), counts(60, 1500, 4000), counts(900, 2500, 0, 4000)]
    given = trace(tmp_path, lines)
    assert cache_counts(cw.simulate(given, "as-recorded")) == [
        (0, 4000, 0),
        (4000, 0, 0),
        (0, 4000, 0),
    ]
    assert cache_counts(cw.simulate(given, "as-recorded:1h")) == [
        (0, 4000, 4000),
        *[(4000, 0, 0)] * 2,
    ]
    assert reads(cw.simulate(given, "5m")) == [0, 4500, 0]


def test_a_branch_continues_the_round_that_the_log_names(tmp_path):
    lines = [counts(0, 5000, request_id="a"), counts(9, 9000, request_id="b")]
    lines.append(counts(19, 6000, request_id="c", previous_id="a"))
    assert replayed(tmp_path, lines, "5m") == [0, 5000, 5000]


def test_undated_rounds_follow_one_another(tmp_path):
    lines = [counts(0, 5000 + 100 * n) | {"timestamp": None} for n in range(3)]
    assert replayed(tmp_path, lines, "5m") == [0, 5000, 5100]
    result = cw.compare(trace(tmp_path, lines))
    assert "1h" not in result.frame["policy"].tolist()
    assert "timestamps" in result.notes[0]


def growing(hit, rounds=400):
    """Each prompt is 128 tokens longer than the last, which it reads if `hit` says so."""
    return [chat_counts(10 * n, 128 * (n + 101), 128 * (n + 100) * hit(n)) for n in range(rounds)]


def test_a_best_effort_cache_is_not_guaranteed_unless_asked(tmp_path):
    given = trace(tmp_path, growing(lambda n: False))
    best = sum(reads(cw.simulate(given, "default", hit_rates="documented")))
    assert best == sum(128 * (n + 100) for n in range(1, 400))
    assert 0.5 < sum(reads(cw.simulate(given, "default"))) / best < 0.95


def test_hit_rates_are_fitted_to_a_traces_own_counters(tmp_path):
    given = trace(tmp_path, growing(lambda n: n % 4 == 1))
    recorded = cw.ledger(given).totals()["cached_input_tokens"]
    expected = reads(cw.simulate(given, "as-recorded"))
    assert sum(expected) == pytest.approx(recorded, rel=0.1)
    assert all(read % 128 == 0 and read > 0 for read in expected[1:])


def test_draws_are_whole_outcomes_keyed_by_the_seed(tmp_path):
    given = trace(tmp_path, growing(lambda n: False))
    first, again, other = (
        reads(cw.simulate(given, "default", draw=True, seed=s)) for s in (1, 1, 2)
    )
    assert first == again != other
    assert {read / (128 * (n + 100)) for n, read in enumerate(first)} == {0, 1}
    assert sum(first) == pytest.approx(sum(reads(cw.simulate(given, "default"))), rel=0.06)

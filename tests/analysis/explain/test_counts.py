"""Changed prefixes in logs that hold only counts."""

from dataclasses import replace

import pytest

import cacheworth as cw
from tests.analysis.explain.figures import PLAIN, WRITE, cost, missed, paid, rewritten
from tests.builders import counts, trace


def third_call_reads(tmp_path, read, size=9000, **columns):
    lines = [counts(0, 0, 0, 5000), counts(10, 0, 5000, 4000), counts(20, 0, read, size - read)]
    return trace(tmp_path, lines).assign(**columns)


@pytest.mark.parametrize(
    ("read", "columns", "cause"),
    [
        (0, {}, "tools or system changed"),
        (2000, {}, "prefix changed"),
        (5000, {}, "history changed"),
        (0, {"client_version": ["1", "1", "2"]}, "client changed"),
        (2000, {"new_blocks": [1, 2, 20]}, "outside the lookback"),
        (2000, {"new_blocks": [1, 2, 19]}, "prefix changed"),
        (2000, {"compacted": [False, False, True]}, "compaction"),
    ],
)
def test_a_break_inside_the_ttl(tmp_path, read, columns, cause):
    log = third_call_reads(tmp_path, read, **columns)
    result = cw.explain(log)
    assert paid(result) == {cause: rewritten(9000 - read)}
    assert missed(result, cause)[["row", "against_row"]].values.tolist() == [[2, 1]]
    assert result.ideal_policy_cost == cw.simulate(log, "ideal").totals()["total_cost"]
    assert result.ideal_cost < result.ideal_policy_cost


@pytest.mark.parametrize(
    ("shared", "cause"), [(2000, "history changed"), (3000, "tools or system changed")]
)
def test_a_given_shared_prefix_tells_the_level(tmp_path, shared, cause):
    result = cw.explain(third_call_reads(tmp_path, 2000), shared_prefix_tokens=shared)
    assert result.causes[0].cause == cause


def test_a_prompt_cut_short_was_compacted(tmp_path):
    result = cw.explain(third_call_reads(tmp_path, 2000, size=3000))
    assert paid(result) == {
        "compaction": rewritten(1000),
        "unread write": cost(4000, WRITE - PLAIN),
    }


def test_a_change_of_model(tmp_path):
    log = third_call_reads(tmp_path, 0, model=["claude-sonnet-4-5"] * 2 + ["claude-sonnet-4-6"])
    assert paid(cw.explain(log)) == {"model changed": rewritten(9000)}


def test_unrelated_questions_after_one_system_prompt_are_no_change(tmp_path):
    sizes = [300, 100, 400, 100, 500, 200, 600, 300]
    lines = [counts(0, 0, 0, 4200, conversation=None)]
    lines += [counts(10 + 10 * n, 0, 4000, size, conversation=None) for n, size in enumerate(sizes)]
    result = cw.explain(trace(tmp_path, lines))
    assert paid(result) == {"unread write": cost(200 + sum(sizes), WRITE - PLAIN)}


def test_our_causes_beside_the_providers(shared):
    log = cw.read(shared / "traces/usage/claude-code")
    result = cw.explain(replace(log, frame=log.frame.drop(columns="miss_reason")))
    assert result.summary() == cw.explain(log).summary()
    assert result.total_cost == cw.ledger(log).totals()["total_cost"]
    assert "unknown" not in paid(result)
    dearest = result.misses.sort_values("cost").groupby("row")["cause"].last().astype(str)
    ours = dearest.groupby(log.frame["miss_reason"], observed=True).agg(list)
    assert all(
        cause.endswith("changed") for cause in ours["tools_changed"] + ours["system_changed"]
    )
    assert ours["previous_message_not_found"].count("expired") >= 14

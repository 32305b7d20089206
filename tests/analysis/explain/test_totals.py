"""The sum, what it leaves out, and the command."""

import json
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cacheworth as cw
from cacheworth.cli.app import main
from tests.analysis.explain.figures import paid, rewritten
from tests.builders import SONNET, at, counts, prompt, segment, trace

POLICIES = [
    "none",
    "5m",
    "1h",
    "system:1h,conversation:5m",
    "5m,ping:4m:20m",
    "5m,prewarm",
    "ideal",
]
ROUND = st.tuples(
    st.sampled_from([0, 5, 200, 400, 4000]),
    st.sampled_from([SONNET, SONNET, "gpt-4o", "gpt-5.6"]),
    st.lists(st.integers(0, 2), min_size=2, max_size=6),
    st.sampled_from(["a", "b", None]),
)


@settings(max_examples=40)
@given(st.lists(ROUND, min_size=1, max_size=8), st.sampled_from(POLICIES))
def test_causes_add_up_and_none_is_unknown(tmp_path_factory, rounds, policy):
    lines, now = [], 0
    for gap, model, (system, *turns), conversation in rounds:
        now += gap
        said = [segment(f"t{turn}", 333 + 401 * turn) for turn in turns]
        system = segment(f"s{system}", 700 + 650 * system, "system")
        lines.append(prompt(now, system, *said, model=model, conversation=conversation))
    log = trace(tmp_path_factory.mktemp("trace"), lines)
    euros = {"currency": "EUR", "exchange_rate": "0.913579"}  # So that costs need rounding.
    result = cw.explain(log, policy, **euros)
    assert "unknown" not in paid(result)
    assert result.total_cost == cw.simulate(log, policy, **euros).totals()["total_cost"]
    assert result.ideal_policy_cost == cw.simulate(log, "ideal", **euros).totals()["total_cost"]
    assert result.misses["cost"].sum() == pytest.approx(float(result.gap))
    if not any(each.cause.is_change for each in result.causes):
        assert result.ideal_cost == result.ideal_policy_cost


def test_rounds_without_a_price_are_counted_and_named(tmp_path):
    lines = [counts(0, 0, 0, 5000), counts(900, 0, 0, 5000), counts(5, 9, model="no-such-model")]
    result = cw.explain(trace(tmp_path, lines))
    assert paid(result) == {"expired": rewritten(5000)}
    assert result.left_out == {"the model is not in the price table": 1}
    assert "1 of 3 rounds" in result.verdict
    with pytest.raises(cw.InputError, match="not in the price table"):
        cw.explain(trace(tmp_path, lines[2:]))


def test_an_omitted_zero_is_a_miss(tmp_path):
    def gemini(seconds, **cached):
        usage = {"promptTokenCount": 9000, "candidatesTokenCount": 1, **cached}
        return {
            "api": "gemini",
            "model": "gemini-2.5-flash",
            "timestamp": at(seconds),
            "usage": usage,
        }

    lines = [gemini(0), gemini(10), gemini(20, cachedContentTokenCount=9000)]
    result = cw.explain(trace(tmp_path, lines))
    assert result.frame[["cause", "tokens"]].values.tolist()[0] == ["provider miss", 9000]
    assert "absent cached counts" in {note.name for note in result.assumptions}


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "gpt-5.6"},
        {"response_cache": True},
        {"compaction": {"at_tokens": 3400, "summary_tokens": 50}},
    ],
)
def test_a_what_if_is_explained_as_a_replay(settings):
    result = cw.explain("sample:timestamp-bug", **settings)
    replay = cw.simulate("sample:timestamp-bug", "as-recorded", **settings)
    assert (result.policy, result.total_cost) == ("as-recorded", replay.totals()["total_cost"])
    assert "system changed" in paid(result)


def test_a_policy_fix_saves_what_compare_says():
    fix = cw.explain("sample:claude-code").fixes[0]
    assert fix.saving == cw.compare("sample:claude-code", [fix.policy]).scenarios[0].saving > 0


def test_every_recorded_sequence_adds_up(shared):
    for folder in sorted((shared / "traces/recorded").glob("[a-z]*")):
        result = cw.explain(folder)
        assert paid(result).get("unknown", 0) <= result.gap / 20


def test_the_command(tmp_path, capsys):
    file = tmp_path / "misses.csv"
    with pytest.raises(SystemExit, match="0"):
        main(["explain", "sample:timestamp-bug", "--json", "-o", str(file)])
    summary = json.loads(capsys.readouterr().out)
    assert summary["causes"][0]["cause"] == "system changed"
    assert sum(Decimal(each["cost"]) for each in summary["causes"]) == Decimal(summary["gap"])
    assert pd.read_csv(file)["cost"].sum() == pytest.approx(float(summary["gap"]))


def test_a_change_of_policy_has_the_range_that_compare_gives_it():
    fix = next(fix for fix in cw.explain("sample:claude-code").fixes if fix.policy)
    [row] = cw.compare("sample:claude-code", fix.policy).scenarios
    assert fix.saving_low < fix.saving < fix.saving_high
    assert (fix.saving_low, fix.saving_high) == (row.saving_low, row.saving_high)

import json
import math

import pandas as pd
import pytest

import cacheworth as cw
from cacheworth.cli import main
from tests.builders import SONNET, counts, prompt, segment, trace

GEMINI = "gemini-3.8-flash"
"""Per million tokens: 1.50 input, 0.15 read, 1 an hour stored."""


def repeats(tmp_path, seconds, **more):
    system = segment("s", 10_000, "system")
    return trace(tmp_path, [prompt(s, system, segment(s, 100), **more) for s in seconds])


def total(*arguments, **settings):
    return float(cw.simulate(*arguments, **settings).summary()["totals"]["total_cost"])


@pytest.mark.parametrize("uses", [2, 5])
def test_a_write_premium_breaks_even_at_what_the_reads_save(tmp_path, uses):
    given = repeats(tmp_path, range(0, 60 * uses, 60))
    result = cw.sweep(given, "write_premium", [1, 3.3, 9], ["none", "system:5m"])
    assert result.break_even == pytest.approx(uses - 0.1 * (uses - 1))
    assert result.crossings[0][1:3] == ("system:5m", "none")


@pytest.mark.parametrize("billed", [True, False])
def test_storage_breaks_even_at_what_the_reads_save(tmp_path, billed):
    given = repeats(tmp_path, range(0, 1200, 120), model=GEMINI)
    policies = ["none", "explicit:30m"]
    result = cw.sweep(given, "storage_rate", "1..100", policies, creation_billed=billed)
    assert result.break_even == pytest.approx((10 * (1.5 - 0.15) - 1.5 * billed) / 0.5)


def test_the_rate_at_which_caching_pays_needs_no_trace():
    result = cw.sweep(None, "rate", ["1/h", "10/h"], ["none", "system:5m"], model=SONNET)
    hit_rate = (1.25 - 1) / (1.25 - 0.1)
    assert result.break_even == pytest.approx(-math.log(1 - hit_rate) * 12, rel=0.05)


def test_a_count_breaks_even_at_a_whole_number():
    keys = {"model": SONNET, "count": 20}
    result = cw.sweep(None, "prefix_tokens", "100,5k", ["none", "system:1h"], **keys)
    assert result.break_even == 1024
    assert "1,024" in result.verdict


def test_a_policy_that_leads_only_between_two_values_is_found():
    keys = {"model": SONNET, "arrivals": "regular", "count": 50}
    result = cw.sweep(None, "rate", "0.5/h,60/h", ["none", "system:5m", "system:1h"], **keys)
    assert [(each.below, each.above) for each in result.crossings] == [
        ("none", "system:1h"),
        ("system:1h", "system:5m"),
    ]
    assert [each.value for each in result.crossings] == pytest.approx([1, 12], rel=0.02)


def test_a_number_inside_a_policy(tmp_path):
    given = repeats(tmp_path, range(0, 7200, 420))
    result = cw.sweep(given, "interval", "1m,4m,6m", "system:5m,ping:{}:12m")
    rows = result.frame.query("policy != 'today'")
    assert rows["interval"].tolist() == [60, 240, 360]
    assert rows["total_cost"].tolist() == pytest.approx(
        [total(given, f"system:5m,ping:{interval}:12m") for interval in ("1m", "4m", "6m")]
    )
    assert result.best.values == (240,)


def test_a_hypothetical_ttl_mends_a_recorded_expiry(tmp_path):
    given = trace(tmp_path, [counts(0, 0, 0, 10_000), counts(420, 0, 0, 11_000)])
    result = cw.sweep(given, "ttl", "5m,10m", intact_across_expiry=1)
    savings = result.frame.query("policy == 'short'")["saving"].tolist()
    assert savings == pytest.approx([0, 10_000 * (3.75 - 0.3) / 1e6])
    assert result.break_even == pytest.approx(420, abs=1)


def test_a_scenario_key(tmp_path):
    given = trace(tmp_path, [counts(0, 10_000), counts(60, 10_000)])
    result = cw.sweep(given, "intact", [0, 1], ["none", "5m"])
    assert result.break_even == pytest.approx(2 * 0.25 / 1.15, abs=1e-3)


def test_when_to_compact_is_one_command(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["sweep", "sample:claude-code", "--vary", "compact_at", "--json"])
    summary = json.loads(capsys.readouterr().out)
    best = summary["best"]
    compacting = total("sample:claude-code", compaction={"at_tokens": best["compact_at"]})
    assert float(best["total_cost"]) == compacting
    assert float(best["saving"]) == pytest.approx(
        total("sample:claude-code", "as-recorded") - compacting
    )
    others = [float(p["total_cost"]) for p in summary["points"] if p["policy"] != "today"]
    assert compacting == min(others) < max(others)


def test_two_parameters_give_a_map(tmp_path):
    axes = {"write_premium": [1, 9], "read_multiple": [0, 0.5]}
    result = cw.sweep(repeats(tmp_path, [0, 60, 120]), axes, policies=["none", "system:5m"])
    assert len(result.frame) == 8
    assert list(result.frame.columns[:3]) == ["write_premium", "read_multiple", "policy"]
    assert result.frame["total_cost"].dtype == pd.Float64Dtype()
    assert [(each.at, round(each.value, 6)) for each in result.crossings] == [(0, 3), (0.5, 2)]
    assert result.break_even is None


def test_a_blank_in_a_policy_goes_to_the_parameter_that_is_nothing_else(tmp_path):
    given = repeats(tmp_path, range(0, 1200, 120), model=GEMINI)
    result = cw.sweep(given, {"storage_rate": [1, 3], "ttl": "30m,1h"}, policy="explicit:{}")
    costs = result.frame.query("policy != 'today'")["total_cost"]
    stored = [10_000 * rate * hours / 1e6 for rate in (1, 3) for hours in (0.5, 1)]
    assert (costs - costs.iloc[0] + stored[0]).tolist() == pytest.approx(stored)


def test_compaction_of_planned_traffic_is_weighed_under_caching():
    keys = {"kind": "agent", "model": SONNET, "count": 2, "subagents": 0}
    result = cw.sweep(None, "compact_at", "30k,200k", **keys)
    assert result.best.read_share > 0.5
    assert "with compaction and" in result.verdict


def test_no_break_even_is_none(tmp_path):
    result = cw.sweep(repeats(tmp_path, [0, 60]), "write_premium", [1, 1.5], ["none", "5m"])
    assert result.break_even is None
    assert "no break-even" in result.verdict


@pytest.mark.parametrize(
    ("parameter", "values", "cause"),
    [
        ("write_premum", [1, 2], "did you mean write_premium"),
        ("rate", "1/h,2/h", "without a trace"),
        ("write_premium", [1], "2 to 200"),
        ("write_premium", [-1, 2], "between 0"),
        ("write_premium", ["x", 2], "not a number"),
        ("compact_at", "50,000,100,000", "50k"),
        ("intact", [0, 2], "intact"),
        ("intact", None, "give values"),
        ("ttl", "0s,5m", "at least 1s"),
        (["intact", "seed", "ttl"], None, "one or two"),
    ],
)
def test_bad_input_is_named(tmp_path, parameter, values, cause):
    with pytest.raises(cw.InputError, match=cause):
        cw.sweep(repeats(tmp_path, [0, 60]), parameter, values)

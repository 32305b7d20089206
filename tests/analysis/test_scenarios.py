"""Scenario files, cache resources and the response cache, end to end."""

from decimal import Decimal

import pytest

import cacheworth as cw
from tests.builders import SONNET, at, prompt, reads, segment, trace

GEMINI = "gemini-2.5-pro"


def gemini_calls(folder):
    system = segment("s", 100_000, "system")
    return trace(
        folder,
        [prompt(60 * n, system, segment(n, 10), model=GEMINI, provider="vertex") for n in range(3)],
    )


def with_fault(folder, kind, **settings):
    cache = {"enabled": True, "faults": [{"kind": kind, "rounds": [1]}], **settings}
    return cw.simulate(gemini_calls(folder), context_cache=cache).frame


def test_a_lost_creation_leaves_tokens_and_storage_null(tmp_path):
    frame = with_fault(tmp_path, "creation_lost")
    assert frame["cache_status"][0] == "fallback"
    assert frame.loc[0, ["cache_created_tokens", "estimated_cache_storage_cost"]].isna().all()
    assert frame["estimated_cost"].notna().all()


def test_storage_is_booked_on_an_attempt_that_fails(tmp_path):
    frame = with_fault(tmp_path, "cached_generation_rejected")
    assert frame["kind"].tolist()[:2] == ["failed", "call"]
    assert frame.loc[0, ["estimated_cost", "estimated_cache_storage_cost"]].tolist() == [0, 0.0375]
    assert frame["cached_input_tokens"][1] == 0


def test_strict_mode_keeps_the_creation_status(tmp_path):
    frame = with_fault(tmp_path, "creation_rejected", cache_required=True)
    assert frame.loc[0, ["error_code", "http_status"]].tolist() == ["LLM_CACHE_REQUIRED", 400]


def test_the_bundled_scenario_shows_which_phases_qualify():
    frame = cw.simulate(scenario="sample:context-cache").frame
    statuses = frame.groupby("prefix_chars")["cache_status"].unique().map(set)
    assert statuses[3730] == statuses[4340] == {"below_minimum"}
    assert statuses[18703] == {"created", "reused"}


def body_line(seconds, text, **fields):
    body = {"model": SONNET, "max_tokens": 2000, "messages": [{"role": "user", "content": text}]}
    usage = {"input_tokens": 100, "output_tokens": 10}
    return {"api": "anthropic", "timestamp": at(seconds), "request": body | fields, "usage": usage}


def test_the_response_cache_keys_on_thinking_and_not_on_prompt_caching(tmp_path):
    lines = [
        body_line(0, "a"),
        body_line(10, "a", cache_control={"type": "ephemeral"}),
        body_line(20, "a", thinking={"type": "enabled", "budget_tokens": 1024}),
        body_line(30, "a", temperature=0.5),
        body_line(40, "b"),
        body_line(900, "a"),
    ]
    given = trace(tmp_path, lines)
    spared = [False, True, False, False, False]
    assert (cw.simulate(given, response_cache=True).frame["total_cost"] == 0).tolist() == [
        *spared,
        True,
    ]
    briefly = cw.simulate(given, response_cache={"ttl": "5m"})
    assert briefly.frame["response_cached"].tolist() == [*spared, False]


def test_a_change_of_thinking_loses_the_messages_and_keeps_the_system(tmp_path):
    mark = {"cache_control": {"type": "ephemeral"}}
    system = [{"type": "text", "text": "rule " * 2000} | mark]
    thinking = {"thinking": {"type": "enabled", "budget_tokens": 1024}}
    question = [{"type": "text", "text": "word " * 2000} | mark]
    lines = [
        {
            k: v
            for k, v in body_line(10 * n, question, system=system, **more).items()
            if k != "usage"
        }
        for n, more in enumerate([{}, {}, thinking])
    ]
    ledger = cw.simulate(trace(tmp_path, lines), "as-recorded", count_tokens=lambda t: t.count(" "))
    first, same, changed = reads(ledger)
    assert (first, same, changed) == (0, pytest.approx(4000, abs=30), pytest.approx(2000, abs=30))


def test_a_users_model_gets_the_rules_that_its_rates_imply(tmp_path):
    prices = tmp_path / "prices.toml"
    prices.write_text(
        "[[models.mine.prices]]\ninput = 2\ncached_input = 0.5\ncache_write = 3\noutput = 0\n"
    )
    (tmp_path / "plan.toml").write_text('prices = "prices.toml"\npolicy = "5m"\n')
    given = trace(tmp_path, [prompt(10 * n, segment("s", 2000), model="mine") for n in range(2)])
    ledger = cw.simulate(given, scenario=tmp_path / "plan.toml")
    assert ledger.totals()["total_cost"] == Decimal("0.007")
    assert "cache rules" in [assumption.name for assumption in ledger.assumptions]


def test_the_configuration_hash_omits_defaults():
    class Later(cw.Scenario):
        new_key: int = 7

    plain = cw.Scenario.load(policy="5m").config_hash
    assert cw.Scenario.load(policy="5m", seed=0, hit_rates="observed").config_hash == plain
    assert Later.load(policy="5m").config_hash == plain
    assert cw.Scenario.load(policy="5m", seed=1).config_hash != plain
    assert cw.simulate("sample:rag", "300s").config_hash == plain


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('polcy = "5m"', "polcy: unknown key"),
        ('policy = "soon"', "bad policy 'soon'"),
        ("policy = 5m", "line 1"),
        ("format = 2", "format"),
        ('[options]\nreasoning = "none"', "thinking"),
    ],
)
def test_a_bad_scenario_file_names_its_fault(tmp_path, text, cause):
    (path := tmp_path / "plan.toml").write_text(text)
    with pytest.raises(cw.InputError, match=f"plan.toml.*{cause}"):
        cw.simulate("sample:rag", scenario=path)


def test_a_files_model_does_not_replace_a_workloads_own(tmp_path):
    (path := tmp_path / "plan.toml").write_text(
        f'model = "{SONNET}"\n[[workloads]]\nkind = "steady"\ncount = 1\n'
        '[[workloads]]\nkind = "steady"\ncount = 1\nstart = 5\nmodel = "gpt-4o"\n'
    )
    assert cw.simulate(None, "none", scenario=path).frame["model"].tolist() == [SONNET, "gpt-4o"]
    moved = cw.simulate(None, "none", scenario=path, model="gpt-5")
    assert moved.frame["model"].tolist() == ["gpt-5"] * 2


def test_a_trace_of_failed_calls_replays_to_nothing(tmp_path):
    failed = body_line(0, "a") | {"status": 429, "usage": None}
    assert cw.simulate(trace(tmp_path, [failed]), "5m").totals()["total_cost"] == 0
    assert "Nothing here is billed" in cw.compare(trace(tmp_path, [failed])).verdict

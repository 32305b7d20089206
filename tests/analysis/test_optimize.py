import json
import random
from decimal import Decimal
from itertools import product

import pytest

import cacheworth as cw
from cacheworth.analysis.replay import Caches, Simulation, Subject
from cacheworth.cli import main
from cacheworth.model.trace import Trace
from tests.builders import SONNET, counts, prompt, segment, trace, written

SYSTEM = segment("s", 10_000, "system")


def total(*arguments, **settings):
    return Decimal(cw.simulate(*arguments, **settings).summary()["totals"]["total_cost"])


def brute_force(given, policies, **settings):
    caches, costs = Caches(Subject(given, cw.Scenario(**settings))), []
    for policy in policies:
        try:
            costs.append(Simulation(caches, policy).costs["total_cost"].total())
        except cw.InputError:  # The provider would refuse these marks.
            continue
    return min(costs)


def placements(*places):
    for ttls in product([None, "5m", "1h"], repeat=len(places)):
        marks = [f"{place}:{ttl}" for place, ttl in zip(places, ttls, strict=True) if ttl]
        if marks:
            yield ",".join(marks)


def steady(seconds, **more):
    return [prompt(s, SYSTEM, segment(f"q{n}", 500), **more) for n, s in enumerate(seconds)]


def random_chats(seed, agent="main"):
    draw, lines = random.Random(f"{seed}{agent}"), []
    pauses = draw.choice([(20, 60), (30, 400, 500), (20, 900, 2000), (0, 0, 4000), (60, 5000)])
    system, start = segment("s", draw.choice([500, 3000, 20_000]), "system"), 0
    for chat in range(draw.randint(2, 5)):
        now = start = start + draw.choice(pauses)
        history = []
        for turn in range(draw.randint(1, 4)):
            history.append(segment(f"{agent}{chat}/{turn}", draw.choice([100, 4000])))
            lines.append(prompt(now, system, *history, conversation=f"{agent}{chat}", agent=agent))
            now += 5 + draw.choice(pauses)
    return lines


@pytest.mark.parametrize("seed", [12, 15])
def test_equals_brute_force_over_scopes_pings_and_warm_ups(tmp_path, seed):
    blocks = trace(tmp_path, random_chats(seed))
    sizes = blocks.prompts.sum(blocks.prompts.blocks["tokens"])
    given = Trace(blocks.frame).assign(input_tokens=sizes)
    settings = {"shared_prefix_tokens": int(blocks.prompts.blocks["tokens"][0])}
    stops = [(270, n) for n in range(1, 5)] + [(3300, 1)]
    pings = [f",ping:{interval}s:{interval * n}s" for interval, n in stops]
    parts = product(placements("system", "conversation"), ["", *pings], ["", ",warm"])
    cheapest = brute_force(given, ["none", *map("".join, parts)], **settings)
    assert cw.optimize(given, **settings).total_cost == cheapest


def test_equals_brute_force_over_blocks(tmp_path):
    def question(n):
        own = segment(f"d{n % 3}", 6000), segment(f"q{n}", 3000)
        return prompt(200 * n, segment("rules", 2000), segment("examples", 3000), *own)

    given = trace(tmp_path, [question(n) for n in range(12)])
    marks = placements("block1", "block2", "block3", "conversation")
    policies = [
        policy + ping for policy in marks for ping in ("", ",ping:270s:270s", ",ping:270s:540s")
    ]
    result = cw.optimize(given)
    assert result.total_cost == brute_force(given, policies)
    assert any(path.startswith("<block") for path in result.choices[0].fields)


def test_agents_that_share_a_prefix_are_never_dearer_than_a_stock_policy(tmp_path):
    given = trace(tmp_path, random_chats(2) + random_chats(2, "subagent"))
    stock = min(row.total_cost for row in cw.compare(given).scenarios)
    assert cw.optimize(given, split=1).total_cost <= stock


def test_pings_win_where_pauses_just_outlast_the_short_ttl(tmp_path):
    result = cw.optimize(trace(tmp_path, [counts(400 * n, 10_000 + 10_000 * n) for n in range(4)]))
    assert result.policy == "5m,ping:4m30s:4m30s"
    read = 2 * (10_000 + 20_000 + 30_000) + 40_000
    assert result.total_cost == (40_000 * Decimal("3.75") + read * Decimal("0.3")) / 10**6
    assert result.ledger().frame["kind"].tolist().count("ping") == 4
    assert (result.split_at, result.held_up) == (None, None)
    assert "too short to split" in result.verdict


def test_bursts_are_warmed_and_not_cut_by_the_split():
    result = cw.optimize(cw.synth("fanout", model=SONNET, bursts=10, every="9h", width=15))
    assert result.policy == "system+tools:5m,warm"
    assert (result.earlier_rounds, result.later_rounds, result.held_up) == (75, 75, True)


def test_a_resource_and_its_ttl_on_gemini(tmp_path):
    seconds = [5 * 3600 * hour + 60 * n for hour in range(4) for n in range(15)]
    result = cw.optimize(trace(tmp_path, steady(seconds, model="gemini-3.8-flash")))
    assert result.policy == "explicit:15m"
    assert result.choices[0].fields["<the resource>"]["ttl"] == "900s"


def test_the_choice_does_not_see_later_traffic_and_owns_up_when_it_fails(tmp_path):
    earlier = [60 * n for n in range(30)]
    result = cw.optimize(trace(tmp_path, steady(earlier + [1000 * n for n in range(9, 39)])))
    assert result.policy == "system+tools:5m"
    assert (result.earlier_rounds, result.later_rounds, result.held_up) == (30, 30, False)
    assert "did not hold up" in result.verdict
    costs = {name: row.total_cost for name, row in result.tested.items()}
    assert costs["optimized"] == 30 * (10_000 * Decimal("3.75") + 500 * 3) / 10**6
    assert costs["no caching"] == costs["today"] == Decimal(30 * 10_500 * 3) / 10**6
    assert costs["lower bound"] < costs["best single TTL"] < costs["today"]
    assert result.tested["optimized"].earlier_cost == total(
        trace(tmp_path, steady(earlier)), "system:5m"
    )


def test_a_policy_for_each_model_or_one_for_all(tmp_path):
    busy = steady(range(0, 600, 60))
    rare = steady(range(0, 90_000, 9000), model="claude-opus-4-5")
    given = trace(tmp_path, busy + steady([10**6], model="claude-opus-4-1") + rare)
    by_model = cw.optimize(given, by="model")
    policies = {choice.group.selector: choice.policy for choice in by_model.choices}
    assert (policies[SONNET], policies["claude-opus-4-1"]) == ("system+tools:5m", "none")
    overall = cw.optimize(given, by="overall")
    assert len(overall.choices) == 1
    assert by_model.total_cost < overall.total_cost


def test_a_model_first_seen_in_later_traffic_stays_as_it_is(tmp_path):
    later = steady(range(9000, 10_800, 60), model="claude-opus-4-5")
    result = cw.optimize(trace(tmp_path, steady(range(0, 1800, 60)) + later), by="model")
    assert result.policy == f"{SONNET}=system+tools:5m"
    assert "no earlier traffic for claude-opus-4-5" in result.notes[0]


@pytest.mark.parametrize(
    ("model", "path", "value"),
    [
        (SONNET, "system[-1].cache_control", {"type": "ephemeral", "ttl": "1h"}),
        (
            "global.anthropic.claude-sonnet-4-5-20250929-v1:0",
            "system[+]",
            {"cachePoint": {"type": "default", "ttl": "1h"}},
        ),
        (
            "gpt-6-sol",
            "input[0].content[-1].prompt_cache_breakpoint",
            {"mode": "explicit", "ttl": "30m"},
        ),
    ],
)
def test_request_fields_are_in_the_providers_format(tmp_path, model, path, value):
    result = cw.optimize(trace(tmp_path, steady(range(0, 30_000, 1500), model=model)))
    assert result.choices[0].fields[path] == value


def test_what_a_clients_user_can_set_stands_apart_from_what_its_maker_could(tmp_path):
    sizes = [100_000 + 10_000 * n for n in range(8)]
    given = trace(tmp_path, [counts(400 * n, 0, 0, size) for n, size in enumerate(sizes)])
    result = cw.optimize(given.assign(client=["claude-code"] * 8, agent=["main"] * 8))
    client = result.summary()["choices"][0]["client"]
    assert client["user"]["settings"] == {"promptCacheTtl": "1h"}
    assert client["maker"]["policy"] == result.policy == "5m,ping:4m30s:4m30s"
    costs = {name: float(row.total_cost) for name, row in result.tested.items()}
    assert float(client["user"]["saving"]) == pytest.approx(
        costs["today"] - costs["best single TTL"]
    )
    assert float(client["maker"]["saving"]) == pytest.approx(
        costs["what you can set"] - costs["optimized"]
    )


@pytest.mark.parametrize(
    "arguments",
    [
        ["sample:claude-code", "--by", "model", "--by", "agent"],
        ["sample:support-chat", "--shared-prefix-tokens", "2000", "--intact", "0.95"],
        ["sample:rag", "--model", "gpt-6-sol", "--prices-at", "2027-01-01"],
        ["sample:gemini-docs", "--currency", "EUR", "--exchange-rate", "0.9"],
        ["sample:timestamp-bug"],
    ],
)
def test_simulate_reproduces_a_saved_scenario(tmp_path, capsys, arguments):
    path = tmp_path / "best.toml"
    with pytest.raises(SystemExit, match="0"):
        main(["optimize", *arguments, "--save", str(path), "--json"])
    summary = json.loads(capsys.readouterr().out)
    assert Decimal(summary["total_cost"]) == total(arguments[0], scenario=path)


def test_a_saved_scenario_keeps_its_workloads_prices_and_compaction(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rates = 'input = "2"\ncached_input = "0.5"\ncache_write = "3"\noutput = "9"'
    (tmp_path / "own.toml").write_text(f'[[models."mine".prices]]\n{rates}\n')
    workloads = [{"kind": "chat", "count": 12, "turns": 9, "rate": "7/h"}]
    settings = {"prices": "own.toml", "compaction": {"at_tokens": 4000, "summary_tokens": 300}}
    result = cw.optimize(model="mine", workloads=workloads, seed=3, **settings)
    (tmp_path / "elsewhere").mkdir()
    result.save("elsewhere/best.toml")
    assert total(scenario="elsewhere/best.toml") == result.total_cost


def test_unpriced_rounds_are_left_out_and_make_the_whole_total_unknown():
    result = cw.optimize("sample:mixed-bill")
    assert result.total_cost is None
    assert result.tested["optimized"].total_cost > 0
    assert "left out" in result.verdict


def test_without_timestamps_no_ttl_or_ping_is_advised(tmp_path):
    result = cw.optimize(trace(tmp_path, steady(range(50), timestamp=None)))
    assert result.policy == "system+tools:5m"
    assert "no timestamps" in result.verdict


@pytest.mark.parametrize("settings", [{"by": "user"}, {"split": 0}, {"by": "overall,model"}])
def test_bad_options_are_refused(tmp_path, settings):
    with pytest.raises(cw.InputError, match=next(iter(settings))):
        cw.optimize(trace(tmp_path, steady([0])), **settings)


def test_saving_over_the_trace_is_refused(tmp_path):
    path = written(tmp_path, steady([0]))
    before = path.read_text()
    with pytest.raises(SystemExit, match="2"):
        main(["optimize", str(path), "--save", str(path)])
    assert path.read_text() == before


def test_on_public_logs_the_choice_beats_every_stock_policy_where_it_was_made(shared):
    result = cw.optimize(shared / "traces/usage/claude-code")
    earlier = {name: row.earlier_cost for name, row in result.tested.items()}
    assert earlier.pop("lower bound") < earlier["optimized"] == min(earlier.values())


def test_a_long_trace_gets_a_mark_where_its_prompts_part():
    given = cw.synth("rag", model=SONNET, count=5000, documents=3, document_level="conversation")
    result = cw.optimize(given)
    assert "block2" in result.policy
    assert result.against_single_ttl.value > 0

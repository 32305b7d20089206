import json
import math

import pytest

import cacheworth as cw
from cacheworth.cli import main
from tests.builders import SONNET


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as ended:
        main(["synth", *map(str, arguments)])
    captured = capsys.readouterr()
    return ended.value.code, captured.out, captured.err


@pytest.mark.parametrize(
    ("per_hour", "ttl", "hours"), [(3, "5m", 1 / 12), (30, "5m", 1 / 12), (1, "1h", 1)]
)
def test_poisson_arrivals_hit_a_renewing_cache_as_the_closed_form_says(per_hour, ttl, hours):
    count = 20_000
    given = cw.synth(model=SONNET, rate=f"{per_hour}/h", count=count, first_token_seconds=0)
    hits = (cw.simulate(given, f"system:{ttl}").frame["cached_input_tokens"] > 0).mean()
    expected = 1 - math.exp(-per_hour * hours)
    assert hits == pytest.approx(expected, abs=3 * math.sqrt(expected * (1 - expected) / count))


def test_a_prefix_size_and_a_rate_give_a_verdict(capsys):
    common = ("--model", SONNET, "--prefix-tokens", 20_000, "--set", "count=500", "--json")
    busy, rare = (json.loads(run(capsys, *common, "--rate", r)[1]) for r in ("30/h", "1/d"))
    assert busy["scenarios"][0]["policy"] == "system+tools:1h"
    assert float(rare["scenarios"][0]["saving"]) == 0
    assert rare["verdict"].startswith("Keep caching off")


@pytest.mark.parametrize("kind", ["steady", "chat", "agent", "rag", "fanout", "batch"])
def test_a_written_trace_replays_to_the_same_ledger(tmp_path, capsys, kind):
    keys = {"bursts": 2, "width": 5} if kind in ("fanout", "batch") else {"count": 5}
    pairs = [text for key, value in keys.items() for text in ("--set", f"{key}={value}")]
    path = tmp_path / "planned.jsonl"
    assert run(capsys, kind, "--model", SONNET, "--seed", 7, *pairs, "-o", path)[0] == 0
    direct = cw.simulate(cw.synth(kind, model=SONNET, seed=7, **keys), "system:1h,conversation:5m")
    again = cw.simulate(path, "system:1h,conversation:5m")
    columns = direct.frame.columns.drop("source")
    assert again.frame[columns].astype(object).equals(direct.frame[columns].astype(object))


def test_keys_override_a_scenario_and_the_seed_decides_the_draws(tmp_path):
    path = tmp_path / "plan.toml"
    path.write_text(f'model = "{SONNET}"\n[[workloads]]\nkind = "steady"\nduration = "1h"\n')
    first, again, other = (cw.synth(scenario=path, count=7, seed=s).seconds() for s in (1, 1, 2))
    assert len(first) == 7
    assert first.tolist() == again.tolist() != other.tolist()


def test_subagents_keep_their_own_model(capsys):
    keys = ("--set", "count=1", "--set", "subagent_model=claude-haiku-4-5", "--policy", "none")
    summary = json.loads(run(capsys, "agent", "--model", SONNET, *keys, "--json")[1])
    given = cw.synth("agent", model=SONNET, count=1, subagent_model="claude-haiku-4-5")
    assert set(given.frame["model"]) == {SONNET, "claude-haiku-4-5"}
    uncached = cw.simulate(given, "none").summary()["totals"]["total_cost"]
    assert summary["scenarios"][0]["total_cost"] == uncached


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stedy", "--model", SONNET], "there are steady"),
        (["--rate", "30", "--model", SONNET], "30/h"),
        (["--set", "width=4", "--model", SONNET], "only to fanout, batch"),
        (["--set", "widht=4", "--model", SONNET], "widht: unknown key"),
        (["--set", "width", "--model", SONNET], "a name and a value"),
        (["--set", "count=3"], "--model"),
    ],
)
def test_bad_input_is_named(capsys, arguments, cause):
    code, _, error = run(capsys, *arguments)
    assert code == 2
    assert cause in error

import json
from decimal import Decimal as D

import pandas as pd
import pytest
from prometheus_client.parser import text_string_to_metric_families

import cacheworth
from cacheworth.accounting import Ledger
from cacheworth.model.errors import InputError
from cacheworth.model.ledger_columns import LEDGER_COLUMNS
from cacheworth.model.notes import Skipped
from tests.accounting.rounds import call

ROUNDS = (
    call(timestamp="2026-10-04T23:00Z", team="b"),
    call("nobody", timestamp="2026-10-05T01:00Z", team="b"),
    call(timestamp="2026-10-11T01:30Z", team="a"),
    call(),
)


def test_frame_has_the_fixed_columns_then_the_users(price):
    frame = price(*ROUNDS).frame
    assert list(frame.columns) == [*LEDGER_COLUMNS, "team"]
    assert [str(frame[name].dtype) for name in ("model", "input_tokens", "total_cost")] == [
        *("string", "Int64", "Float64")
    ]


def test_a_total_over_a_null_is_null_with_its_known_part(price):
    summary = json.loads(json.dumps(price(*ROUNDS).summary()))
    assert (summary["rounds"], summary["totals"]["input_tokens"]) == (4, 4000)
    assert summary["totals"]["total_cost"] is None
    assert (summary["known"]["total_cost"], summary["unknown_rounds"]["total_cost"]) == (
        "0.0135",
        1,
    )
    assert "nobody" in summary["notes"][0]


def test_groups_keep_null_keys_and_null_totals(price):
    totals = price(*ROUNDS).totals(by="team")
    assert totals.index.fillna("none").tolist() == ["a", "b", "none"]
    assert totals["total_cost"].tolist() == [D("0.0045"), None, D("0.0045")]
    assert totals.loc["b", ["total_cost_known", "total_cost_unknown_rounds"]].tolist() == [
        D("0.0045"),
        1,
    ]


@pytest.mark.parametrize(
    ("by", "rounds"),
    [
        ("day", {"2026-10-04": 1, "2026-10-05": 1, "2026-10-11": 1, None: 1}),
        ("week", {"2026-09-28": 1, "2026-10-05": 2, None: 1}),
        ("month", {"2026-10": 3, None: 1}),
        ("hour", {"2026-10-04T23:00": 1, "2026-10-05T01:00": 1, "2026-10-11T01:00": 1, None: 1}),
        ("total_cost", {0.0045: 3, None: 1}),
    ],
)
def test_summary_groups(price, by, rounds):
    assert {group[by]: group["rounds"] for group in price(*ROUNDS).summary(by)["groups"]} == rounds


def test_an_unknown_key_is_refused(price):
    with pytest.raises(InputError, match=r"cannot total by 'tema'.*team"):
        price(*ROUNDS).totals(by=["model", "tema"])


def test_only_damage_makes_totals_incomplete(price):
    assert not price(call(), skipped=(Skipped("a.txt", None, "other", False),)).summary()[
        "incomplete"
    ]
    summary = price(call(), skipped=(Skipped("a.jsonl", 7, "cut short"),)).summary()
    assert summary["incomplete"]
    assert summary["skipped"][0]["line"] == 7


def test_parts_join_to_the_whole(price):
    joined, whole = Ledger.concat([price(*ROUNDS[:1]), price(*ROUNDS[1:])]), price(*ROUNDS)
    pd.testing.assert_frame_equal(joined.frame, whole.frame)
    assert joined.totals().known == whole.totals().known
    with pytest.raises(InputError, match="EUR and USD"):
        Ledger.concat([whole, price(call(), currency="EUR", exchange_rate=D(2))])


def test_slicing_changes_nothing(price, monkeypatch):
    whole = price(*ROUNDS).summary(by=["team", "day"])
    monkeypatch.setattr("cacheworth.accounting.ledger.SLICE_ROWS", 3)
    assert price(*ROUNDS).summary(by=["team", "day"]) == whole


def test_metrics_count_the_unknown_and_keep_names_as_text(price):
    odd = 'a"b\\\n} 1'
    families = text_string_to_metric_families(price(call(cached=400), call(odd)).metrics())
    found = {
        (
            s.name.removeprefix("cacheworth_"),
            s.labels.get("model"),
            s.labels.get("direction") or s.labels.get("component"),
        ): s.value
        for family in families
        for s in family.samples
    }
    assert found["tokens_total", "full", "cached_input"] == 400
    assert found["cost_component_total", "full", "input"] == 0.0018
    assert found["usage_unknown_total", "full", "reasoning"] == 1
    assert found["cost_unknown_total", odd, "input"] == 1
    assert ("cost_component_total", odd, "input") not in found


def test_reconciliation(price):
    costs = {"close": "0.00454", "far": "0.009", "off": "0.0046", "silent": None}
    rounds = [call(request_id=name, reported_cost=cost) for name, cost in costs.items()]
    found = price(*rounds, call("nobody", reported_cost="1")).reconcile(top=2)
    assert (found.rounds, found.matching, found.unpriced) == (3, 1, 1)
    assert (found.ours, found.theirs) == (D("0.0135"), D("0.01814"))
    assert found.frame["request_id"].tolist() == ["far", "off"]
    assert found.summary()["largest_differences"][0]["difference"] == "-0.0045"


def test_openrouters_export_matches_its_bill(shared):
    ledger = cacheworth.ledger(cacheworth.read(shared / "traces/usage/openrouter-activity"))
    assert ledger.reconcile().matching == len(ledger) == 68

"""Faults that other tools shipped, each with an answer worked out on paper."""

import json
from decimal import Decimal
from pathlib import Path

import pytest
import tomli_w

import cacheworth

CASES = json.loads(Path(__file__).with_name("cases.json").read_text())


def records(case):
    given, named = case["input"], {"api": case["api"], "model": case["model"]}
    match case["input_form"]:
        case "usage":
            return [named | {"usage": given}]
        case "responses":
            return [named | {"response": response} for response in given]
        case "stream_events":
            stream = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in given)
            return [named | {"response_sse": stream}]
        case "span_attributes":
            return [{"trace_id": "t1", "span_id": "s1", "name": "chat", "attributes": given}]
    return given


def price_file(case):
    models = {case["model"]: [case["rates_per_million"]]} if case["rates_per_million"] else {}
    for other in case.get("other_rates", []):
        conditions = dict(other["when"])
        entries = models.setdefault(conditions.pop("model", case["model"]), [])
        entries.append(conditions | other["rates_per_million"])
    return tomli_w.dumps({"models": {name: {"prices": each} for name, each in models.items()}})


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_case(case, tmp_path):
    log, prices = tmp_path / "log.jsonl", tmp_path / "prices.toml"
    log.write_text("".join(json.dumps(record) + "\n" for record in records(case)))
    prices.write_text(price_file(case))

    ledger = cacheworth.ledger(cacheworth.read(log, strict=True), prices=prices)

    found = {"rounds": len(ledger), **ledger.totals()}
    expected = {k: Decimal(v) if isinstance(v, str) else v for k, v in case["expected"].items()}
    assert {name: found[name] for name in expected} == expected

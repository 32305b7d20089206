import json
from decimal import Decimal

import pytest

import cacheworth
from cacheworth.cli import main
from cacheworth.model.errors import InputError
from cacheworth.model.trace import Trace

PRICES = """
[[models."claude-sonnet-4-6".prices]]
input = "6"
cached_input = "0.30"
cache_write = "3.75"
output = "15"
"""


def priced(reads, ids=None, **settings):
    """Prompts of 10,000 tokens at 3 a million, or 0.30 where read."""
    zeros = [0] * len(reads)
    columns = {
        "request_id": ids or [None] * len(reads),
        "model": ["claude-sonnet-4-6"] * len(reads),
        "input_tokens": [10_000] * len(reads),
        "cached_input_tokens": reads,
        "cache_created_tokens": zeros,
        "output_tokens": zeros,
    }
    return cacheworth.ledger(Trace.from_columns(columns), **settings)


def test_totals_and_the_rounds_that_differ_most():
    result = cacheworth.diff(priced([10_000] * 3), priced([9000, 10_000, 0]))
    cost = result.totals["total_cost"]
    assert (cost.before, cost.after, cost.amount) == tuple(
        map(Decimal, ("0.009", "0.0387", "0.0297"))
    )
    assert result.frame.set_index("column").loc["total_cost", "percent"] == pytest.approx(330)
    assert [(each.after, each.cost.amount) for each in result.rounds()] == [
        (3, Decimal("0.027")),
        (1, Decimal("0.0027")),
    ]
    assert "cached_input_tokens 10,000 -> 0" in str(result.rounds()[0])


def test_changes_that_cancel_out_still_differ():
    result = cacheworth.diff(priced([0, 5000]), priced([5000, 0]))
    assert (result.differing_rounds, result.totals["total_cost"].amount) == (2, 0)


def test_rounds_are_paired_by_id_and_then_in_order():
    before = priced([1000, 2000, 3000], ["a", "b", "c"])
    assert not cacheworth.diff(before, priced([3000, 2000, 1000], ["c", "other", "a"])).differs
    shorter = priced([1000, 3000], ["a", "c"])
    (gone,), (new,) = (
        cacheworth.diff(*pair).rounds() for pair in [(before, shorter), (shorter, before)]
    )
    assert str(gone) == "round 2 is gone: total_cost 0.0246 -> 0"
    assert (new.before, new.after) == (None, 2)


def test_unknown_is_not_zero():
    result = cacheworth.diff(priced([0]), priced([None]))
    assert result.differs and result.verdict.endswith("to unknown.")
    assert result.summary()["totals"]["total_cost"] == {
        "before": "0.03",
        "after": None,
        "amount": None,
        "percent": None,
    }


def test_currencies_are_not_mixed():
    with pytest.raises(InputError, match="USD and the other in EUR"):
        cacheworth.diff(priced([0]), priced([0], currency="EUR", exchange_rate=2))


def status_of(*arguments):
    with pytest.raises(SystemExit) as ended:
        main(["diff", *map(str, arguments)])
    return ended.value.code


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_stored_ledgers_keep_the_costs_they_were_written_with(tmp_path, capsys, suffix):
    (tmp_path / "prices.toml").write_text(PRICES)
    old, new = (tmp_path / f"{name}.{suffix}" for name in ("old", "new"))
    priced([0]).write(old)
    priced([0], prices=tmp_path / "prices.toml").write(new)
    assert status_of(old, new, "--json") == 1
    assert json.loads(capsys.readouterr().out)["totals"]["total_cost"]["percent"] == 100
    assert status_of(new, new) == 0
    assert status_of(old, tmp_path / "missing.csv") == 2
    assert status_of(old, new, "-o", new) == 2


def test_a_log_is_priced():
    assert status_of("sample:timestamp-bug", "sample:timestamp-bug") == 0
    assert status_of("sample:timestamp-bug", "sample:support-chat") == 1

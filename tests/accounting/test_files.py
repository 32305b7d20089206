import csv
import json
from decimal import Decimal as D

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cacheworth.accounting import Ledger, Pricer, Terms, write_frame
from cacheworth.model.errors import InputError
from cacheworth.model.files import atomic_write
from cacheworth.model.notes import Skipped
from cacheworth.model.usage import Pass, Usage
from cacheworth.readers import read
from tests.accounting.rounds import call

ENDINGS = pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet"])
ROUNDS = (
    call(written=500, request_id="a", timestamp="2026-10-05T09:00:00.000123Z", team="007", size=3),
    call(service_tier="batch", conversation="2026-10-05", source_file="C:\\a.jsonl", source_line=4),
    call(written=500, request_ttl=3600, scope="sk-secret", reported_cost="0.01"),
    call(cached=900, written=900, storage_seconds=90.5, web_search_requests=2),
    call(passes=(Pass("advisor", Usage(10, 0, 0, None, 1), "plain"),), adjustments="dropped: x"),
    call("=cmd()", conversation='a,"b"\nc', team="'+1"),
    call(free=True, kind="failed", conversation="Total"),
    call(unknown_reason="audio"),
    call("reads", cached=None),
    call("tiny", 3),
    call("dear", 10**9),
)


@ENDINGS
@pytest.mark.parametrize("terms", [{}, {"currency": "EUR", "exchange_rate": D("0.9")}])
def test_files_read_back_equal(price, catalog, tmp_path, monkeypatch, ending, terms):
    monkeypatch.setattr("cacheworth.accounting.ledger.SLICE_ROWS", 4)
    ledger, path = price(*ROUNDS, **terms), tmp_path / f"ledger.{ending}"
    ledger.write(path)
    for back in (Ledger.load(path), Pricer(read(path), Terms(catalog, **terms)).ledger()):
        pd.testing.assert_frame_equal(back.frame, ledger.frame)
        assert back.totals().known == ledger.totals().known
    assert b"sk-secret" not in path.read_bytes()


def test_a_ledgers_frame_prices_the_same(price, catalog):
    ledger = price(*ROUNDS)
    assert (
        Pricer(read(ledger.frame), Terms(catalog)).ledger().totals().known == ledger.totals().known
    )


def test_reading_a_ledger_prices_what_was_unknown(price, catalog, tmp_path):
    price(call("reads", cached=None)).write(tmp_path / "a.csv")
    ledger = Pricer(read(tmp_path / "a.csv"), Terms(catalog, absent_as_zero=True)).ledger()
    assert ledger.totals()["total_cost"] == D("0.0028")


@settings(max_examples=15)
@given(st.text("'=+-@\t\r\n\",;\\ aé\u2028\x00", min_size=1, max_size=6))
@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_any_text_reads_back(price, tmp_path_factory, ending, text):
    path = tmp_path_factory.mktemp("text") / f"ledger.{ending}"
    price(call(conversation=text)).write(path)
    assert Ledger.load(path).frame["conversation"].tolist() == [text]


def test_csv_defuses_formulas_but_not_negative_money(price, tmp_path):
    price(call(written=1000, conversation="=cmd()", **{"@x": "-1+1"})).write(tmp_path / "a.csv")
    (row,) = csv.DictReader((tmp_path / "a.csv").read_text().splitlines())
    assert (row["conversation"], row["'@x"], row["net_savings"]) == ("'=cmd()", "'-1+1", "-0.00075")
    assert row["reasoning_tokens"] == ""


def test_parquet_keeps_what_qualifies_the_totals(price, tmp_path):
    ledger = price(call(), skipped=(Skipped("a.jsonl", 7, "cut short"),))
    ledger.config_hash = "abc"
    ledger.write(tmp_path / "a.parquet")
    assert Ledger.load(tmp_path / "a.parquet").summary() == ledger.summary()


@ENDINGS
def test_a_cut_or_missing_ledger_is_refused(price, tmp_path, ending):
    path = tmp_path / f"a.{ending}"
    with pytest.raises(InputError, match=path.name):
        Ledger.load(path)
    price(*ROUNDS).write(path)
    path.write_bytes(path.read_bytes()[:-60])
    with pytest.raises(InputError, match=path.name):
        Ledger.load(path)


def test_any_frame_can_be_written(price, tmp_path):
    totals = price(call("tiny", 2), call("nobody")).totals(by="model")
    for ending in ("jsonl", "parquet", "csv"):
        write_frame(
            totals.assign(share=[float("inf"), 0.5], kinds=[["a"], None]), tmp_path / f"a.{ending}"
        )
    rows = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [(row["model"], row["total_cost"], row["share"]) for row in rows] == [
        ("nobody", None, None),
        ("tiny", "0.000000000001", 0.5),
    ]
    assert pd.read_parquet(tmp_path / "a.parquet")["total_cost"].tolist() == [None, D("1e-12")]
    write_frame(totals[:0], tmp_path / "empty.csv")
    assert pd.read_csv(tmp_path / "empty.csv").shape == (0, len(totals.columns) + 1)


@pytest.mark.parametrize("name", ["a.xlsx", "missing/a.csv", "folder.csv"])
def test_a_bad_destination_is_an_input_error(price, tmp_path, name):
    (tmp_path / "folder.csv").mkdir()
    with pytest.raises(InputError, match=name):
        price(call()).write(tmp_path / name)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("a.csv", "old")]

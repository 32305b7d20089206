import io
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

import cacheworth as cw
from cacheworth import report
from cacheworth.analysis.compare.estimates import Spread
from cacheworth.report.blocks import Column, Table, labels
from cacheworth.report.figures import Money
from cacheworth.report.terminal import render_text
from tests.builders import counts, trace, written


def shown(result, **view):
    return report.as_text(result, width=80, **view)


def words(text):
    return " ".join(text.split())


def row(text, start):
    return next(line for line in text.splitlines() if line.startswith(start)).split()


def test_every_result_fits_80_columns_and_opens_with_its_verdict(result):
    text = shown(result)
    assert max(map(len, text.splitlines())) <= 80
    assert words(text).startswith(words(getattr(result, "verdict", "")))
    assert not re.search(r"\b(None|nan|NA)\b", text)


def test_a_comparison_ranks_policies_against_today(two_turns):
    text = shown(cw.compare(two_turns, ["5m", "1h"], intact=1))
    assert row(text, "1h ")[:4] == ["1h", "$0.6300", "-$0.0300", "-5.0%"]
    assert row(text, "5m ")[:4] == ["5m", "$0.7500", "-$0.1500", "-25%"]
    assert text.index("\n1h ") < text.index("\n5m ")
    for yardstick in ("Today", "The recorded bill", "With no caching"):
        assert row(text, yardstick)[-1] == "$0.6000"


def test_the_projection_states_its_span(tmp_path):
    daily = [counts(day * 86400, 100_000, conversation=str(day)) for day in range(3)]
    text = words(shown(cw.compare(trace(tmp_path, daily))))
    assert "Extrapolated from 3 days of traffic, 30 days cost $9.00" in text


def test_an_unknown_total_stands_beside_its_known_part(partly_unknown):
    ledger = cw.ledger(partly_unknown)
    assert row(shown(ledger), "Total ") == ["Total", "unknown", "$0.3000", "1"]
    assert "1 of 2 rounds cannot be priced" in words(shown(ledger))
    assert "There is no upper bound" in words(shown(ledger))
    by_model = shown(ledger, by="model")
    assert row(by_model, "acme-1")[:3] == ["acme-1", "1", "unknown"]
    assert row(by_model, "claude-sonnet-4-5")[1:3] == ["1", "$0.3000"]


def test_an_upper_bound_is_given_where_the_rates_allow_one(tmp_path):
    usage = {"prompt_tokens": 100_000, "completion_tokens": 0}
    line = {"api": "openai-chat", "model": "gpt-4o", "usage": usage}
    text = words(shown(cw.ledger(trace(tmp_path, [line]))))
    assert re.search(r"The upper bound for all is \$0\.250*\.", text)  # All at 2.50 a million.


def test_the_logs_own_costs_stand_beside_ours(tmp_path):
    log = trace(tmp_path, [counts(0, 100_000), counts(60, 200_000)])
    text = shown(cw.ledger(log.assign(reported_cost=["0.30", "2.60"])))
    assert "$2.90 for 2 rounds priced here at $0.90, of which 1 agree within 1%" in words(text)
    assert row(text, "trace.jsonl:2")[-2:] == ["$0.60", "$2.60"]
    assert "Notes" not in text


def test_skipped_input_is_located_counted_and_capped(tmp_path):
    log = written(tmp_path, [counts(0, 1000)])
    log.write_text(log.read_text() + '{"api": "anthropic", "usa\n' * 20)
    (tmp_path / "other.json").write_text('{"theme": "dark"}')
    text = shown(cw.ledger(tmp_path))
    assert "Damaged and skipped (20)" in text
    assert "trace.jsonl:2:" in text and "trace.jsonl:21:" not in text
    assert "and 15 more" in text
    assert "other.json" in text.partition("Passed over (1)")[2]


def test_prices_show_every_digit_of_the_rates_in_force(tmp_path):
    file = tmp_path / "prices.toml"
    file.write_text(
        '[[models.mine.prices]]\ninput = "0.01875"\noutput = "2"\nsource = "our contract"\n'
        '[[models.mine.prices]]\neffective_from = 2099-01-01\ninput = "77"\noutput = "2"\n'
    )
    text = shown(cw.prices("mine", prices=file))
    assert row(text, "standard") == ["standard", "0.01875", "2.00"]
    assert "77" not in text and "our contract" in text


def test_names_cannot_drive_the_terminal(tmp_path):
    names = ["=cmd()", "[red]'; --", "\x1b[2Jwiped\r\n", "語" * 60, "x" * 5000]
    lines = [counts(n, 1000, conversation=name, model=name) for n, name in enumerate(names)]
    text = shown(cw.ledger(trace(tmp_path, lines)), by="conversation")
    assert all(name in text for name in ("=cmd()", "[red]'; --", r"\x1b[2Jwiped"))
    assert text.replace("\n", "").isprintable()
    assert max(map(cell_len, text.splitlines())) <= 80


@given(
    names=st.lists(st.text(max_size=150), min_size=2, max_size=2),
    figures=st.lists(st.integers(0, 10**15), min_size=1, max_size=9),
    width=st.integers(50, 120),
)
def test_a_figure_is_never_cut_or_wrapped(names, figures, width):
    cells = [f"${figure:,}.00" for figure in figures]
    columns = [labels("Name", names), *(Column("Net savings", [cell, ""]) for cell in cells)]
    text = render_text([Table("", columns)], width)
    assert max(map(cell_len, text.splitlines())) <= width
    assert set(cells) <= set(text.split())


@pytest.mark.parametrize(
    ("scale", "value", "text"),
    [
        (1500, 1234.5, "$1,234.50"),
        (1500, -3, "-$3.00"),
        (1500, 0, "$0.00"),
        (1500, 0.0004, "$0.00040"),
        (0.5, 0.1785, "$0.1785"),
        (1500, None, "unknown"),
    ],
)
def test_money(scale, value, text):
    assert Money("USD", [scale])(value) == text


def test_a_terminal_that_lacks_a_character_gets_it_spelled_out(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "stdout", out := io.TextIOWrapper(io.BytesIO(), "ascii"))
    report.show(cw.ledger(trace(tmp_path, [counts(0, 10, conversation="é")])), by="conversation")
    out.seek(0)
    assert r"\xe9" in out.read()


def test_printing_loads_neither_matplotlib_nor_the_engine():
    code = (
        "import sys, cacheworth as cw; from cacheworth import report;"
        "report.show(cw.ledger('sample:mixed-bill'));"
        "assert not {'matplotlib', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


def test_the_headline_gives_the_known_charges_of_unpriced_rounds():
    headline = report.describe(cw.ledger("sample:mixed-bill"))[0].text
    assert "13 of 120 rounds cannot be priced in full and cost at least $0.02; the" in headline


def test_the_headline_says_that_damaged_input_is_left_out(tmp_path):
    path = written(tmp_path, [counts(0, 100_000)])
    path.write_text(path.read_text() + '{"api": "anthr')
    headline = report.describe(cw.ledger(path))[0].text
    assert headline == "1 round cost $0.3000. This leaves out 1 damaged record."


@pytest.mark.parametrize(
    ("sample", "heading"), [("claude-code", "Code's settings"), ("rag", "What to change")]
)
def test_a_change_that_the_verdict_advises_against_has_no_instructions(sample, heading):
    result = cw.optimize(f"sample:{sample}")
    assert heading in shown(result)
    slight = [replace(c, settable_saving=Spread(c.cost / 1000, {})) for c in result.choices]
    assert heading not in shown(replace(result, choices=slight))

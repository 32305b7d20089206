"""A table reads the same however it was saved."""

import gzip

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cacheworth.model.errors import InputError
from cacheworth.readers import read

HEADER = "timestamp,model,prompt_tokens,cached_tokens,completion_tokens\n"
ROWS = "2026-10-13 09:00:00,gpt-5,12000,0,30\n2026-10-13 21:05:00,gpt-5,13500,11008,1250\n"
CLEAN = HEADER + ROWS


def content(trace):
    return trace.frame.drop(columns=["source_file", "source_line"]).to_dict("list")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        "\ufeff" + CLEAN,
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        "Usage report\nOctober, all teams\n\n" + CLEAN,
        "Time Stamp,MODEL,Prompt Tokens,cachedTokens,completion-tokens\n" + ROWS,
        HEADER + "-,-,tokens,tokens,tokens\n" + ROWS,
        f"```csv\n{CLEAN}```\n",
        CLEAN + "Total,,25500,11008,1280\n",
        CLEAN + ",TOTAL,25500,11008,1280\n",
        CLEAN + ",,25500,11008,1280\n",
        CLEAN + "Exported on Monday\n" + HEADER,
        CLEAN.replace("12000", '"12,000"').replace("13500", "13 500").replace("1250", "1250.0"),
        CLEAN.replace(",", ";").replace("12000", "12.000").replace("13500", "13.500"),
        CLEAN.replace("2026-10-13", "13/10/2026"),
        CLEAN.replace("2026-10-13", "10/13/26").replace("21:05:00", "9:05 PM"),
        CLEAN.replace("2026-10-13", "13 Oct 2026"),
        CLEAN.replace("2026-10-13 09:00:00", "Tue Oct 13 2026 11:00:00 GMT+0200 (CEST)"),
        CLEAN.replace(" 09:00:00", "T11:00:00+02:00"),
        CLEAN.replace("2026-10-13 09:00:00", "1791882000").replace(
            "2026-10-13 21:05:00", "1791925500000"
        ),
        CLEAN.replace("2026-10-13 09:00:00", "46308.375").replace(
            "2026-10-13 21:05:00", "46308.8784722222"
        ),
        CLEAN.replace("timestamp", "date,time").replace(" ", ","),
    ],
)
def test_spellings_of_one_table(table, text):
    assert content(table(text, strict=True)) == content(table(CLEAN))


def test_the_clean_table(table):
    trace = table(CLEAN)
    assert trace.counts("input_tokens").tolist() == [12000, 13500]
    assert trace.seconds().tolist() == [1791882000, 1791925500]


def test_an_ambiguous_date_is_not_guessed(table):
    text = CLEAN.replace("2026-10-13", "01/02/2026")
    with pytest.raises(InputError, match=r"usage.csv:2: the date 01/02/2026.*--day-first"):
        table(text)
    months = [table(text, day_first=first).frame["timestamp"][0].month for first in (True, False)]
    assert months == [2, 1]


def test_an_ambiguous_count_is_not_guessed(table):
    with pytest.raises(InputError, match="decimals or thousands"):
        table("model,prompt_tokens\ngpt-5,12.000\n")


@pytest.mark.parametrize(
    "row",
    [
        "2026-10-13,gpt-5,many,0,1",
        "2026-10-13,gpt-5,-5,0,1",
        "2026-10-13,gpt-5,1.5,0,1",
        "2026-10-13,gpt-5,99999999999999999999,0,1",
        "yesterday,gpt-5,5,0,1",
        "09:15,gpt-5,5,0,1",
        "2026-10-13,gpt-5,5",
        "2026-10-13,gpt-5,5,000,0,1",
        "2026-10-13,,,,",
    ],
)
def test_a_bad_row_is_skipped_with_its_line(table, row):
    trace = table(f'Title\n{HEADER}\n2026-10-13,"two\nlines",1,0,1\n{row}\n{ROWS}')
    assert [(skip.line, skip.damaged) for skip in trace.skipped] == [(6, True)]
    assert trace.counts("source_line").tolist() == [4, 7, 8]


def test_blank_counts_are_unknown(table):
    trace = table(HEADER + "2026-10-13,gpt-5,5,,1\n2026-10-13,gpt-5,5,N/A,1\n")
    assert trace.frame["cached_input_tokens"].isna().tolist() == [True, True]


@pytest.mark.parametrize(
    ("cell", "cost"), [("$0.50", "0.50"), ("0,125", "0.125"), ("1,234.50", "1234.50"), ("€2", None)]
)
def test_costs(table, cell, cost):
    assert table(f'model,input_tokens,cost\ngpt-5,5,"{cell}"\n').label("reported_cost", 0) == cost


def test_a_bad_cost_is_located_and_a_blank_one_is_not(table):
    rows = "model,input_tokens,cost\ngpt-5,5,0.1\ngpt-5,6,\ngpt-5,7,n/a\n"
    assert not table(rows).assumptions
    trace = table(rows + "gpt-5,8,#REF!\ngpt-5,9,about 2\n")
    assert len(trace) == 5
    assert str(trace.assumptions[0]).endswith(":5 and 1 more (cost is not an amount).")


def test_an_open_quotation_swallows_nothing_silently(table):
    with pytest.raises(InputError, match="never closed"):
        table('input_tokens,model\n1,"gpt-5\n2,gpt-5\n')


def test_other_files_are_passed_over(tmp_path):
    (tmp_path / "usage.csv").write_text(CLEAN)
    (tmp_path / "people.csv").write_text("name,age\nAda,36\n")
    (tmp_path / "count.py").write_text("input_tokens, output_tokens\nprint(1), 2\n")
    pd.DataFrame({"age": [36]}).to_parquet(tmp_path / "people.parquet")
    trace = read(tmp_path, strict=True)
    assert (len(trace), len(trace.skipped)) == (2, 3)


@given(st.integers(0, len(CLEAN)), st.integers(0, 8), st.text('",;\n\r-/.:e9 \x00é', max_size=4))
def test_damage_gives_an_error_or_a_trace(tmp_path_factory, start, length, noise):
    path = tmp_path_factory.mktemp("cut") / "usage.csv"
    path.write_text(CLEAN[:start] + noise + CLEAN[start + length :])
    try:
        trace = read(path)
    except InputError as error:
        assert "usage.csv" in str(error)
    else:
        assert 0 < len(trace) <= 4


CELLS = st.sampled_from(
    [None, 5, -1, 2.5, float("inf"), 10**30, "x", "", True, [1], {"a": 1}, "\ud800"]
)


@given(st.sampled_from([*HEADER.strip().split(","), "cost", "id", "usage", "ttl", "team"]), CELLS)
def test_a_mistyped_cell_loses_no_other_row(name, cell):
    good = {"timestamp": "2026-10-13", "model": "gpt-5", "prompt_tokens": 9, "cached_tokens": 0}
    trace = read(pd.DataFrame([good, good | {name: cell}], dtype=object))
    assert trace.counts("input_tokens")[0] == 9
    assert len(trace) + len(trace.skipped) == 2


def test_full_width_digits_are_numbers():
    twelve = "\uff11\uff12"
    frame = read(pd.DataFrame({"input_tokens": [twelve], "cost": [twelve]})).frame
    assert (frame["input_tokens"][0], frame["reported_cost"][0]) == (12, "12")

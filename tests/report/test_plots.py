import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.cbook import is_math_text
from matplotlib.patches import StepPatch

import cacheworth as cw
from cacheworth import report
from tests.builders import SONNET, counts, prompt, segment, trace


def kinds(result):
    with pytest.raises(cw.InputError, match="has no plot 'pie'") as refusal:
        report.plot(result, "pie")
    return str(refusal.value).partition("choose from ")[2].split(", ")


def drawn(ax):
    return dict(zip(*ax.get_legend_handles_labels()[::-1], strict=True))


def heights(layer):
    top, _, floor = layer.get_data()
    return top - floor


def texts(ax):
    return [text.get_text() for text in ax.texts]


@pytest.mark.filterwarnings("error")
def test_every_plot_is_titled_and_lies_within_its_figure(result):
    for kind in kinds(result):
        ax = report.plot(result, kind)
        ax.figure.draw_without_rendering()
        used, page = ax.get_tightbbox(), ax.figure.bbox.padded(1)
        assert page.contains(*used.min) and page.contains(*used.max), kind
        assert ax.get_title("left") and ax.get_xlabel(), kind


def test_a_plot_goes_on_the_axes_given(two_turns):
    figure, (left, right) = pyplot.subplots(1, 2, figsize=(9, 3))
    assert cw.compare(two_turns).plot(ax=right) is right
    assert right.patches and not left.patches
    assert figure.get_figheight() == 3 and len(pyplot.get_fignums()) == 1


def test_bars_and_lines_end_at_each_policys_cost(two_turns):
    comparison = cw.compare(two_turns, ["5m", "1h"], intact=1)
    ends = np.zeros(3)
    for bar in comparison.plot().patches:
        ends[round(bar.get_center()[1])] += bar.get_width()
    assert ends == pytest.approx([0.63, 0.75, 0.60])
    for kind, expected in (("cumulative", [0.63, 0.75, 0.60]), ("savings", [-0.03, -0.15])):
        lines = drawn(comparison.plot(kind)).values()
        assert [line.get_ydata()[-1] for line in lines] == pytest.approx(expected)


def test_a_bar_that_is_cut_off_says_so(tmp_path):
    log = trace(tmp_path, [counts(n, 0, 100_000 * (n > 0), 100_000 * (n == 0)) for n in range(30)])
    ax = cw.compare(log).plot()
    assert ax.get_xlim()[1] < 9
    assert {"off the scale", r"\$9.00"} <= set(texts(ax))


def test_the_timeline_splits_every_prompt_token(tmp_path):
    log = trace(tmp_path, [counts(0, 10, 0, 5000), counts(60, 20, 5000, 700)])
    layers = drawn(report.plot(cw.ledger(log), "timeline"))
    sums = {name: heights(layer).sum() for name, layer in layers.items()}
    assert sums == {"Written": 5700, "Missed (ordinary input)": 30, "Read": 5000}


def test_storage_is_drawn_for_as_long_as_it_is_paid_for(tmp_path):
    parts = (segment("docs", 50_000, "system"), segment("question", 100))
    log = trace(tmp_path, [prompt(0, *parts, model="gemini-2.5-flash")])
    layers = drawn(report.plot(cw.simulate(log, "explicit:1h"), "timeline"))
    held, days, _ = layers["Held in storage (mean)"].get_data()
    assert held @ np.diff(days) * 24 == pytest.approx(50_000, rel=1e-4)


def test_gaps_are_counted_on_each_side_of_the_ttls(tmp_path):
    times = np.cumsum([0, 10, 300, 301, 3600, 3601, 900_000]).tolist()
    log = trace(tmp_path, [counts(at, 5000 + n) for n, at in enumerate(times)])
    names = list(drawn(cw.compare(log).plot("gaps")))
    assert names == ["Within 5m: 2 (33%)", "5m to 1h: 2 (33%)", "Over 1h: 2 (33%)"]


def test_curves_and_maps_turn_at_the_break_even(two_turns):
    """A write and a read beat two plain prompts while their multiples add up to less than 2."""
    asked = {"policies": ["none", "1h"], "intact": 1}
    curves = cw.sweep(two_turns, "long_write_premium", "1,3", **asked).plot()
    assert drawn(curves)["1h"].get_ydata() == pytest.approx([0.33, 0.93])
    assert drawn(curves)["Break-even: 1.9"].get_xdata()[0] == pytest.approx(1.9)
    axes = {"long_write_premium": "1,3", "read_multiple": "0.1,0.5"}
    cells = drawn(cw.sweep(two_turns, axes, **asked).plot())["1h"]
    ends = {round(cell.get_center()[1]): cell.get_x() + cell.get_width() for cell in cells}
    assert ends == pytest.approx({0: 1.9, 1: 1.5})


def test_unknown_is_hatched_and_named(partly_unknown):
    ledger = cw.ledger(partly_unknown)
    bars = report.plot(ledger, "costs")
    assert "unknown" in texts(bars)
    assert drawn(bars)["Unknown"][0].get_hatch() and drawn(bars)["Unknown"][0].get_width() > 0
    for kind in ("spending", "cumulative"):
        assert drawn(report.plot(ledger, kind))["1 round of unknown cost"].get_hatch()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("extra", [{}, {"timestamp": None}, {"model": "acme-1"}])
def test_one_round_is_enough(tmp_path, extra):
    ledger = cw.ledger(trace(tmp_path, [counts(0, 5000, **extra)]))
    for kind in kinds(ledger):
        ax = report.plot(ledger, kind)
        ax.figure.draw_without_rendering()
        assert ax.has_data()


def test_many_rounds_are_binned_and_many_groups_gathered():
    size = 50_000
    frame = pd.DataFrame({"input_tokens": np.full(size, 1000), "model": SONNET}).assign(
        timestamp=pd.date_range("2026-12-01", periods=size, freq="min", tz="UTC"),
        conversation=(np.arange(size) % 100).astype(str),
        cached_input_tokens=0,
        cache_created_tokens=0,
        output_tokens=0,
    )
    ledger = cw.ledger(frame)
    (layer,) = report.plot(ledger, "timeline").findobj(StepPatch)
    assert len(heights(layer)) < 100 and heights(layer).sum() == 1000 * size
    bars = report.plot(ledger, "costs", by="conversation")
    assert bars.get_yticklabels()[-1].get_text() == "89 others"
    assert sum(bar.get_width() for bar in bars.patches) == pytest.approx(150)


@pytest.mark.filterwarnings("error")
def test_names_are_not_read_as_mathematics(tmp_path):
    names = ["$x$", r"$\frac$", r"\$a$", "\x1b[2J", "long" * 500]
    log = trace(tmp_path, [counts(n, 1000, conversation=name) for n, name in enumerate(names)])
    ax = report.plot(cw.ledger(log), "costs", by="conversation")
    ax.figure.draw_without_rendering()
    shown = [label.get_text() for label in ax.get_yticklabels()]
    assert not any(map(is_math_text, shown))
    assert set(names[:3]) <= {re.sub(r"\\\$", "$", text) for text in shown}
    assert ax.get_position().width > 0.4


@pytest.mark.parametrize("held_up", [True, False])
def test_a_choice_that_did_not_hold_up_is_marked(held_up):
    ax = replace(cw.optimize("sample:rag"), held_up=held_up).plot()
    assert any("did not hold up" in text.replace("\n", " ") for text in texts(ax)) != held_up


def test_a_sweep_of_compaction_says_which_line_is_compacted():
    result = cw.sweep("sample:claude-code", "compact_at", "37k,44k")
    ax = result.plot()
    assert list(drawn(ax)) == ["today", "as-recorded, compacted"]
    assert "as-recorded, compacted" in report.as_text(result, width=80)
    assert ax.get_xlabel() == "compact_at (tokens)"
    assert ax.get_ylim()[1] > 1.04 * max(drawn(ax)["today"].get_ydata())


def test_a_legends_total_rounds_like_the_table():
    result = cw.compare("sample:gemini-docs")  # No caching costs $9.255.
    assert "$9.26" in str(result)
    assert r"none: \$9.26" in drawn(result.plot("cumulative"))

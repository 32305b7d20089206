"""Planted misses of prefixes that did not change, and what else an ideal cache does not pay."""

from decimal import Decimal

import pytest

import cacheworth as cw
from tests.analysis.explain.figures import LONG, PLAIN, READ, WRITE, cost, missed, paid, rewritten
from tests.builders import chat_counts, counts, prompt, segment, trace

SYSTEM = segment("system", 4000, "system")


def asked(times, system=SYSTEM, **more):
    return [prompt(t, system, segment(f"q{n}", 100), **more) for n, t in enumerate(times)]


def test_an_expiry_says_by_how_long(tmp_path):
    result = cw.explain(trace(tmp_path, asked([0, 200, 620, 700])), "system:5m")
    assert paid(result) == {"expired": rewritten(4000)}
    assert missed(result, "expired")[["row", "tokens", "expired_by"]].values.tolist() == [
        [2, 4000, 120]
    ]
    assert result.frame["detail"][0] == "2m past the TTL"
    assert missed(result, "first use")["row"].tolist() == [0]
    (fix,) = result.fixes
    assert (fix.policy, fix.saving) == ("system:long", rewritten(4000) - cost(4000, LONG - WRITE))


def test_a_cold_fan_out(tmp_path):
    result = cw.explain(trace(tmp_path, asked([0] * 16)), "system:5m")
    assert paid(result) == {"parallel cold write": rewritten(15 * 4000)}
    assert result.fixes[0].saving == rewritten(15 * 4000)


def test_only_the_first_of_a_late_burst_has_expired(tmp_path):
    result = cw.explain(trace(tmp_path, asked([0, 900, 900, 900])), "system:5m")
    assert paid(result) == {"expired": rewritten(4000), "parallel cold write": rewritten(8000)}


@pytest.mark.parametrize(
    ("tokens", "policy", "cause"),
    [(900, "system:5m", "below the minimum"), (4000, "none", "no mark")],
)
def test_an_uncached_prefix_costs_its_reads_less_the_write_it_spared(
    tmp_path, tokens, policy, cause
):
    result = cw.explain(trace(tmp_path, asked([0, 10, 20], segment("s", tokens, "system"))), policy)
    assert paid(result) == {cause: cost(2 * tokens, PLAIN - READ) - cost(tokens, WRITE - PLAIN)}
    assert result.frame[["rounds", "tokens"]].values.tolist()[0] == [2, 2 * tokens]


@pytest.mark.parametrize(("added", "lost"), [(19, {}), (20, {"outside the lookback": 2000})])
def test_the_lookback(tmp_path, added, lost):
    opening = segment("opening", 2000)
    later = [segment(f"step{n}", 10) for n in range(added)]
    lines = [prompt(0, opening), prompt(10, opening, *later)]
    costs = paid(cw.explain(trace(tmp_path, lines), "conversation:5m"))
    assert costs.pop("unread write") == cost(10 * added, WRITE - PLAIN)
    assert costs == {cause: rewritten(tokens) for cause, tokens in lost.items()}


def test_the_long_ttl_and_writes_that_nothing_reads(tmp_path):
    result = cw.explain(trace(tmp_path, asked([0, 10, 20])), "1h")
    assert paid(result) == {
        "long-TTL premium": cost(4000, LONG - WRITE),
        "unread write": cost(300, LONG - PLAIN),
    }


def test_undated_rounds_get_no_advice_on_the_ttl(tmp_path):
    lines = [line | {"timestamp": None} for line in asked([0, 10, 20])]
    result = cw.explain(trace(tmp_path, lines), "system:1h")
    assert (set(paid(result)), result.fixes) == ({"long-TTL premium"}, [])


def test_pings(tmp_path):
    # Two pings bridge the gap, and two more follow the last call in vain.
    result = cw.explain(trace(tmp_path, asked([0, 600])), "system:5m,ping:4m:8m")
    assert paid(result) == {"pings": cost(4 * 4000, READ)}


def test_a_warm_up_costs_one_more_read(tmp_path):
    result = cw.explain(trace(tmp_path, asked([0] * 4)), "system:5m,prewarm")
    assert paid(result) == {"warm-up calls": cost(4000, READ)}


def test_storage(tmp_path):
    prices = tmp_path / "prices.toml"
    rates = 'input = "1"\ncached_input = "0.1"\noutput = "1"\ncache_storage_per_hour = "2"\n'
    prices.write_text(f'currency = "USD"\n[[models."gemini-2.5-flash".prices]]\n{rates}')
    lines = asked([0, 10, 20], segment("s", 50_000, "system"), model="gemini-2.5-flash")
    result = cw.explain(trace(tmp_path, lines), "explicit:30m", prices=prices)
    # Creation is at the input price, which the ideal pays on its first call instead of a read.
    assert paid(result) == {"storage": cost(50_000, Decimal(2) / 2 + Decimal("0.1"))}


def test_a_best_effort_cache(tmp_path):
    reads = {0: 0, 10: 0, 20: 5120, 100_000: 0}
    lines = [chat_counts(t, 5120, read) for t, read in reads.items()]
    each = cost(5120, Decimal("2.5") - Decimal("1.25"))
    assert paid(cw.explain(trace(tmp_path, lines))) == {"provider miss": each, "expired": each}


def test_a_recorded_expiry(tmp_path):
    lines = [counts(0, 0, 0, 5000), counts(60, 0, 5000, 1000), counts(460, 0, 0, 6000)]
    result = cw.explain(trace(tmp_path, lines))
    assert result.policy is None
    assert result.total_cost == cost(12_000, WRITE) + cost(5000, READ)
    assert paid(result) == {"expired": rewritten(6000)}
    assert missed(result, "expired")["expired_by"].tolist() == [100]
    assert missed(result, "expired")["source"].item().endswith("trace.jsonl:3")

from datetime import date
from decimal import Decimal as D

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cacheworth.accounting import Pricer, Terms
from cacheworth.model.errors import InputError
from cacheworth.model.trace import Trace
from cacheworth.model.usage import Pass, Usage
from tests.accounting.rounds import call

COUNT = st.integers(0, 10**6)


def reason(ledger):
    return ledger.frame["unknown_reason"][0]


@given(COUNT, COUNT, COUNT, COUNT, COUNT)
def test_each_token_is_billed_once(price, plain, read, short, long, output):
    prompt = plain + read + short + long
    totals = price(
        call("full", prompt, read, short + long, output, cache_created_long_tokens=long)
    ).totals()
    bill = (plain * 3 + read * D("0.3") + short * D("3.75") + long * 6 + output * 15) / 10**6
    assert totals["total_cost"] == totals["total_cost_max"] == bill
    assert totals["net_savings"] == D(prompt * 3 + output * 15) / 10**6 - bill
    assert totals["uncached_input_tokens"] == prompt - read


@given(COUNT, COUNT, COUNT, st.booleans(), st.booleans())
def test_the_upper_bound_holds_whatever_was_hidden(price, plain, read, long, no_read, no_write):
    prompt = plain + read + long
    true = price(call("full", prompt, read, long, cache_created_long_tokens=long))
    hidden = price(call("full", prompt, None if no_read else read, None if no_write else long))
    assert hidden.totals().upper_bound >= true.totals()["total_cost"]


@pytest.mark.parametrize(
    ("round_", "cost", "bound", "why"),
    [
        (call("plain", cached=None, written=None), "0.0028", "0.0028", None),
        (call("reads", cached=400, written=None), "0.0022", "0.0022", None),
        (call("nobody", prompt=0, output=0), "0", "0", None),
        (call("nobody", free=True), "0", "0", None),
        (call("z-ai/glm-4.5-air:free", cached=None, reasoning_tokens=101), "0", "0", None),
        (call("reads", cached=None), None, "0.0028", "cached_input_tokens is not reported"),
        (call(written=None), None, "0.0075", "cache_created_tokens is not reported"),
        (call("plain", cached=400), None, None, "no cached_input rate"),
        (call("reads", written=400), None, None, "no cache_write rate"),
        (call("reads", web_search_requests=1), None, None, "no web_search rate"),
        (call("nobody"), None, None, "not in the price table"),
        (call(None), None, None, "names no model"),
        (call(service_tier="priority"), None, None, "no price for this model"),
        (call(output=None), None, None, "output_tokens is not reported"),
        (call(prompt=None), None, None, "input_tokens is not reported"),
        (call(cached=600, written=600), None, None, "than the prompt holds"),
        (call(written=5, cache_created_long_tokens=6), None, None, "long TTL"),
        (call(reasoning_tokens=101), None, None, "reasoning"),
        (call(unknown_reason="audio"), None, None, "audio"),
        (call("tiered", prompt=300_000, summed_calls=9), None, None, "prompt size"),
    ],
)
def test_unknown_is_null_with_a_reason(price, round_, cost, bound, why):
    ledger = price(round_)
    assert ledger.totals()["total_cost"] == (cost and D(cost))
    assert ledger.totals().upper_bound == (bound and D(bound))
    assert why in reason(ledger) if why else not ledger.unknown_reasons


def test_an_unknown_model_has_no_known_zero_for_absent_counts(price):
    totals = price(call("nobody", cached=None, written=None)).totals()
    assert totals["estimated_cached_input_cost"] is totals["estimated_cache_write_cost"] is None


def test_writes_are_ordinary_input_where_the_provider_caches_for_nothing(price):
    assert price(call("gpt-5", 2000, 0, 1024, 0)).totals()["total_cost"] == D("0.0025")


def test_a_write_takes_the_requests_ttl_else_the_default(price):
    asked = price(call(written=1000, output=0, request_ttl=3600))
    assert asked.totals()["total_cost"] == D("0.006")
    assert not any(each.name == "write TTL" for each in asked.assumptions)
    silent = price(call(written=1000, output=0))
    assert (silent.totals()["total_cost"], silent.totals().upper_bound) == (
        D("0.00375"),
        D("0.006"),
    )
    assert any(each.name == "write TTL" for each in silent.assumptions)


def test_absent_as_zero_is_offered_and_stated(price):
    assert "--absent-as-zero" in price(call("reads", cached=None)).notes[0]
    assert price(call("reads", cached=None, output=None)).notes == []
    ledger = price(call("reads", cached=None, written=None), absent_as_zero=True)
    assert (ledger.totals()["total_cost"], ledger.totals()["cached_input_tokens"]) == (
        D("0.0028"),
        0,
    )
    assert any(each.name == "absent cache counts" for each in ledger.assumptions)


@pytest.mark.parametrize(
    ("billed", "written"),
    [("0.301503", 0), ("0.301504", None), ("0.376503", None), ("0.3", None), (None, None)],
)
def test_a_billed_cost_can_show_that_nothing_was_written(price, billed, written):
    ledger = price(call(prompt=100_001, written=None, reported_cost=billed))
    assert ledger.totals()["cache_created_tokens"] == written


def test_passes_have_their_own_model_and_context_length(price):
    passes = (
        Pass("compaction", Usage(150_000, 0, 0, None, 1000)),
        Pass("advisor", Usage(1000, 0, 0, None, 10), "plain"),
        Pass("message", Usage(150_000, 0, 0, None, 100)),
    )
    ledger = price(call("tiered", 301_000, output=1110, passes=passes), call("tiered", 301_000))
    assert ledger.frame["total_cost"].tolist() == [0.31308, 0.604]


def test_a_pass_with_no_price_leaves_the_round_unknown(price):
    ledger = price(call(passes=(Pass("advisor", Usage(5, 0, 0, None, 1), "nobody"),)))
    assert ledger.totals()["total_cost"] is None
    assert "not in the price table" in reason(ledger)


@pytest.mark.parametrize(("billed", "creation"), [(True, D("0.24")), (False, 0), (None, None)])
def test_storage_is_booked_once_beside_generation(price, billed, creation):
    first = call("full", 81_000, 80_000, 80_000, 0, storage_seconds=1800)
    ledger = price(first, call("full", 81_000, 80_000, 0, 0), creation_billed=billed)
    assert ledger.frame["estimated_cache_storage_cost"].tolist() == [0.04, 0]
    assert ledger.totals()["estimated_cost"] == D("0.054")
    assert ledger.totals()["estimated_cache_creation_cost"] == creation
    assert ledger.totals().upper_bound == D("0.094") + (0 if billed is False else D("0.24"))


def test_storage_outlives_a_failed_call_and_a_lost_size_is_unknown(price):
    failed = call(written=3600, storage_seconds=300, kind="failed", unknown_reason="timed out")
    lost = {"model": "full", "kind": "allocation", "storage_seconds": 300}
    frame = price(failed, lost).frame
    assert frame["estimated_cache_storage_cost"].fillna(-1).tolist() == [0.0003, -1]
    assert frame["estimated_cost"].fillna(-1).tolist() == [-1, 0]


def test_tools_and_pings_do_not_pass_for_savings(price):
    assert price(call(web_search_requests=2)).totals()["net_savings"] == 0
    assert price(call(cached=1000, output=0, kind="ping")).totals()["net_savings"] == D("-0.0003")


def test_dates(price, catalog):
    old = call("dated", output=0, timestamp="2026-05-31T23:59:59Z")
    ledger = price(old, call("dated", output=0))
    assert ledger.frame["total_cost"].tolist() == [0.004, 0.002]
    assert f"{catalog.as_of} for 1 round with no date" in str(ledger.assumptions[0])
    assert price(old, prices_at=date(2026, 6, 1)).totals()["total_cost"] == D("0.002")


def test_rows_round_half_to_even(price):
    ledger = price(*(call("tiny", prompt) for prompt in (1, 3, 5)))
    assert ledger.costs["total_cost"].units.tolist() == [0, 2, 2]


def test_large_bills_do_not_wrap(price):
    assert price(*[call("dear", 5_000_000)] * 3).totals()["total_cost"] == 15_000_000
    assert price(call("dear", 10**12)).totals()["total_cost"] == 10**12


def test_currencies(price):
    ledger = price(call(reported_cost="0.0045"), currency="eur", exchange_rate=D("0.9"))
    assert ledger.currency == "EUR"
    assert ledger.totals()["total_cost"] == ledger.totals()["reported_cost"] == D("0.00405")
    for terms in (
        {"currency": "EUR"},
        {"exchange_rate": D(2)},
        {"currency": "EUR", "exchange_rate": D(0)},
    ):
        with pytest.raises(InputError, match="--exchange-rate"):
            price(call(), **terms)


@pytest.mark.parametrize(
    ("round_", "status"),
    [
        (call("claude-sonnet-4-5", 5000, 2000, 3000), "reused"),
        (call("claude-sonnet-4-5", 5000, 0, 3000), "created"),
        (call("claude-sonnet-4-5", 5000), "disabled"),
        (call("claude-sonnet-4-5", 500), "below_minimum"),
        (call("gpt-5", 5000, written=None), "missed"),
        (call("gpt-5", 5000, cached=None), "unknown"),
        (call("gpt-5", 5000, cache_status="fallback"), "fallback"),
    ],
)
def test_cache_status(price, round_, status):
    assert price(round_).frame["cache_status"].fillna("unknown")[0] == status


def test_one_pricer_serves_a_simulation_of_its_trace(catalog):
    trace = Trace.from_columns({name: [value] for name, value in call().items()})
    pricer = Pricer(trace, Terms(catalog))
    simulated = trace.assign(cached_input_tokens=[1000])
    assert pricer.costs(simulated)["total_cost"].total() == D("0.0018")
    assert pricer.ledger().totals()["total_cost"] == D("0.0045")
    assert np.allclose(pricer.rates("cached_input"), 0.3e-6)
    with pytest.raises(ValueError, match="1 rounds"):
        pricer.costs(Trace.concat([trace, trace]))

import json
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cacheworth.catalog import NO_PRICE, TIED, CacheRules, Catalog, Model, Price, prices
from cacheworth.model.errors import InputError
from tests.catalog.lookups import CATALOG, entry, index

HAIKU = "anthropic.claude-haiku-4-5-20251001-v1:0"


@pytest.fixture
def load(tmp_path):
    def load(text):
        (tmp_path / "own.toml").write_text(text)
        return Catalog.load(tmp_path / "own.toml")

    return load


def priced(name, *entries):
    return "".join(f'[[models."{name}".prices]]\n{entry}\n' for entry in entries)


@pytest.mark.parametrize(
    ("named", "logged", "hint"),
    [
        ("claude-sonnet-4-5", "claude-sonnet-4-5-20250929", "anthropic"),
        ("claude-sonnet-4-5-20250929", "claude-sonnet-4-5", None),
        ("claude-sonnet-4-5", "claude-sonnet-4-5@20250929", None),
        ("claude-sonnet-4-5", "anthropic/claude-sonnet-4.5", "openrouter"),
        ("anthropic/claude-sonnet-4-5", "claude-sonnet-4-5", "anthropic"),
        ("anthropic/claude-sonnet-4.5", "anthropic/claude-4.5-sonnet-20250929", "openrouter/Odd"),
        ("deepseek-chat", "deepseek-chat", "some-gateway"),
        ("wafer/deepseek-v4-flash", "deepseek/deepseek-v4-flash-20260423", "openrouter/Wafer"),
        ("groq/llama-x", "llama-x", "Groq"),
        ("meta-llama/llama-x", "openrouter/meta-llama/llama-x", None),
        ("My-Model", "openai/my-model-2026-01-01", None),
        (f"us.{HAIKU}", f"bedrock/us.{HAIKU}", None),
        (f"us-gov.{HAIKU}", f"us-gov.{HAIKU}", "bedrock"),
        (HAIKU, f"eu.{HAIKU}", None),
        ("openai/gpt-5:batch", "openai/gpt-5:batch", "openrouter"),
    ],
)
def test_a_users_name_catches_other_spellings(load, named, logged, hint):
    assert entry(logged, hint, load(priced(named, "input = 77"))).input == 77


@pytest.mark.parametrize(
    ("named", "logged"),
    [
        (f"global.{HAIKU}", f"us.{HAIKU}"),
        (f"us.{HAIKU}", "claude-haiku-4-5"),
        ("gpt-4o", "gpt-4o-2024-05-13"),
        ("gpt-4o-2024-08-06", "gpt-4o-2024-11-20"),
        ("azure/gpt-5", "gpt-5"),
        ("wafer/deepseek-v4-flash", "deepseek-v4-flash"),
        ("glm-4.5-air", "z-ai/glm-4.5-air:free"),
    ],
)
def test_and_leaves_other_models_alone(load, named, logged):
    assert entry(logged, None, load(priced(named, "input = 77"))) == entry(logged)


def test_each_region_prefix_has_its_own_rates(load):
    catalog = load(priced(f"us.{HAIKU}", "input = 7") + priced(f"global.{HAIKU}", "input = 6"))
    assert entry(f"us.{HAIKU}", "bedrock", catalog, region="us-east-1").input == 7
    assert entry(f"global.{HAIKU}", "bedrock", catalog, region="us-east-1").input == 6


def test_rates_are_replaced_whole_and_rules_kept(load):
    catalog = load('currency = "eur"\n' + priced("claude-opus-5", 'input = "4.5"'))
    model = catalog.resolve("claude-opus-5")
    assert [(p.input, p.output) for p in model.prices] == [(Decimal("4.5"), None)]
    assert (model.currency, catalog.resolve("gpt-5").currency) == ("EUR", "USD")
    assert model.cache == CATALOG.resolve("claude-opus-5").cache
    assert index(model, service_tier="standard", region="not_available") == 0
    assert index(model, service_tier="batch") == index(model, region="us") == NO_PRICE


def test_own_rules_without_rates_keep_the_tables_rates(load):
    catalog = load('[models.gpt-5.cache.marks]\nshort_ttl = "2m"')
    assert catalog.resolve("gpt-5").cache.marks.short_ttl == 120
    assert entry("gpt-5", None, catalog) == entry("gpt-5")


def test_models_without_rates(load):
    catalog = load("[models.gpt-5]\n" + priced("mine", ""))
    assert index(catalog.resolve("gpt-5")) == NO_PRICE
    mine = catalog.resolve("mine")
    assert (mine.provider, mine.api, mine.cache) == (None, None, CacheRules())
    assert entry("mine", None, catalog).input is None


@pytest.mark.parametrize(
    "start", ["2026-06-01", "2026-06-01T00:00:00Z", "2026-06-01T02:00:00+02:00", '"2026-06-01"']
)
def test_a_price_change_leaves_the_past_alone(load, start):
    model = load(priced("m", "input = 1", f"effective_from = {start}")).resolve("m")
    assert [index(model, at=at) for at in ("2026-05-31T23:59:59", "2026-06-01")] == [0, 1]


def test_the_most_specific_entry_wins_and_a_tie_is_none(load):
    conditions = ["", "input_tokens_above = 100", "input_tokens_above = 200"]
    model = load(priced("m", *conditions, 'service_tier = "Batch"')).resolve("m")
    assert [index(model, size) for size in (100, 101, 201, -1)] == [0, 1, 2, NO_PRICE]
    assert [index(model, size, service_tier="batch") for size in (100, 101)] == [3, TIED]
    assert index(load(priced("m", "input = 1", "input = 2")).resolve("m")) == TIED


def test_multipliers_stack(load):
    factors = '{service_tier = "batch", factor = 0.5}, {region = "eu", factor = 1.2}'
    catalog = load(f"[models.m]\nmultipliers = [{factors}]\n" + priced("m", "input = 10"))
    assert entry("m", None, catalog, service_tier="batch", region="eu-west-1").input == 6


@pytest.mark.parametrize(
    "line",
    [
        "input = -1",
        "input = nan",
        'input = "NaN"',
        'input = "$3"',
        'input = "3,00"',
        "input = true",
        'input = "1e-999999"',
        "inptu = 3",
        'effective_from = "01/06/2026"',
        'hours_utc = ["1-4"]',
        'weekdays = ["someday"]',
    ],
)
def test_a_bad_value_names_file_model_and_key(load, line):
    with pytest.raises(InputError, match=rf'own\.toml: model "m": prices\.0\.{line.split()[0]}'):
        load(priced("m", line))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("format = 2\nnew_key = 1", "needs a newer cacheworth"),
        ('currency = "$"', "currency code"),
        ("[model.m]", "model: unknown key"),
        ("[models.m]\ninput = 3", "rates belong under"),
        ("[[models.gpt-4.1.prices]]\ninput = 3", "needs quotes"),
    ],
)
def test_a_bad_file_names_the_cause(load, text, cause):
    with pytest.raises(InputError, match=cause):
        load(text)


MONDAY = 1_796_601_600  # 2026-12-07
SCHEDULED = Model(
    "m",
    prices=(
        Price(),
        Price(effective_from="2026-12-14"),
        Price(input_tokens_above=50),
        Price(input_tokens_above=50, hours_utc=["22:00-02:00"], except_dates=["2026-12-09"]),
    ),
)


@given(st.lists(st.tuples(st.integers(0, 100), st.integers(0, 14 * 24)), max_size=30))
def test_selection_in_bulk_equals_the_plain_rule(rounds):
    def plain(size, hour):
        night = (hour % 24 >= 22 or hour % 24 < 2) and hour // 24 != 2
        return (3 if night else 2) if size > 50 else int(hour >= 7 * 24)

    sizes, hours = np.array(rounds, np.int64).reshape(-1, 2).T
    assert SCHEDULED.select(sizes, MONDAY + hours * 3600.0).tolist() == [plain(*r) for r in rounds]


def test_the_sheet_marks_what_is_in_force():
    sheet = prices("gpt-5.6-sol", at="2026-09-01")
    frame = sheet.frame
    plain = frame[frame.applies & frame.service_tier.isna() & frame.region.isna()]
    assert plain.input.tolist() == [4, 8]
    summary = json.loads(json.dumps(sheet.summary()))
    assert [price["applies"] for price in summary["prices"]] == frame.applies.tolist()
    assert summary["cache"]["marks"]["minimum_tokens"] == 1024


def test_the_sheet_of_a_users_model(load, tmp_path):
    load("[models.empty]\n" + priced("m", "input = 1", "effective_from = 2026-06-01"))
    assert prices("m", prices=tmp_path / "own.toml").frame.applies.tolist() == [False, True]
    assert prices("empty", prices=tmp_path / "own.toml").frame.empty


def test_an_unknown_model_gets_suggestions():
    with pytest.raises(InputError, match="did you mean claude-sonnet-4-5"):
        prices("claude-sonet-4-5")
    with pytest.raises(InputError, match="not from 'groq'"):
        prices("gpt-5", provider="groq")

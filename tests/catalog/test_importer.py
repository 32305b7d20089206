import json
import tomllib
from datetime import date
from decimal import Decimal

import pytest

from cacheworth.catalog import Catalog
from cacheworth.catalog.importer import import_prices
from cacheworth.catalog.table import BUNDLED, ProviderFile
from cacheworth.model.errors import InputError
from tests.catalog.lookups import decimals, rates

STEPPED = {"base": 2, "tiers": [{"start": 1000, "price": 4}]}
GENAI_PRICES = [
    {
        "id": "anthropic",
        "models": [
            {
                "id": "claude-test-1",
                "match": {"or": [{"equals": "claude-t1"}, {"starts_with": "claude-test-"}]},
                "prices": [
                    {"prices": {"input_mtok": STEPPED, "cache_read_mtok": 0.2, "output_mtok": 8}},
                    {
                        "constraint": {"start_date": "2026-06-01"},
                        "prices": {"input_mtok": 1, "output_mtok": 4},
                    },
                ],
            }
        ],
    }
]


def listed(provider, input_cost, output_cost, **more):
    costs = {"input_cost_per_token": input_cost, "output_cost_per_token": output_cost}
    return {"litellm_provider": provider, "mode": "chat", **costs, **more}


LITELLM = {
    "claude-test-1": listed(
        "anthropic",
        1e-6,
        4e-6,
        cache_read_input_token_cost=1e-7,
        input_cost_per_token_flex=5e-7,
        output_cost_per_token_flex=2e-6,
        supports_reasoning=True,
    ),
    "claude-test-1-20260101": listed("anthropic", 9e-6, 9e-6),
    "eu.anthropic.claude-test-1-v1:0": listed("bedrock_converse", 1.3e-6, 5.2e-6),
    "deepseek/deepseek-test": listed("deepseek", 1e-6, 1e-6, cache_creation_input_token_cost=0),
}


@pytest.fixture
def sources(tmp_path):
    for name, data in {"genai.json": GENAI_PRICES, "litellm.json": LITELLM}.items():
        (tmp_path / name).write_text(json.dumps(data))
    return tmp_path / "genai.json", tmp_path / "litellm.json"


def test_the_two_sources_complete_each_other(sources, tmp_path):
    import_prices(*sources, tmp_path / "out", checked=date(2027, 3, 4))
    catalog = Catalog.load(tmp_path / "out")
    assert catalog.as_of == date(2027, 3, 4)
    assert rates("claude-t1", catalog=catalog, tokens=1001, at="2026-05-31") == decimals("4 .2 8")
    assert rates("claude-t1", catalog=catalog, tokens=1001) == decimals("1 0.1 4")
    assert rates("claude-t1", catalog=catalog, service_tier="flex") == decimals("0.5 0.05 2")
    assert rates("eu.anthropic.claude-test-1-v1:0", catalog=catalog) == decimals("1.3 0.13 5.2")
    assert rates("claude-test-1-20260101", catalog=catalog) == [9, None, 9]
    assert catalog.resolve("claude-t1").capabilities.reasoning is True
    assert catalog.resolve("claude-test-2") is None
    assert catalog.resolve("deepseek-test").prices[0].cache_write is None


def test_swapped_sources_are_refused_and_nothing_is_written(sources, tmp_path):
    with pytest.raises(InputError, match=r"litellm\.json: not in the form of genai-prices"):
        import_prices(*reversed(sources), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("provider", ["anthropic", "openai", "bedrock", "openrouter", "hosts"])
def test_reading_one_table_equals_parsing_the_file(provider):
    file = ProviderFile(BUNDLED / f"{provider}.toml")
    models = tomllib.loads(file.path.read_text(), parse_float=Decimal)["models"]
    assert {model: file.entry(model) for model in file.ids.values()} == models

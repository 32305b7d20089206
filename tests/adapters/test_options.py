import logging
import tomllib
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pytest

from cacheworth.model.adjustments import (
    Adjusted,
    AdjustmentLog,
    Dropped,
    Option,
    format_adjustments,
    nothing_was_cached,
)
from cacheworth.model.errors import InputError
from cacheworth.model.options import ANSWER_FIELDS, Options, PromptCache
from cacheworth.model.prompts import Level
from cacheworth.model.request import Request

TOOLS, SYSTEM, CONVERSATION = Level
DROPPED = [Dropped(Option.TOP_P, "no such setting")]


def written(toml):
    return Options.validated(tomllib.loads(toml, parse_float=Decimal), "options")


@pytest.mark.parametrize(
    ("toml", "ttls"),
    [
        ("true", {TOOLS: "short", SYSTEM: "short"}),
        ("false", {}),
        ('{ ttl = "Long" }', {TOOLS: "long", SYSTEM: "long"}),
        ('{ scopes = ["Conversation", "system"], ttl = "1h" }', {SYSTEM: 3600, CONVERSATION: 3600}),
        ('{ scopes = "system+tools" }', {TOOLS: "short", SYSTEM: "short"}),
        ('{ system = "1h", conversation = "5m" }', {SYSTEM: 3600, CONVERSATION: 300}),
    ],
)
def test_prompt_cache_as_people_write_it(toml, ttls):
    cache = written(f"prompt_cache = {toml}").prompt_cache
    assert cache.ttls == ttls
    assert PromptCache.of(ttls).ttls == ttls
    assert PromptCache.model_validate(cache.model_dump(exclude_defaults=True)).ttls == ttls


@pytest.mark.parametrize(
    ("toml", "cause"),
    [
        ('reasoning = "none"', 'use thinking = "off"'),
        ("thinking = 0", "positive budget"),
        ("thinking = -1", "positive budget"),
        ("thinking = true", "positive budget"),
        ('prompt_cache.ttl = "forever"', "not a TTL"),
        ('prompt_cache.scopes = ["history"]', "scopes"),
        ("temprature = 1", "unknown key"),
    ],
)
def test_bad_options_name_their_cause(toml, cause):
    with pytest.raises(InputError, match=cause):
        written(toml)


def test_a_schema_from_toml_is_plain_json():
    schema = written("response_format = { minimum = 0.5 }").response_format
    assert type(schema["minimum"]) is float


def test_every_option_has_a_name_and_a_place_in_or_out_of_the_response_key():
    assert set(Option) == set(Options.model_fields) == {*ANSWER_FIELDS, "prompt_cache"}


def test_response_key_follows_thinking_and_not_caching():
    variants = [
        Options(),
        Options(reasoning="low"),
        Options(thinking="off"),
        Options(thinking=2000),
    ]
    assert len({options.response_cache_key() for options in variants}) == 4
    assert Options(prompt_cache=True).response_cache_key() == Options().response_cache_key()


def test_a_tool_result_needs_its_call():
    with pytest.raises(InputError, match="no earlier tool call"):
        Request.validated({"messages": [{"role": "tool", "tool_call_id": "a"}]}, "request")


def test_the_ledger_cell():
    assert format_adjustments([]) is None
    cell = format_adjustments([*DROPPED, Adjusted(Option.THINKING, "500", "1024", "minimum")])
    assert cell == "Dropped(top_p): no such setting; Adjusted(thinking): 500 -> 1024, minimum"


def test_nothing_cached_needs_two_known_zeros():
    found = nothing_was_cached(np.array([0, 0, -1, 5]), np.array([0, -1, 0, 0]))
    assert found.tolist() == [True, False, False, False]


def test_each_client_warns_once_from_any_number_of_threads(caplog):
    for log in AdjustmentLog(), AdjustmentLog():
        with ThreadPoolExecutor(8) as pool:
            for _ in range(100):
                pool.submit(log.report, "openai", "gpt-5", DROPPED)
    assert len(caplog.records) == 2


def test_a_full_log_says_so_once_and_goes_quiet(caplog):
    caplog.set_level(logging.DEBUG, "cacheworth.adjustments")
    log = AdjustmentLog()
    for number in range(260):
        log.report("openai", f"model-{number}", DROPPED)
    assert [record.levelname for record in caplog.records] == ["WARNING"] * 257 + ["DEBUG"] * 4

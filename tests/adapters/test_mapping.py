import re
import tomllib
from pathlib import Path

import pytest

from cacheworth.adapters import ADAPTERS, adapter_for
from cacheworth.adapters.wire import put
from cacheworth.model.adjustments import Option
from cacheworth.model.errors import RefusedError
from cacheworth.model.options import Options

PAGE = (Path(__file__).parents[2] / "docs/providers.md").read_text(encoding="utf-8")
TABLE = PAGE.partition("| API | Model | Options | Sent | Reported |\n")[2].partition("\n\n")[0]
ROWS = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in TABLE.splitlines()[1:]]
EACH_OPTION = {
    "temperature": 0.5,
    "top_p": 0.5,
    "max_tokens": 9000,
    "presence_penalty": 1,
    "frequency_penalty": 1,
    "tools": [{"name": "look"}],
    "tool_choice": "none",
    "response_format": "json",
    "reasoning": "high",
    "thinking": 2000,
    "prompt_cache": True,
}


def inline(toml):
    return tomllib.loads(f"cell = {{{toml}}}")["cell"]


@pytest.mark.parametrize(("api", "name", "options", "sent", "reported"), ROWS)
def test_documented_row(api, name, options, sent, reported, model):
    plan = adapter_for(api).plan(Options(**inline(options)), model(name))
    fields = {}
    for path, value in plan.fields.items():
        if value is not None:
            put(fields, path, value)
    for level, ttl in plan.marks.items():
        put(fields, f"marks.{level.name.lower()}", ttl)
    assert fields == inline(sent)
    assert [str(each).partition(":")[0] for each in plan.adjustments] == re.findall(
        r"\w+\(\w+\)", reported
    )


def test_the_table_covers_every_api_with_controls_of_its_own():
    assert {adapter_for(row[0]).api for row in ROWS} == set(ADAPTERS) - {"litellm"}


@pytest.mark.parametrize("api", ADAPTERS)
def test_no_option_is_dropped_silently(api):
    assert set(EACH_OPTION) == set(Option)
    for name, value in EACH_OPTION.items():
        plan = adapter_for(api).plan(Options(**{name: value}), None)
        assert plan.fields or plan.marks or [each.option for each in plan.adjustments] == [name]


@pytest.mark.parametrize("api", ADAPTERS)
def test_unset_options_change_nothing(api):
    plan = adapter_for(api).plan(Options(), None)
    assert not (plan.fields or plan.marks or plan.adjustments or plan.changes_thinking)


def test_only_thinking_that_is_sent_changes_thinking(model):
    def changes(name, **options):
        return adapter_for("openai-chat").plan(Options(**options), model(name)).changes_thinking

    assert changes("gpt-5", reasoning="low")
    assert not changes("gpt-4o", reasoning="low")
    assert not changes("gpt-5", max_tokens=5)


def test_only_openai_takes_a_long_mark_after_a_short_one(model):
    options = Options(prompt_cache={"system": "short", "conversation": "long"})
    with pytest.raises(RefusedError, match="long TTL"):
        adapter_for("anthropic").plan(options, model("claude-sonnet-4-5"))
    plan = adapter_for("openai-responses").plan(options, model("gpt-5.6-sol"))
    assert list(plan.marks.values()) == [1800, 43200]

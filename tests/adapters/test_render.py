import collections.abc
import copy
import json
import types
import typing
from contextlib import suppress

import pytest
import typing_extensions
from hypothesis import given
from hypothesis import strategies as st

from cacheworth.adapters import (
    adapter_for,
    cache_resource_request,
    parse_requests,
    render,
    request_with_handle,
)
from cacheworth.model.errors import InputError, RefusedError
from cacheworth.model.options import Options, PromptCache
from cacheworth.model.prompts import Level
from cacheworth.model.request import Request

SCHEMA = {"type": "object", "properties": {"cache_control": {"type": "string", "minLength": 1}}}
TOOLS = [{"name": "look", "description": "Looks.", "parameters": SCHEMA}]
REQUEST = Request(
    system=["rules", "more rules"],
    messages=[
        "go",
        {
            "role": "assistant",
            "content": "looking",
            "thought": {"text": "hm", "signature": "c2ln", "id": "rs_1"},
            "tool_calls": [
                {"id": id_, "name": "look", "arguments": {"cache_control": "x"}} for id_ in "ab"
            ],
        },
        {"role": "tool", "tool_call_id": "a", "content": "seen"},
        {"role": "tool", "tool_call_id": "b", "content": ["seen", "too"]},
    ],
)
EVERYTHING = Options(
    temperature=1,
    top_p=1,
    max_tokens=9000,
    presence_penalty=0.5,
    frequency_penalty=0.5,
    tools=TOOLS,
    tool_choice="auto",
    response_format=SCHEMA,
    reasoning="high",
    thinking="adaptive",
    prompt_cache={"tools": "long", "system": "long", "conversation": "short"},
)
MARKED = [
    ("anthropic", "claude-sonnet-4-5"),
    ("bedrock-converse", "us.anthropic.claude-sonnet-4-6"),
    ("bedrock-converse", "us.amazon.nova-lite-v1:0"),
    ("openai-responses", "gpt-5.6-sol"),
    ("openai-chat", "gpt-5.6-sol"),
    ("openrouter", "openrouter/anthropic/claude-sonnet-4.5"),
    ("openrouter", "openrouter/openai/gpt-5.6-sol"),
    ("qwen", "qwen4-max"),
]


def fits(value, hint):
    """Whether JSON has an SDK's type. Stricter than pydantic, which passes over unknown keys."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin in (typing.Required, typing.NotRequired, typing.Annotated):
        return fits(value, arguments[0])
    if origin in (typing.Union, types.UnionType):
        return any(fits(value, member) for member in arguments)
    if origin is typing.Literal:
        return value in arguments
    if origin in (list, collections.abc.Iterable, collections.abc.Sequence):
        return isinstance(value, list) and all(fits(item, arguments[0]) for item in value)
    if typing_extensions.is_typeddict(hint):
        hints = typing.get_type_hints(hint, include_extras=True)
        required = {
            key for key, each in hints.items() if typing.get_origin(each) is typing.Required
        }
        has_keys = isinstance(value, dict) and required <= value.keys() <= hints.keys()
        return has_keys and all(fits(item, hints[key]) for key, item in value.items())
    return isinstance(value, origin or hint)


@pytest.mark.parametrize(
    ("api", "name", "module", "params"),
    [
        (
            "anthropic",
            "claude-sonnet-4-6",
            "anthropic.types.message_create_params",
            "MessageCreateParamsNonStreaming",
        ),
        (
            "anthropic",
            "claude-sonnet-4-5",
            "anthropic.types.message_create_params",
            "MessageCreateParamsNonStreaming",
        ),
        (
            "openai-chat",
            "gpt-5.6-sol",
            "openai.types.chat.completion_create_params",
            "CompletionCreateParamsNonStreaming",
        ),
        (
            "openai-responses",
            "gpt-5.6-sol",
            "openai.types.responses.response_create_params",
            "ResponseCreateParamsNonStreaming",
        ),
    ],
)
def test_bodies_have_the_sdks_types(api, name, module, params):
    hint = getattr(pytest.importorskip(module), params)
    body = render(REQUEST, name, EVERYTHING, api).body
    # The SDK's own methods take sampling settings apart from its request type.
    known = typing.get_type_hints(hint)
    body = {
        key: value
        for key, value in body.items()
        if key in known or key not in ("temperature", "top_p")
    }
    assert fits(body, hint)
    assert not fits({**body, "tools": [{"nmae": "look"}]}, hint)


def test_converse_bodies_pass_botocores_validation():
    from botocore.session import get_session
    from botocore.validate import validate_parameters

    shape = (
        get_session().get_service_model("bedrock-runtime").operation_model("Converse").input_shape
    )
    body = render(REQUEST, "us.anthropic.claude-sonnet-4-6", EVERYTHING).body
    validate_parameters({"modelId": "m", **body}, shape)
    assert body["system"][-1] == {"cachePoint": {"type": "default", "ttl": "1h"}}


@pytest.mark.parametrize("name", ["gemini-2.5-pro", "gemini-3.8-flash"])
def test_gemini_bodies_have_the_sdks_types(name):
    from google.genai import types as genai

    body = render(REQUEST, name, EVERYTHING).body
    contents = [
        genai.Content.model_validate_json(json.dumps(each)) for each in body.pop("contents")
    ]
    config = genai.GenerateContentConfig.model_validate({**body.pop("generationConfig"), **body})
    assert [content.role for content in contents] == ["user", "model", "user"]
    assert config.thinking_config and config.tools[0].function_declarations[0].name == "look"


@given(
    st.sampled_from(MARKED),
    st.dictionaries(st.sampled_from(Level), st.sampled_from(["short", "long"])),
    st.lists(st.text(min_size=1), min_size=1, max_size=3),
    st.booleans(),
)
def test_parsing_a_rendered_request_gives_the_planned_marks(model, target, ttls, texts, is_agent):
    adapter, found = adapter_for(target[0]), model(target[1])
    request = REQUEST if is_agent else Request(system=texts, messages=texts)
    ordered = dict(zip(sorted(ttls), sorted(ttls.values()), strict=True))
    plan = adapter.plan(Options(tools=TOOLS, prompt_cache=PromptCache.of(ordered)), found)
    body = adapter.render(request, plan)
    blocks = adapter.parse(body, found)
    marked = blocks[blocks["mark"] > 0]
    assert marked[["level", "mark"]].tolist() == list(plan.marks.items())
    assert (blocks[-1]["mark"] > 0) == (Level.CONVERSATION in ttls)
    plain = adapter.render(request, adapter.plan(Options(tools=TOOLS), found))
    assert adapter.parse(plain, found)["digest"].tolist() == blocks["digest"].tolist()


@pytest.mark.parametrize(("api", "name"), MARKED)
def test_apply_replaces_the_marks_and_leaves_the_rest(api, name, model):
    adapter, found = adapter_for(api), model(name)
    body = render(REQUEST, name, EVERYTHING, api).body
    original = copy.deepcopy(body)
    changed = adapter.apply(body, adapter.plan(Options(prompt_cache=False), found))
    before, after = adapter.parse(body, found), adapter.parse(changed, found)
    assert before["mark"].any() and not after["mark"].any()
    assert before["digest"].tolist() == after["digest"].tolist()
    assert body == original == adapter.apply(body, adapter.plan(Options(), found))


def test_instructions_become_a_message_to_carry_a_mark(model):
    adapter = adapter_for("openai-responses")
    plan = adapter.plan(Options(prompt_cache={"system": "12h"}), model("gpt-5.6-sol"))
    body = adapter.apply({"instructions": "rules", "input": "hi"}, plan)
    assert "instructions" not in body
    assert body["input"][0]["content"][0]["prompt_cache_breakpoint"]["ttl"] == "12h"


def test_changing_tools_under_replayed_thinking_is_refused_by_model(model):
    adapter, body = adapter_for("anthropic"), render(REQUEST, "claude-sonnet-4-6").body
    assert adapter.apply(body, adapter.plan(Options(tools=TOOLS), model("claude-sonnet-4-6")))[
        "tools"
    ]
    with pytest.raises(RefusedError, match="after an edit"):
        adapter.apply(body, adapter.plan(Options(tools=TOOLS), model("claude-fable-5-1")))


def test_the_default_output_limit_makes_room_for_a_budget():
    assert (
        render(REQUEST, "claude-sonnet-4-5", {"thinking": 8000}).body["max_tokens"] == 8000 + 4096
    )


def test_an_unknown_model_needs_an_api():
    with pytest.raises(InputError, match="pass api"):
        render(REQUEST, "my-model")
    assert render(REQUEST, "my-model", api="openai-chat").body["model"] == "my-model"


def test_gemini_puts_the_schema_first_and_removes_only_its_exact_top_level_copy():
    similar = json.dumps(SCHEMA).replace("1", "true")
    kept = f'"price":1.10,"nested":{{"schema":{json.dumps(SCHEMA)}}},"similar":{similar}'
    said = f'{{"schema":{json.dumps(SCHEMA, sort_keys=True)},{kept}}}'
    request = Request(system="rules", messages=[said, "not JSON"])
    body = render(request, "gemini-2.5-pro", {"response_format": SCHEMA}).body
    instructions, schema = body["systemInstruction"]["parts"]
    assert next(iter(body)) == "systemInstruction" and instructions == {"text": "rules"}
    assert json.loads(schema["text"].partition("\n")[2]) == SCHEMA
    assert [each["parts"][0]["text"] for each in body["contents"]] == [f"{{{kept}}}", "not JSON"]
    assert request.messages[0].content == (said,)


def test_a_resource_and_its_handle_share_the_request_between_them():
    body = render(REQUEST, "gemini-2.5-pro", EVERYTHING).body
    create = cache_resource_request(body, "gemini-2.5-pro", 300)
    live = request_with_handle(body, "cachedContents/a")
    assert set(live) == {"cachedContent", "contents", "generationConfig"}
    added = {"model": "models/gemini-2.5-pro", "ttl": "300s", "cachedContent": "cachedContents/a"}
    assert create | live == body | added


def test_gemini_keeps_a_bodys_spelling(model):
    adapter = adapter_for("gemini")
    config = {"thinking_config": {"thinking_budget": 5}, "top_p": 1}
    body = {"contents": [{"parts": [{"text": "a"}]}], "generation_config": config}
    changed = adapter.apply(body, adapter.plan(Options(thinking="off"), model("gemini-2.5-flash")))
    assert changed == {
        **body,
        "generation_config": {**config, "thinking_config": {"thinking_budget": 0}},
    }


def places(value):
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield value, key
        if isinstance(item, dict | list):
            yield from places(item)


@pytest.mark.parametrize(("api", "name"), [*MARKED[:2], *MARKED[3:6], ("gemini", "gemini-2.5-pro")])
def test_a_mistyped_body_is_refused_or_read_and_never_a_traceback(api, name, model):
    adapter, found = adapter_for(api), model(name)
    body = render(REQUEST, name, EVERYTHING, api).body
    plan = adapter.plan(EVERYTHING, found)
    for parent, key in list(places(body)):
        original = parent[key]
        for parent[key] in None, 3, "a", [], [3], {}, {"type": []}:
            assert len(parse_requests([json.dumps(body).encode()], adapter, found).lengths) == 1
            assert isinstance(adapter.request_columns(body), dict)
            with suppress(RefusedError):
                adapter.apply(body, plan)
        parent[key] = original

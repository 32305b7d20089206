"""The three official SDKs, driven through the offline provider."""

import asyncio
import socket
from decimal import Decimal

import openai
import pytest

from cacheworth.model.errors import InputError
from cacheworth.testing import OfflineProvider, Reply, ToolUse
from tests.testing.sdks import (
    CLAUDE,
    GEMINI,
    GPT,
    KEY,
    MARK,
    OLD_GPT,
    OPENING,
    async_claude,
    async_gpt,
    claude,
    claude_request,
    column,
    counting_words,
    gemini,
    gemini_request,
    gpt,
    gpt_request,
    words,
)

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}}
LOOKUP = ToolUse("weather", {"city": "Oslo"})
RICH = Reply("Let me look.", [LOOKUP], thinking="They want the weather.")


def test_the_guard_of_these_tests_notices_a_socket(no_network):
    with pytest.raises(OSError, match="network is off"):
        socket.socket()
    assert no_network.pop()


def test_claude_is_billed_as_worked_by_hand():
    provider = counting_words(reply=Reply("Because.", output_tokens=20))
    client = claude(provider)
    request = claude_request(words(2000), words(5 - OPENING["anthropic"]))
    first, second = (client.messages.create(**request) for _ in range(2))
    assert first.content[0].text == "Because."
    assert (first.usage.cache_creation_input_tokens, first.usage.input_tokens) == (2000, 5)
    assert (second.usage.cache_read_input_tokens, second.usage.output_tokens) == (2000, 20)
    # 2,000 x (3.75 + 0.30) + 2 x (5 x 3 + 20 x 15), in millionths
    assert provider.ledger().totals()["total_cost"] == Decimal("0.00873")
    assert column(provider.ledger(), "request_id") == [first.id, second.id]


def test_a_claude_agent_loop_reads_all_of_the_turn_before():
    provider = OfflineProvider()
    provider.script(RICH, RICH, "Sunny.")
    client, messages, usages = claude(provider), [{"role": "user", "content": "Weather?"}], []
    while True:
        reply = client.messages.create(
            model="claude-opus-5-5",
            max_tokens=500,
            system=words(2000),
            tools=[{"name": "weather", "input_schema": SCHEMA}],
            messages=messages,
            cache_control=MARK,
        )
        usages.append(reply.usage)
        if reply.stop_reason != "tool_use":
            break
        assert reply.content[-1].input == {"city": "Oslo"}
        result = {"type": "tool_result", "tool_use_id": reply.content[-1].id, "content": "12 C"}
        messages += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": [result]},
        ]
    sizes = column(provider.ledger(), "input_tokens")
    assert [usage.cache_read_input_tokens for usage in usages] == [0, *sizes[:2]]
    assert sizes[0] < sizes[1] < sizes[2]


@pytest.mark.parametrize("by_id", [False, True])
def test_a_responses_agent_loop_reads_all_of_the_turn_before(by_id):
    provider = OfflineProvider()
    provider.script(RICH, LOOKUP, "Sunny.")
    client, items, link = gpt(provider), [{"role": "user", "content": "Weather?"}], {}
    tools = [{"type": "function", "name": "weather", "parameters": SCHEMA}]
    while True:
        reply = client.responses.create(
            model=GPT, instructions=words(2000), tools=tools, input=items, **link
        )
        if (call := reply.output[-1]).type != "function_call":
            break
        result = {"type": "function_call_output", "call_id": call.call_id, "output": "12 C"}
        items = [result] if by_id else [*items, *reply.output, result]
        link = {"previous_response_id": reply.id} if by_id else {}
    sizes = column(provider.ledger(), "input_tokens")
    assert reply.output_text == "Sunny."
    assert column(provider.ledger(), "cached_input_tokens") == [0, *sizes[:2]]
    assert sizes[0] < sizes[1] < sizes[2]


def test_a_chat_agent_loop_reads_in_steps_of_128():
    provider = counting_words()
    provider.script(LOOKUP, "Sunny.")
    client = gpt(provider)
    messages = [{"role": "system", "content": words(2000)}, {"role": "user", "content": "Weather?"}]
    first = client.chat.completions.create(model=OLD_GPT, messages=messages).choices[0]
    (call,) = first.message.tool_calls
    assert (first.finish_reason, call.function.arguments) == ("tool_calls", '{"city":"Oslo"}')
    messages += [first.message, {"role": "tool", "tool_call_id": call.id, "content": "12 C"}]
    second = client.chat.completions.create(model=OLD_GPT, messages=messages)
    assert second.usage.prompt_tokens_details.cached_tokens == 15 * 128


def test_a_gemini_chat_calls_a_function_and_reads_the_turn_before():
    provider, asked = OfflineProvider(), []
    provider.script(RICH, "Sunny.")

    def weather(city: str) -> str:
        """The weather in a city."""
        asked.append(city)
        return "12 C"

    client = gemini(provider)
    config = {"system_instruction": words(6000), "tools": [weather]}
    reply = client.chats.create(model=GEMINI, config=config).send_message("Weather?")
    first, _ = column(provider.ledger(), "input_tokens")
    assert (reply.text, asked) == ("Sunny.", ["Oslo"])
    assert reply.usage_metadata.cached_content_token_count == first


def ask_gemini(provider):
    with gemini(provider) as client:
        client.models.generate_content(**gemini_request(words(5000)))


CALLS = {
    "anthropic": (300, lambda p: claude(p).messages.create(**claude_request(words(5000)))),
    "openai": (1800, lambda p: gpt(p).responses.create(**gpt_request(words(5000)))),
    "gemini": (240, ask_gemini),
}


@pytest.mark.parametrize("sdk", CALLS)
def test_an_entry_is_renewed_by_use_and_expires_when_idle(sdk):
    provider, (ttl, call) = counting_words(implicit_ttl=240), CALLS[sdk]
    for gap in (0, ttl - 1, ttl - 1, ttl):
        provider.advance(gap)
        call(provider)
    read = column(provider.ledger(), "cached_input_tokens")
    assert [tokens >= 5000 for tokens in read] == [False, True, True, False]


def test_a_long_reply_outlasts_its_own_entry():
    provider = counting_words()
    provider.script(Reply("An essay.", output_tokens=16_000))  # 320 s at 50 a second
    client = claude(provider)
    for _ in range(2):
        client.messages.create(**claude_request(words(2000), max_tokens=20_000))
    assert column(provider.ledger(), "cache_status") == ["created", "created"]


def test_claude_streams_the_same_message():
    plain, streamed = OfflineProvider(reply=RICH), OfflineProvider(reply=RICH)
    request = claude_request(words(2000), mark=MARK | {"ttl": "1h"})
    whole = claude(plain).messages.create(**request)

    async def stream_it():
        async with async_claude(streamed).messages.stream(**request) as stream:
            assert [text async for text in stream.text_stream] == ["Let me look."]
            return await stream.get_final_message()

    with claude(OfflineProvider(reply=RICH)).messages.stream(**request) as stream:
        finals = [stream.get_final_message(), asyncio.run(stream_it())]
    for final in finals:
        assert final.usage == whole.usage
        assert final.content[0] == whole.content[0]
        assert final.content[2].input == {"city": "Oslo"}
    assert whole.usage.cache_creation.ephemeral_1h_input_tokens > 0


def test_openai_streams_the_same_response_and_completion():
    provider = counting_words(reply=RICH)
    client = gpt(provider)
    with client.responses.stream(**gpt_request(words(2000))) as stream:
        assert "response.output_text.delta" in [event.type for event in stream]
        final = stream.get_final_response()
    assert (final.output_text, final.output[-1].name) == ("Let me look.", "weather")
    assert final.usage.input_tokens_details.cache_write_tokens == 2000 + OPENING["openai"]

    async def chat(**options):
        messages = [{"role": "user", "content": "Hi"}]
        create = async_gpt(provider).chat.completions.create
        return [c async for c in await create(model=GPT, messages=messages, stream=True, **options)]

    assert not any(chunk.usage for chunk in asyncio.run(chat()))
    chunks = asyncio.run(chat(stream_options={"include_usage": True}))
    assert chunks[0].choices[0].delta.tool_calls[0].function.name == "weather"
    assert chunks[-1].usage.prompt_tokens == 1 + OPENING["openai"]


def test_gemini_streams_sync_and_async():
    provider = counting_words(reply=Reply("Yes.", output_tokens=30, reasoning_tokens=20))
    client, request = gemini(provider), gemini_request(words(5000))

    async def chunks():
        return [chunk async for chunk in await client.aio.models.generate_content_stream(**request)]

    (first,) = client.models.generate_content_stream(**request)
    (second,) = asyncio.run(chunks())
    assert (first.text, first.usage_metadata.cached_content_token_count) == ("Yes.", 0)
    usage = second.usage_metadata
    assert usage.cached_content_token_count == usage.prompt_token_count == 5001 + OPENING["google"]
    assert (usage.candidates_token_count, usage.thoughts_token_count) == (10, 20)


def test_counting_tokens_costs_nothing():
    provider, message = counting_words(), [{"role": "user", "content": words(50)}]
    google = gemini(provider)
    counts = {
        "anthropic": claude(provider)
        .messages.count_tokens(model=CLAUDE, messages=message)
        .input_tokens,
        "openai": gpt(provider).responses.input_tokens.count(model=GPT, input=message).input_tokens,
        "google": google.models.count_tokens(model=GEMINI, contents=words(50)).total_tokens,
    }
    assert counts == {vendor: 50 + OPENING[vendor] for vendor in counts}
    assert provider.ledger().totals().rounds == 0


def test_cache_keys_and_models_do_not_share_entries():
    provider = counting_words()
    client = gpt(provider)
    for model, key in [(GPT, "a"), (GPT, "b"), ("gpt-6.1-sol", "a"), (GPT, "a")]:
        client.responses.create(**gpt_request(words(2000), model=model, prompt_cache_key=key))
    assert column(provider.ledger(), "cached_input_tokens") == [0, 0, 0, 2000 + OPENING["openai"]]


def test_the_tier_asked_for_sets_the_price():
    provider = counting_words()
    for tier in ("default", "flex"):
        gpt(provider).responses.create(model=GPT, input="Hi", service_tier=tier)
    standard, flex = column(provider.ledger(), "total_cost")
    assert flex == pytest.approx(standard / 2)


def test_another_provider_answers_in_its_own_counters():
    provider = counting_words()
    client = openai.OpenAI(
        api_key=KEY, base_url="https://api.deepseek.com", http_client=provider.http_client("openai")
    )
    request = {"model": "deepseek-flash", "messages": [{"role": "user", "content": words(200)}]}
    usages = [client.chat.completions.create(**request).usage for _ in range(2)]
    assert [usage.prompt_cache_hit_tokens for usage in usages] == [0, 192]


def test_a_function_replies_and_a_limit_caps_the_bill():
    provider = counting_words(reply=lambda body: words(len(body["messages"][0]["content"])))
    client = claude(provider)
    short, cut = (client.messages.create(**claude_request("Be brief.", "?" * n)) for n in (7, 500))
    assert (short.usage.output_tokens, short.stop_reason) == (7, "end_turn")
    assert (cut.usage.output_tokens, cut.stop_reason) == (100, "max_tokens")


def test_marks_that_achieve_nothing_are_on_the_ledger():
    provider = counting_words()
    claude(provider).messages.create(**claude_request(words(500)))
    claude(provider).messages.create(**claude_request(words(500), mark=None))
    gpt(provider).responses.create(model=GPT, input="Hi")
    gpt(provider).responses.create(**gpt_request(words(2000), model=OLD_GPT))
    short, unmarked, unasked, ignored = column(provider.ledger(), "adjustments")
    assert "nothing was cached" in short and "takes no cache marks" in ignored
    assert unmarked is unasked is None


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: OfflineProvider().http_client("mistral"), "choose from anthropic"),
        (lambda: OfflineProvider().advance(-1), "not a duration"),
        (lambda: OfflineProvider(policy="5m"), "has no policy"),
        (lambda: OfflineProvider().script({"text": "Hi"}), "not a dict"),
        (lambda: Reply(output_tokens=-1), "not a count"),
    ],
)
def test_mistakes_are_named(mistake, cause):
    with pytest.raises(InputError, match=cause):
        mistake()

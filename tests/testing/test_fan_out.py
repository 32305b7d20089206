"""Calls that start together all write. P is the prefix at the input price."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import pytest

from cacheworth import diff
from tests.testing.sdks import (
    OPENING,
    async_claude,
    async_gpt,
    claude,
    claude_request,
    column,
    counting_words,
    gemini,
    gemini_request,
    gpt_request,
    words,
)

PREFIX, WIDTH = words(10_000), 16


def in_prefixes(provider, input_price):
    totals = provider.ledger().totals()
    spent = totals["estimated_cache_write_cost"] + totals["estimated_cached_input_cost"]
    return spent / (10_000 * Decimal(input_price) / 10**6)


def ask_claude(provider):
    client = async_claude(provider)
    return lambda n, **fields: client.messages.create(
        **claude_request(PREFIX, f"Part {n}", **fields)
    )


def ask_gpt(provider):
    client = async_gpt(provider)
    system = words(10_000 - OPENING["openai"])
    return lambda n, **fields: client.responses.create(**gpt_request(system, f"Part {n}", **fields))


def fan_out(ask, warm):
    async def run():
        if warm:
            await ask(0)
        await asyncio.gather(*map(ask, range(warm, WIDTH)))

    asyncio.run(run())


@pytest.mark.parametrize(("asker", "price"), [(ask_claude, 3), (ask_gpt, 2)])
@pytest.mark.parametrize(("warm", "multiple"), [(False, "20"), (True, "2.75")])
def test_sixteen_ways_under_gather(asker, price, warm, multiple):
    provider = counting_words()
    fan_out(asker(provider), warm)
    assert in_prefixes(provider, price) == Decimal(multiple)


@pytest.mark.parametrize(("warm", "hits"), [(False, 0), (True, 15)])
def test_sixteen_ways_on_gemini(warm, hits):
    provider = counting_words()
    client = gemini(provider)
    fan_out(
        lambda n: client.aio.models.generate_content(**gemini_request(PREFIX, f"Part {n}")), warm
    )
    assert provider.ledger().totals()["cached_input_tokens"] == hits * 10_000


@pytest.mark.parametrize(
    ("asker", "price", "fields"),
    [
        (ask_claude, 3, {"max_tokens": 0}),
        (ask_gpt, 2, {"prompt_cache_options": {"mode": "explicit", "prewarm": True}}),
    ],
)
def test_a_warm_up_writes_and_says_nothing(asker, price, fields):
    provider = counting_words()
    ask = asker(provider)

    async def run():
        await ask(0, **fields)
        await asyncio.gather(*map(ask, range(WIDTH)))

    asyncio.run(run())
    first = provider.ledger().frame.iloc[0]
    assert (first["kind"], first["output_tokens"]) == ("warm-up", 0)
    assert in_prefixes(provider, price) == Decimal("2.85")


def threaded(warm):
    provider = counting_words()
    client = claude(provider)

    def ask(n):
        client.messages.create(**claude_request(PREFIX, words(n + 1)))

    if warm:
        ask(0)
    with provider.together(), ThreadPoolExecutor(4) as pool:
        list(pool.map(ask, range(warm, WIDTH)))
    return provider


@pytest.mark.parametrize(("warm", "multiple"), [(False, "20"), (True, "2.75")])
def test_sixteen_ways_in_threads(warm, multiple):
    provider = threaded(warm)
    assert in_prefixes(provider, 3) == Decimal(multiple)
    assert not diff(provider.ledger(), threaded(warm).ledger()).differs


def test_a_slow_first_call_of_the_sdk_does_not_split_a_fan_out(monkeypatch):
    delays = iter([0, 0.03, 0.06])
    monkeypatch.setattr(
        "anthropic._base_client.get_platform", lambda: time.sleep(next(delays)) or "Linux"
    )
    provider = counting_words()
    ask = ask_claude(provider)

    async def through_a_generator(n):
        async def replies():
            yield await ask(n)

        return [reply async for reply in replies()]

    async def run():
        await asyncio.gather(*map(through_a_generator, range(3)))

    asyncio.run(run())
    assert column(provider.ledger(), "cache_status") == ["created"] * 3


def test_calls_behind_a_semaphore_see_the_ones_they_waited_for():
    provider = counting_words()
    ask, room = ask_claude(provider), asyncio.Semaphore(4)

    async def limited(n):
        async with room:
            await ask(n)

    fan_out(limited, warm=False)
    assert column(provider.ledger(), "cache_status") == ["created"] * 4 + ["reused"] * 12


def test_a_cancelled_call_does_not_stop_the_clock():
    provider = counting_words()
    ask = ask_claude(provider)

    async def abandon():
        await ask(0, mark=None)
        task = asyncio.ensure_future(ask(1))
        while len(provider.trace()) < 2:
            await asyncio.sleep(0)
        task.cancel()

    asyncio.run(abandon())
    claude(provider).messages.create(**claude_request(PREFIX))
    assert column(provider.ledger(), "cache_status")[1:] == ["created", "reused"]


def test_a_second_turn_inside_together_follows_its_first():
    provider = counting_words()
    client, request = claude(provider), claude_request(PREFIX)
    with provider.together():
        reply = client.messages.create(**request)
        request["messages"] += [
            {"role": "assistant", "content": reply.content},
            {"role": "user", "content": "And then?"},
        ]
        client.messages.create(**request)
        client.messages.create(**claude_request(PREFIX, "Something else"))
    assert column(provider.ledger(), "cache_status") == ["created", "reused", "created"]


def test_a_longer_prompt_with_no_reply_in_it_still_races():
    provider = counting_words()
    client, blocks = (
        claude(provider),
        [{"type": "text", "text": "A"}, {"type": "text", "text": "B"}],
    )
    with provider.together():
        client.messages.create(**claude_request(PREFIX, blocks[:1]))
        client.messages.create(**claude_request(PREFIX, blocks))
    assert column(provider.ledger(), "cache_status") == ["created", "created"]

"""Sending each request to the offline provider gives the ledger of bulk replay, row for row."""

import json
import random
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

import cacheworth
from cacheworth.testing import OfflineProvider

START = datetime(2027, 1, 2, tzinfo=UTC)
GAPS = (0, 0, 0.2, 0.5, 3, 3, 40, 299, 300, 301, 1700, 1801, 3599, 3700)
SETTINGS = {"first_token_seconds": 0.5, "output_tokens": 10, "hit_rates": "documented"}
TOOLS = [{"name": "search", "description": "Finds things. " * 400}]
URLS = {
    "anthropic": "https://api.anthropic.com/v1/messages",
    "openai-responses": "https://api.openai.com/v1/responses",
    "openai-chat": "https://api.openai.com/v1/chat/completions",
    "gemini": "https://generativelanguage.googleapis.com/v1beta/models/{}:generateContent",
    "deepseek": "https://api.deepseek.com/chat/completions",
}
POLICIES = {
    "none": False,
    "default": None,
    "short": {"scopes": "tools+system+conversation", "ttl": "short"},
    "long": {"scopes": "tools+system+conversation", "ttl": "long"},
    "system:short": {"system": "short"},
    "system+tools:long": {"scopes": "system+tools", "ttl": "long"},
    "system:long,conversation:short": {"system": "long", "conversation": "short"},
}


def traffic(seed):
    """Interleaved conversations that grow, retry, are edited and outrun the lookback."""
    draw, now = random.Random(seed), 0.0

    def text():
        return f"{draw.random()} " + "lorem ipsum " * draw.choice((5, 200, 900))

    systems = [text() + "rule " * size for size in (0, 3500)]
    chats = [{"system": draw.choice(systems), "messages": [], "free": 0} for _ in range(4)]
    for _ in range(20):
        chat, move = draw.choice(chats), draw.choice(("grow",) * 5 + ("retry", "edit", "burst"))
        messages = chat["messages"] = list(chat["messages"])
        if not messages or move == "edit":
            messages[-1:] = [text()]
        elif move != "retry":
            for _ in range(12 if move == "burst" else 1):
                messages += [{"role": "assistant", "content": f"{draw.random()}"}, text()[:2000]]
        now = round(max(now + draw.choice(GAPS), chat["free"]), 1)
        chat["free"] = now + 1
        yield now, {"system": chat["system"], "messages": messages}


@pytest.mark.parametrize(
    ("model", "api", "policies"),
    [
        ("claude-sonnet-4-6", "anthropic", POLICIES),
        ("claude-haiku-4-5", "anthropic", ["short"]),
        ("gpt-6-sol", "openai-responses", POLICIES),
        ("gpt-6-sol", "openai-chat", ["default", "short"]),
        ("gpt-5.4", "openai-chat", ["default"]),
        ("gemini-3.8-flash", "gemini", ["default"]),
        ("deepseek-flash", "deepseek", ["default"]),
    ],
)
def test_the_two_paths_are_one(tmp_path, model, api, policies):
    url, statuses = URLS[api].format(model), set()
    for seed, policy in enumerate(policies):
        provider, lines = OfflineProvider(start=START, **SETTINGS), []
        client = provider.http_client("openai")
        with provider.together():
            for seconds, request in traffic(seed):
                moment = START + timedelta(seconds=seconds)
                provider.advance((moment - provider.now).total_seconds())
                plain, marked = (
                    cacheworth.render(request, model, {"tools": TOOLS, "prompt_cache": c}, api).body
                    for c in (None, POLICIES[policy])
                )
                client.post(url, json=marked).raise_for_status()
                lines.append({"url": url, "timestamp": moment.isoformat(), "request": plain})
        path = tmp_path / f"{seed}.jsonl"
        path.write_text("\n".join(map(json.dumps, lines)))
        bulk, live = cacheworth.simulate(path, policy, **SETTINGS), provider.ledger()

        # The bulk trace has no responses, and only there does the adapter's plan leave remarks.
        apart = ["request_id", "conversation", "source", "reasoning_tokens", "adjustments"]
        shared = [name for name in live.columns if name in bulk.columns and name not in apart]
        pd.testing.assert_frame_equal(live.frame[shared], bulk.frame[shared], obj=policy)
        assert live.totals()["total_cost"] == bulk.totals()["total_cost"] > 0
        statuses |= set(live.frame["cache_status"])
    assert "reused" in statuses and len(statuses) > 1

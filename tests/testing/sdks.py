"""The official clients, set up as a user would, and prompts of known size."""

import anthropic
import openai
from google import genai

from cacheworth.adapters.tokens import RATES
from cacheworth.testing import OfflineProvider

KEY = "sk-test-not-a-real-key"
CLAUDE, GPT, OLD_GPT, GEMINI = "claude-sonnet-4-6", "gpt-6-sol", "gpt-5.4", "gemini-3.8-flash"
MARK = {"type": "ephemeral"}
OPENING = {vendor: rates.message for vendor, rates in RATES.items()}
"""The tokens that open a message, beside its text."""


def words(count, word="abc"):
    """Four characters a word, so that no word straddles the 512-character chunks."""
    return f"{word} " * count


def counting_words(**settings):
    return OfflineProvider(count_tokens=lambda text: len(text.split()), **settings)


def unchanged(client):
    return client


def claude(provider, hook=unchanged):
    return anthropic.Anthropic(api_key=KEY, http_client=hook(provider.http_client("anthropic")))


def async_claude(provider, hook=unchanged):
    client = hook(provider.async_http_client("anthropic"))
    return anthropic.AsyncAnthropic(api_key=KEY, http_client=client)


def gpt(provider, hook=unchanged):
    return openai.OpenAI(api_key=KEY, http_client=hook(provider.http_client("openai")))


def async_gpt(provider, hook=unchanged):
    return openai.AsyncOpenAI(api_key=KEY, http_client=hook(provider.async_http_client("openai")))


def gemini(provider, hook=unchanged):
    options = {name: hook(client) for name, client in provider.gemini_options().items()}
    return genai.Client(api_key=KEY, http_options=options)


def claude_request(system, question="Why?", mark=MARK, **fields):
    return {
        "model": CLAUDE,
        "max_tokens": 100,
        "system": [{"type": "text", "text": system} | ({"cache_control": mark} if mark else {})],
        "messages": [{"role": "user", "content": question}],
    } | fields


def gpt_request(system, question="Why?", **fields):
    marked = {"type": "input_text", "text": system, "prompt_cache_breakpoint": {"mode": "explicit"}}
    return {
        "model": GPT,
        "input": [
            {"role": "developer", "content": [marked]},
            {"role": "user", "content": question},
        ],
        "prompt_cache_options": {"mode": "explicit"},
    } | fields


def gemini_request(system, question="Why?", **config):
    return {
        "model": GEMINI,
        "contents": question,
        "config": {"system_instruction": system} | config,
    }


def column(ledger, name):
    return ledger.frame[name].astype(object).where(ledger.frame[name].notna(), None).tolist()

"""What a provider refuses reaches the caller as the SDK's usual exception, and costs nothing."""

import anthropic
import openai
import pytest
from google.genai.errors import ClientError

from tests.testing.sdks import (
    GEMINI,
    GPT,
    MARK,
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


def marked(*marks):
    return [{"type": "text", "text": words(600), "cache_control": mark} for mark in marks]


def budget(tokens):
    return {"type": "enabled", "budget_tokens": tokens}


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"system": marked(*[MARK] * 5)}, anthropic.BadRequestError, "at most 4"),
        ({"system": marked(MARK, MARK | {"ttl": "1h"})}, anthropic.BadRequestError, "follow"),
        ({"thinking": budget(10)}, anthropic.BadRequestError, "1024 or more"),
        ({"thinking": budget(2000)}, anthropic.BadRequestError, "greater than"),
        (
            {"model": "claude-opus-5-5", "thinking": {"type": "disabled"}},
            anthropic.BadRequestError,
            "disabled",
        ),
        ({"extra_body": {"temperature": 0, "top_p": 0.9}}, anthropic.BadRequestError, "both"),
        (
            {"model": "claude-opus-4-7", "extra_body": {"temperature": 0}},
            anthropic.BadRequestError,
            "default temperature",
        ),
        ({"max_tokens": 0, "stream": True}, anthropic.BadRequestError, "max_tokens 0"),
        ({"model": "claude-sonet-4-6"}, anthropic.NotFoundError, "not in the price table"),
    ],
)
def test_anthropic(fields, error, cause):
    provider = counting_words()
    provider.script("Kept for the next call.")
    client = claude(provider)
    with pytest.raises(error, match=cause) as raised:
        client.messages.create(**claude_request(words(600)) | fields)
    assert raised.value.body["error"]["type"] in ("invalid_request_error", "not_found_error")
    assert (column(provider.ledger(), "kind"), column(provider.ledger(), "total_cost")) == (
        ["failed"],
        [0],
    )
    reply = client.messages.create(**claude_request("") | {"system": marked(MARK, MARK)})
    assert (reply.content[0].text, reply.usage.cache_read_input_tokens) == (
        "Kept for the next call.",
        0,
    )


@pytest.mark.parametrize(
    ("fields", "error", "cause"),
    [
        ({"prompt_cache_options": {"ttl": "5m"}}, openai.BadRequestError, "30m or 12h"),
        ({"reasoning": {"effort": "minimal"}}, openai.BadRequestError, "effort"),
        ({"previous_response_id": "resp_1"}, openai.BadRequestError, "not found"),
        ({"conversation": "conv_1"}, openai.BadRequestError, "holds no conversations"),
        ({"model": "gpt-99"}, openai.NotFoundError, "not in the price table"),
    ],
)
def test_openai(fields, error, cause):
    with pytest.raises(error, match=cause):
        gpt(counting_words()).responses.create(**gpt_request(words(2000), **fields))


def test_a_response_that_was_not_stored_cannot_be_continued():
    client = gpt(counting_words())
    first = client.responses.create(
        model=GPT, input="Hi", store=False, reasoning={"effort": "none"}
    )
    with pytest.raises(openai.BadRequestError, match="not found"):
        client.responses.create(model=GPT, input="And?", previous_response_id=first.id)


def test_an_endpoint_that_is_not_simulated():
    with pytest.raises(openai.NotFoundError, match="does not serve"):
        gpt(counting_words()).embeddings.create(model="text-embedding-3-small", input="Hi")


@pytest.mark.parametrize(
    ("model", "thinking", "status"),
    [
        (GEMINI, {"thinking_level": "low", "thinking_budget": 100}, "INVALID_ARGUMENT"),
        (GEMINI, {"thinking_level": "minimal"}, "INVALID_ARGUMENT"),
        ("gemini-99", {}, "NOT_FOUND"),
    ],
)
def test_gemini(model, thinking, status):
    client = gemini(counting_words())
    with pytest.raises(ClientError) as raised:
        client.models.generate_content(
            **gemini_request("Hi", thinking_config=thinking) | {"model": model}
        )
    assert raised.value.status == status


@pytest.mark.parametrize(
    "content", [b"{", b"[]", b'{"model": 3}', b'{"model": "claude-sonnet-4-6", "messages": 3}']
)
def test_a_malformed_body(content):
    client = counting_words().http_client("anthropic")
    assert client.post("https://api.anthropic.com/v1/messages", content=content).status_code == 400

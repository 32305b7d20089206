"""Gemini's cache resources. 3.8 Flash: input 1.50, read 0.15, storage 1.00 an hour."""

from datetime import timedelta
from decimal import Decimal

import pytest
from google.genai.errors import ClientError

from tests.testing.sdks import GEMINI, OPENING, column, counting_words, gemini, words


@pytest.fixture
def provider():
    return counting_words()


@pytest.fixture
def client(provider):
    return gemini(provider)


def create(client, tokens=10_000, model=GEMINI, **config):
    config = {"system_instruction": words(tokens), "ttl": "1800s"} | config
    return client.caches.create(model=model, config=config)


def use(client, cache, model=GEMINI, **config):
    config = {"cached_content": cache.name} | config
    return client.models.generate_content(model=model, contents="Why?", config=config)


def test_storage_is_booked_once_on_the_first_use(provider, client):
    cache = create(client)
    usages = [use(client, cache).usage_metadata for _ in range(2)]
    assert [(u.prompt_token_count, u.cached_content_token_count) for u in usages] == [
        (10_001 + OPENING["google"], 10_000)
    ] * 2
    ledger = provider.ledger()
    assert column(ledger, "estimated_cache_storage_cost") == [0.005, 0]
    assert column(ledger, "estimated_cache_creation_cost") == [0.015, 0]
    assert column(ledger, "cache_status") == ["created", "reused"]
    assert any("Gemini API does not say" in str(note) for note in ledger.assumptions)


def test_an_update_changes_the_hours_and_a_deletion_refunds_none(provider, client):
    cache = create(client, display_name="manual")
    provider.advance("20m")
    updated = client.caches.update(name=cache.name, config={"ttl": "2400s"})
    assert updated.expire_time == cache.create_time + timedelta(hours=1)
    assert client.caches.get(name=cache.name).expire_time == updated.expire_time
    assert [each.display_name for each in client.caches.list()] == ["manual"]
    client.caches.delete(name=cache.name)
    assert not list(client.caches.list())
    assert column(provider.ledger(), "kind") == ["allocation"]
    assert provider.ledger().totals()["estimated_cache_storage_cost"] == Decimal("0.01")


def test_use_does_not_renew_a_resource(provider, client):
    cache = create(client)
    provider.advance("29m")
    use(client, cache)
    provider.advance("1m")
    with pytest.raises(ClientError, match="403 PERMISSION_DENIED"):
        use(client, cache)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda c: create(c, tokens=4095), "400 .*min_total_token_count=4096"),
        (lambda c: create(c, ttl="soon"), "400 .*not a duration"),
        (lambda c: create(c, model="gemini-4-neon"), "404 .*createCachedContent"),
        (lambda c: use(c, create(c), system_instruction="More."), "400 .*cannot set"),
        (lambda c: use(c, create(c), tools=[{"google_search": {}}]), "400 .*cannot set"),
        (lambda c: use(c, create(c), model="gemini-3.5-flash"), "400 .*another model"),
        (lambda c: c.caches.get(name="cachedContents/other"), "403 .*not found"),
    ],
)
def test_refusals(client, mistake, cause):
    with pytest.raises(ClientError, match=cause):
        mistake(client)

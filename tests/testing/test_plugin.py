"""The plugin as a user meets it: in a pytest run of their own."""

import subprocess
import sys

import pytest

from cacheworth.testing import CacheChecks
from tests.testing.sdks import claude, claude_request, counting_words, words

APP = """
import anthropic, pytest

def chat(provider, stamp):
    client = anthropic.Anthropic(api_key="none", http_client=provider.http_client("anthropic"))
    for second in range(3):
        text = f"Now: 2027-01-02T10:00:0{second * stamp}. " + "Confidential. " * 2000
        system = [{"type": "text", "text": text, "cache_control": {"type": "ephemeral"}}]
        messages = [{"role": "user", "content": "Hi"}]
        client.messages.create(
            model="claude-sonnet-4-6", max_tokens=50, system=system, messages=messages
        )

def test_stored(offline_provider, cache_checks):
    chat(offline_provider, stamp=STAMP)
    cache_checks.assert_equals_stored("ledgers/chat.csv")

def test_stable(offline_provider, cache_checks):
    chat(offline_provider, stamp=STAMP)
    cache_checks.assert_prefix_stable()
"""


@pytest.fixture
def run(tmp_path, capsys):
    """Runs the app's tests inside this process, which has already paid for the imports."""
    runs = []

    def run(stamp, *options):
        runs.append(path := tmp_path / f"test_app{len(runs)}_{tmp_path.name}.py")
        path.write_text(APP.replace("STAMP", str(stamp)))
        status = pytest.main([str(path), "--import-mode=importlib", "--tb=short", *options])
        return status, capsys.readouterr().out

    return run


def test_a_stored_ledger_is_made_kept_and_broken_by_a_timestamp(run):
    status, shown = run(False)
    assert status == 1 and "no stored ledger" in shown and "--cacheworth-update" in shown
    assert run(False, "--cacheworth-update")[0] == run(False)[0] == 0

    status, shown = run(True)
    assert status == 1 and "2 failed" in shown
    assert "cache_status reused -> created" in shown
    assert "round 2: system changed (a timestamp in system[0], against round 1)" in shown
    assert "Confidential" not in shown and "assertions.py" not in shown
    assert "Confidential" in run(True, "--cacheworth-quote", "-k", "test_stable")[1]


@pytest.mark.cacheworth(first_token_seconds=9, output_tokens=100)
class TestMarks:
    @pytest.mark.cacheworth(first_token_seconds=3)
    def test_the_closest_mark_wins(self, offline_provider):
        start = offline_provider.now
        claude(offline_provider).messages.create(**claude_request("Hi"))
        assert (offline_provider.now - start).total_seconds() == 3 + 100 / 50


def test_loading_the_plugin_imports_nothing_else():
    code = (
        "import sys, pytest; before = set(sys.modules); import cacheworth.testing.plugin;"
        "print(*sorted(set(sys.modules) - before))"
    )
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert loaded.split() == ["cacheworth", "cacheworth.testing", "cacheworth.testing.plugin"]


def test_each_assertion_passes_and_fails():
    provider = counting_words()
    client, checks = claude(provider), CacheChecks(provider)
    with pytest.raises(AssertionError, match="no answered call"):
        checks.assert_no_unknowns()
    for _ in range(2):
        client.messages.create(**claude_request(words(10_000)))
    checks.assert_cost_at_most("0.041")  # 10,000 x (3.75 + 0.30) millionths, and a little more
    checks.assert_hit_rate_at_least(0.49)
    checks.assert_prefix_stable()
    checks.assert_no_dropped_option()
    checks.assert_no_unknowns()

    provider.advance("6m")
    client.messages.create(**claude_request(words(10_000)))
    client.messages.create(**claude_request("Too short to cache."))
    expired = r"round 3: expired \(1m1s past the TTL\); 10,000 tokens, \$0.03"
    with pytest.raises(AssertionError, match=expired):
        checks.assert_cost_at_most("0.041")
    with pytest.raises(AssertionError, match=expired):
        checks.assert_hit_rate_at_least(0.49)
    with pytest.raises(AssertionError, match=r"round 4: Dropped\(prompt_cache\)"):
        checks.assert_no_dropped_option()

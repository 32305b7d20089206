import asyncio
import gc
import gzip
import json
import multiprocessing
import threading

import anthropic
import httpx2
import pytest

import cacheworth
from cacheworth.model.errors import InputError
from cacheworth.testing import OfflineProvider, Recorder, Reply, ToolUse
from tests.testing.sdks import (
    CLAUDE,
    GEMINI,
    GPT,
    KEY,
    MARK,
    OLD_GPT,
    async_claude,
    claude,
    claude_request,
    column,
    gemini,
    gemini_request,
    gpt,
    gpt_request,
    words,
)

SECRET = words(7000, "zebra")
URL = "https://api.anthropic.com/v1/messages"
SETTINGS = {"hit_rates": "documented"}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "trace.jsonl"


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def on_claude(provider, hook):
    client, eager = claude(provider, hook), async_claude(provider, hook)

    async def fan_out():
        await asyncio.gather(*(eager.messages.create(**claude_request(SECRET, q)) for q in "abc"))

    asyncio.run(fan_out())
    client.messages.create(**claude_request(SECRET, mark=None))
    list(client.messages.create(**claude_request(SECRET), stream=True))
    provider.advance("6m")
    client.messages.create(**claude_request(SECRET, mark=MARK | {"ttl": "1h"}, max_tokens=0))
    provider.advance("30m")
    client.messages.create(**claude_request(SECRET, inference_geo="us"))
    client.messages.create(**claude_request("zebra"))


def on_gpt(provider, hook):
    client = gpt(provider, hook)
    client.responses.create(**gpt_request(SECRET, prompt_cache_key="zebra"))
    list(client.responses.create(**gpt_request(SECRET, prompt_cache_key="zebra"), stream=True))
    client.responses.create(**gpt_request(SECRET, service_tier="flex"))
    # An explicit breakpoint does not look back at the entry before it.
    request = gpt_request(SECRET, prompt_cache_key="zebra")
    request["input"][1]["content"] = [request["input"][0]["content"][0] | {"text": "zebra"}]
    del request["input"][0]["content"][0]["prompt_cache_breakpoint"]
    client.responses.create(**request)
    client.responses.create(model=GPT, input=SECRET, prompt_cache_options={"mode": "explicit"})
    chat = {"model": OLD_GPT, "messages": [{"role": "user", "content": SECRET}]}
    client.chat.completions.create(**chat)
    list(
        client.chat.completions.create(**chat, stream=True, stream_options={"include_usage": True})
    )


def on_gemini(provider, hook):
    client = gemini(provider, hook)
    client.models.generate_content(**gemini_request(SECRET))
    list(client.models.generate_content_stream(**gemini_request(SECRET, "zebra?")))
    config = {"system_instruction": SECRET, "ttl": "600s", "display_name": "zebra"}
    used, _ = (client.caches.create(model=GEMINI, config=config) for _ in range(2))
    for _ in range(2):
        client.models.generate_content(
            model=GEMINI, contents="zebra", config={"cached_content": used.name}
        )
    client.caches.update(name=used.name, config={"ttl": "3600s"})
    client.caches.get(name=used.name)
    client.caches.delete(name=used.name)


@pytest.mark.parametrize("calls", [on_claude, on_gpt, on_gemini])
def test_a_recording_replays_to_the_same_ledger_and_holds_no_secret(path, calls):
    provider = OfflineProvider(reply=Reply("zebra", [ToolUse("zebra", {"zebra": 1})], "zebra"))
    with Recorder(path, salt="pepper") as recorder:
        calls(provider, recorder.attach)
    served = provider.ledger()
    replayed = cacheworth.simulate(path, "as-recorded", **SETTINGS)
    assert not cacheworth.diff(served, replayed).rounds()
    assert served.totals()["total_cost"] > 0 and served.totals()["cached_input_tokens"] > 0
    assert column(cacheworth.ledger(path), "estimated_cost") == column(served, "estimated_cost")
    assert not any(secret in path.read_text() for secret in ("zebra", KEY, "pepper"))
    assert (recorder.lost, path.stat().st_mode & 0o077) == (0, 0)


def test_a_recording_answers_for_another_policy(path):
    provider = OfflineProvider()
    with Recorder(path) as recorder:
        for _ in range(2):
            claude(provider, recorder.attach).messages.create(**claude_request(SECRET, mark=None))
    assert cacheworth.simulate(path, "as-recorded").totals()["cached_input_tokens"] == 0
    assert cacheworth.simulate(path, "5m").totals()["cached_input_tokens"] > 7000


def record_one(path, **options):
    with Recorder(path, **options) as recorder:
        claude(OfflineProvider(), recorder.attach).messages.create(**claude_request(SECRET))


def test_only_a_shared_salt_gives_shared_ids(path, monkeypatch):
    monkeypatch.delenv("CACHEWORTH_SALT", raising=False)
    for salt in (None, None, "ours"):
        record_one(path, salt=salt)
    monkeypatch.setenv("CACHEWORTH_SALT", "ours")
    record_one(path)
    first, second, given, inherited = (line["segments"][0]["id"] for line in lines(path))
    assert len({first, second, given}) == 3 and given == inherited


def test_bodies_are_kept_only_on_request(path):
    record_one(path, keep_bodies=True)
    assert lines(path)[0]["request"] == claude_request(SECRET)


EVENTS = [
    b'data: {"type":"message_start","message":{"id":"m","usage":{"input_tokens":9,'
    b'"cache_read_input_tokens":0,"cache_creation_input_tokens":0,"output_tokens":1}}}\n\n',
    b'data: {"type":"message_delta","delta":{},"usage":{"output_tokens":4}}\n\n',
]


def server(recorder, chunks, client=httpx2.Client, **headers):
    def answer(request):
        return httpx2.Response(
            200, headers={"content-type": "text/event-stream"} | headers, content=chunks()
        )

    return recorder.attach(client(transport=httpx2.MockTransport(answer)))


def test_a_stream_passes_chunk_by_chunk_and_is_timed(path, monkeypatch):
    now, sent = [1.8e9], []
    monkeypatch.setattr("cacheworth.testing.recorder.time", lambda: now[0])

    def chunks():
        for event in EVENTS:
            now[0] += 2
            sent.append(event)
            yield event

    with Recorder(path) as recorder:
        client = server(recorder, chunks)
        with client.stream("POST", f"{URL}?key={KEY}", json=claude_request(SECRET)) as response:
            assert [(chunk, len(sent)) for chunk in response.iter_raw()] == [
                (EVENTS[0], 1),
                (EVENTS[1], 2),
            ]
    trace = cacheworth.read(path)
    times = [
        trace.seconds(name)[0] - 1.8e9 for name in ("timestamp", "first_token_at", "finished_at")
    ]
    assert (times, trace.counts("output_tokens")[0]) == ([0, 2, 4], 4)
    assert KEY not in path.read_text()


def test_an_async_compressed_stream(path):
    async def chunks():
        yield gzip.compress(b"".join(EVENTS))

    with Recorder(path) as recorder:
        client = server(recorder, chunks, httpx2.AsyncClient, **{"content-encoding": "gzip"})
        response = asyncio.run(client.post(URL, json=claude_request(SECRET)))
    assert response.content == b"".join(EVENTS)
    assert lines(path)[0]["usage"]["output_tokens"] == 4


def test_a_cut_stream_and_a_lost_call_have_unknown_costs(path):
    def time_out(request):
        raise httpx2.ReadTimeout("slow")

    with Recorder(path) as recorder:
        server(recorder, lambda: iter(EVENTS[:1])).post(URL, json=claude_request(SECRET))
        client = recorder.attach(httpx2.Client(transport=httpx2.MockTransport(time_out)))
        with pytest.raises(httpx2.ReadTimeout):
            client.post(URL, json=claude_request(SECRET))
        gc.collect()
        recorder.flush()
        ledger = cacheworth.ledger(path)
    assert (column(ledger, "kind"), column(ledger, "total_cost")) == (
        ["call", "failed"],
        [None, None],
    )
    assert column(ledger, "input_tokens") == [9, None]


def test_a_refusal_is_free_and_its_message_is_not_kept(path):
    with Recorder(path) as recorder, pytest.raises(anthropic.BadRequestError):
        request = claude_request(SECRET, thinking={"type": "enabled", "budget_tokens": 1})
        claude(OfflineProvider(), recorder.attach).messages.create(**request)
    assert column(cacheworth.ledger(path), "total_cost") == [0]
    assert "budget_tokens" not in path.read_text()


def test_a_failure_inside_never_reaches_the_call(path, caplog):
    with Recorder(path) as recorder:
        path.unlink()
        path.mkdir()
        client = claude(OfflineProvider(), recorder.attach)
        replies = [client.messages.create(**claude_request(SECRET)) for _ in range(2)]
    assert [reply.content[0].text for reply in replies] == ["OK", "OK"]
    assert (recorder.lost, caplog.text.count("A call is missing")) == (2, 1)


def test_a_stalled_disk_does_not_hold_the_call_up(path, monkeypatch):
    disk = threading.Event()
    with Recorder(path) as recorder:
        append = recorder._append
        monkeypatch.setattr(recorder, "_append", lambda line: disk.wait(10) and append(line))
        claude(OfflineProvider(), recorder.attach).messages.create(**claude_request(SECRET))
        assert not lines(path)
        disk.set()
    assert len(lines(path)) == 1


def test_other_traffic_and_a_second_attach_add_nothing(path):
    with Recorder(path) as recorder:
        client = claude(OfflineProvider(), lambda http: recorder.attach(recorder.attach(http)))
        client.messages.count_tokens(model=CLAUDE, messages=[{"role": "user", "content": "Hi"}])
        client.messages.create(**claude_request(SECRET))
    client.messages.create(**claude_request(SECRET))
    assert (len(lines(path)), recorder.lost) == (1, 0)


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_records_into_the_same_trace(path):
    with Recorder(path) as recorder:
        client = claude(OfflineProvider(), recorder.attach)
        client.messages.create(**claude_request(SECRET))
        recorder.flush()
        worker = multiprocessing.get_context("fork").Process(
            target=client.messages.create, kwargs=claude_request(SECRET)
        )
        worker.start()
        worker.join()
    parent, child = lines(path)
    assert parent["segments"] == child["segments"]


def test_mistakes_are_named(path):
    with pytest.raises(InputError, match="cannot be written"):
        Recorder(path / "missing" / "trace.jsonl")
    with Recorder(path) as recorder, pytest.raises(InputError, match="not a client of httpx"):
        recorder.attach(claude(OfflineProvider()))


def test_the_host_behind_openrouter_is_kept():
    from cacheworth.adapters import api_of_url
    from cacheworth.testing.clock import Times
    from cacheworth.testing.exchanges import round_of

    endpoint = api_of_url("https://openrouter.ai/api/v1/chat/completions")
    response = {"provider": "Novita", "usage": {"prompt_tokens": 9}}
    assert round_of(endpoint, Times(1e9), {}, response).provider == "openrouter/Novita"

"""Changed prefixes in request bodies and segments, and their fixes."""

import json
import random
import uuid

import pytest

import cacheworth as cw
from cacheworth.analysis.explain import edits
from tests.analysis.explain.figures import missed, paid, rewritten
from tests.builders import SONNET, at, prompt, segment, trace

MARK = {"type": "ephemeral"}
CALLS = 6


def prose(seed, words=1500):
    return " ".join(random.Random(seed).choices(["refund", "parcel", "invoice", "policy"], k=words))


def tool(name, keys=("type", "description")):
    field = {"type": "string", "description": prose(name, 400)}
    schema = {"type": "object", "properties": {"query": {key: field[key] for key in keys}}}
    return {"name": name, "input_schema": schema}


def call(turn, system=None, tools=None, first="Hello", model=SONNET, mark=MARK, **settings):
    messages = [{"role": "user", "content": first}]
    for n in range(turn):
        messages.append({"role": "assistant", "content": prose(f"answer {n}", 60)})
        messages.append({"role": "user", "content": prose(f"question {n}", 60)})
    body = {"model": model, "max_tokens": 2000, "system": system or prose("system")}
    body |= {"tools": tools or [tool("a"), tool("b")], "messages": messages, **settings}
    body |= {"cache_control": mark} if mark else {}
    return {"api": "anthropic", "timestamp": at(10 * turn), "request": body, "output_tokens": 0}


def stamped(value):
    return f"Context: {value}. {prose('system')}"


def bill(tmp_path, lines):
    return cw.simulate(trace(tmp_path, lines), "as-recorded").totals()["total_cost"]


BUGS = {
    "a timestamp in system": lambda n: {"system": stamped(f"2027-01-02T10:0{n}:00Z")},
    "a date in system": lambda n: {"system": stamped(f"Monday, March {n + 1}, 2027")},
    "a UUID in system": lambda n: {
        "system": stamped(uuid.UUID(int=random.Random(n).getrandbits(128)))
    },
    "an id in system": lambda n: {"system": stamped(f"req_8f{n}Kq2Lx9")},
    "an edit in system": lambda n: {
        "system": stamped(["Ann", "Bob", "Eve", "Joe", "Kim", "Max"][n])
    },
    "a timestamp in messages[0].content": lambda n: {"first": f"It is 10:0{n}. Hello"},
    "reordered tools in tools": lambda n: {
        "tools": [tool(name) for name in ("abcdef" * 2)[n : n + 6]]
    },
    "reordered keys in tools[0]": lambda n: {
        "tools": [tool(name, ("type", "description")[:: 1 if n < 3 else -1]) for name in "ab"]
    },
    "a new value in budget_tokens": lambda n: {
        "thinking": {"type": "enabled", "budget_tokens": 1024 + n}
    },
}
CAUSES = {
    "system": "system",
    "messag": "history",
    "tools": "tools",
    "tools[": "tools",
    "budget": "settings",
}


@pytest.mark.parametrize("named", [True, False])
@pytest.mark.parametrize("finding", BUGS)
def test_a_planted_change_is_found_and_its_fix_priced(tmp_path, finding, named):
    conversation = {"conversation": "c"} if named else {}
    broken = [call(n, **BUGS[finding](n)) | conversation for n in range(CALLS)]
    steady = [call(n, **BUGS[finding](0)) | conversation for n in range(CALLS)]
    saving = float(bill(tmp_path, broken) - bill(tmp_path, steady))
    result = cw.explain(trace(tmp_path, broken))
    top, cause = result.causes[0], CAUSES[finding.partition(" in ")[2][:6]] + " changed"
    assert (top.cause, top.detail) == (cause, finding)
    assert set(paid(result)) == {cause, "unread write"}
    # Block sizes are estimates, which a changed value moves by a token or two.
    assert float(top.cost) == pytest.approx(saving, rel=0.005)
    assert [float(fix.saving) for fix in result.fixes if not fix.policy] == [
        pytest.approx(saving, rel=0.005)
    ]
    assert finding in result.verdict


def test_a_steady_conversation_has_no_change(tmp_path):
    assert set(paid(cw.explain(trace(tmp_path, map(call, range(CALLS)))))) == {"unread write"}


def test_conversations_in_one_file_are_no_change(tmp_path):
    lines = [
        call(n, first=prose(who, 50)) | {"timestamp": at(100 * who + 10 * n)}
        for who in range(3)
        for n in range(4)
    ]
    assert not any(each.cause.is_change for each in cw.explain(trace(tmp_path, lines)).causes)


@pytest.mark.parametrize("conversation", ["c", None])
def test_context_that_is_added_to_the_latest_message_only(tmp_path, conversation):
    lines = [call(n) | {"conversation": conversation} for n in range(1, 5)]
    for n, line in enumerate(lines):
        line["request"]["messages"][-1]["content"] += prose(f"context {n}", 100)
    result = cw.explain(trace(tmp_path, lines))
    assert set(paid(result)) == {"history changed", "unread write"}
    assert missed(result, "history changed")["diverged_at"].tolist() == [
        f"messages[{n}].content" for n in (2, 4, 6)
    ]


def test_one_change_behind_another(tmp_path):
    tools, stamp = BUGS["reordered tools in tools"], BUGS["a timestamp in system"]
    broken = [call(n, **tools(n), **stamp(n)) for n in range(CALLS)]
    steady = [call(n, **tools(0), **stamp(0)) for n in range(CALLS)]
    saving = bill(tmp_path, broken) - bill(tmp_path, steady)
    mends = [fix for fix in cw.explain(trace(tmp_path, broken)).fixes if not fix.policy]
    assert [fix.action for fix in mends] == [
        "Send the tools in a fixed order",
        "Take the timestamp out of system",
    ]
    assert sum(fix.saving for fix in mends) == saving


def test_a_fix_that_needs_marks_too_says_so(tmp_path):
    lines = [call(n, mark=None, **BUGS["a timestamp in system"](n)) for n in range(CALLS)]
    mend, marks = cw.explain(trace(tmp_path, lines)).fixes
    assert (mend.saving, marks.policy) == (0, "short")
    assert marks.saving > 0


def test_a_change_of_model(tmp_path):
    lines = [call(n, model=SONNET if n < 3 else "claude-sonnet-4-6") for n in range(CALLS)]
    result = cw.explain(trace(tmp_path, lines))
    assert missed(result, "model changed")[["row", "against_row"]].values.tolist() == [[3, 2]]


def test_each_round_is_set_against_its_own_conversation(tmp_path):
    lines = [
        call(n, system=stamped(f"10:0{n}:1{who}"), first=prose(f"task {who}", 300))
        | {"timestamp": at(10 * n + 3 * who)}
        for n in range(4)
        for who in range(3)
    ]
    changed = missed(cw.explain(trace(tmp_path, lines)), "system changed")
    later = changed[changed["row"] >= 3]
    assert (later["row"] - later["against_row"]).tolist() == [3] * 9


@pytest.mark.parametrize("value", ["10:0{}:00", "request {0}{0}{0}{0}{0}{0}{0}{0}"])
def test_a_text_that_a_best_effort_cache_reads_in_chunks(tmp_path, value):
    def lines(values):
        for n, each in enumerate(values):
            system = {"role": "system", "content": stamped(value.format(each))}
            messages = [system, {"role": "user", "content": prose(n, 20)}]
            request = {"model": "gpt-4o", "messages": messages}
            yield {
                "api": "openai-chat",
                "timestamp": at(9 * n),
                "request": request,
                "output_tokens": 0,
            }

    saving = bill(tmp_path, lines(range(1, 7))) - bill(tmp_path, lines([1] * 6))
    result = cw.explain(trace(tmp_path, lines(range(1, 7))))
    assert result.causes[0].cause == "system changed"
    assert result.fixes[0].saving == saving > 0


def test_a_sample_of_bodies_speaks_for_the_rest(tmp_path, monkeypatch):
    lines = [call(0, system=stamped(f"10:{n:02}")) | {"timestamp": at(9 * n)} for n in range(30)]
    every = cw.explain(trace(tmp_path, lines))
    monkeypatch.setattr(edits, "FEWEST_READ", 3)
    assert cw.explain(trace(tmp_path, lines)).summary() == every.summary()


def test_prompt_text_appears_only_when_asked_for(tmp_path):
    lines = [call(n, system=f"SECRET \x1b[2J 10:0{n} {prose('system')} HIDDEN") for n in range(3)]

    def shown(**options):
        result = cw.explain(trace(tmp_path, lines), **options)
        tables = result.frame.to_csv() + result.misses.to_csv()
        return tables + json.dumps(result.summary()) + str(result) + result._repr_html_()

    assert "SECRET" not in shown()
    assert "SECRET" in shown(quote=True)
    assert "HIDDEN" not in shown(quote=True)
    assert "\x1b[2J" not in shown(quote=True)


@pytest.mark.parametrize(
    ("changed", "cause", "where", "tokens"),
    [
        (0, "tools changed", "block 1 (tools)", 6000),
        (1, "system changed", "block 2 (system)", 4000),
        (2, "history changed", "block 3 (conversation)", 1000),
    ],
)
def test_segments_name_the_level_and_block(tmp_path, changed, cause, where, tokens):
    first = [segment("t", 2000, "tools"), segment("s", 3000, "system")]
    first += [segment("question", 500), segment("answer", 500)]
    second = [part | {"id": "new"} if n == changed else part for n, part in enumerate(first)]
    lines = [prompt(0, *first, conversation="c"), prompt(10, *second, conversation="c")]
    result = cw.explain(trace(tmp_path, lines), "5m")
    assert paid(result) == {cause: rewritten(tokens)}
    assert missed(result, cause)["diverged_at"].tolist() == [where]
    assert result.fixes[0].saving == rewritten(tokens)


def test_compaction_in_segments(tmp_path):
    system, turns = segment("s", 3000, "system"), [segment(f"t{n}", 4000) for n in range(3)]
    lines = [prompt(0, system, *turns), prompt(10, system, segment("summary", 800))]
    result = cw.explain(trace(tmp_path, [line | {"conversation": "c"} for line in lines]), "5m")
    assert paid(result)["compaction"] == rewritten(800)


@pytest.mark.parametrize("level", ["system", "conversation"])
def test_documents_that_take_turns_are_no_change(tmp_path, level):
    rng, system = random.Random(1), segment("s", 2000, "system")
    lines = [
        prompt(
            10 * n,
            system,
            *(segment(f"doc{d}", 3000, level) for d in rng.sample(range(40), 2)),
            segment(f"q{n}", 50),
        )
        for n in range(40)
    ]
    result = cw.explain(trace(tmp_path, lines), "5m")
    changed = sum(each.tokens for each in result.causes if each.cause.is_change)
    assert changed == 0

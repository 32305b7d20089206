"""The tree and both loops, compiled and interpreted, against the plain oracle."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cacheworth.engine import compiled
from cacheworth.engine.intervals import VISIT, IntervalCache, replay_intervals
from cacheworth.engine.marks import ENTRY, RENEW_OWN, RENEW_SHORT, MarkCache, replay_marks
from cacheworth.engine.tree import Requests, TreeBuilder
from cacheworth.engine.values import Marks, Outcome, Rounds
from cacheworth.model.arrays import UNKNOWN
from cacheworth.model.prompts import BLOCK, PLAIN, Prompts
from tests.engine import oracle

SHORT, LONG, MINIMUM, LOOKBACK = 300, 3600, 250, 3
BLOCKS = [(0, 100), (1, 170), (2, 300)]


@pytest.fixture(params=["interpreted", "compiled"], autouse=True, scope="module")
def engine(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled, "INTERPRETED_ROWS", -1 if request.param == "compiled" else 2**62)
        yield


@st.composite
def calls(draw):
    """Rounds that mostly continue or branch from earlier ones, around the TTLs' edges."""
    now, made = 1000.0, []
    for _ in range(draw(st.integers(1, 14))):
        now += draw(st.sampled_from([0, 0, 1, 2, 100, 200, 299, 300, 301, 3500, 3601]))
        earlier = draw(st.sampled_from([[], *(call["blocks"] for call in made)]))
        kept = earlier[: draw(st.sampled_from([9, 9, 9, 1, 2, 4]))]
        blocks = kept + draw(st.lists(st.sampled_from(BLOCKS), min_size=not kept, max_size=3))
        places = st.sampled_from([len(blocks), *range(1, len(blocks) + 1)])
        made.append(
            {
                "now": now,
                "ready": now + draw(st.sampled_from([0, 2, 150])),
                "scope": draw(st.sampled_from([0, 0, 0, 1])),
                "blocks": blocks,
                "marks": draw(st.dictionaries(places, st.sampled_from([SHORT, LONG]), max_size=4)),
            }
        )
    return made


def grown(builder, batch):
    rows = [(name, tokens, 0, 2, PLAIN) for call in batch for name, tokens in call["blocks"]]
    prompts = Prompts.from_lengths([len(call["blocks"]) for call in batch], np.array(rows, BLOCK))
    unknown, scope = np.full(len(batch), UNKNOWN), np.array([call["scope"] for call in batch])
    ends = prompts.offsets[:-1], prompts.offsets[1:]
    return prompts, builder.add(prompts, Requests(*ends, scope, unknown, unknown, unknown))


def prepared(made):
    builder = TreeBuilder()
    prompts, paths = grown(builder, made)
    tree = builder.tree
    start, ready = (np.array([call[key] for call in made]) for key in ("now", "ready"))
    return prompts, paths, tree, Rounds.plain(start, ready, paths.leaf, tree.tokens[paths.leaf])


@settings(max_examples=150)
@given(calls(), st.booleans())
def test_marks(made, openai):
    prompts, paths, tree, rounds = prepared(made)
    placed = [
        (
            r,
            node := paths.node_of_block[prompts.offsets[r] + n - 1],
            tree.tokens[node],
            ttl,
            LOOKBACK,
        )
        for r, call in enumerate(made)
        for n, ttl in call["marks"].items()
    ]
    marks = Marks.of(*np.array(placed, int).reshape(-1, 5).T)
    first_mark = np.searchsorted(marks.round, np.arange(len(made) + 1))
    cache = MarkCache(MINIMUM, SHORT, RENEW_SHORT if openai else RENEW_OWN, openai)
    out, waits = Outcome.empty(len(made)), np.zeros(len(made), bool)
    entries = np.zeros(len(tree.parent), ENTRY)
    for batch in np.array_split(np.arange(len(made)), 2):
        replay_marks(batch, rounds, marks, first_mark, waits, tree, cache, entries, out)

    caches = [oracle.MarkedCache(MINIMUM, LOOKBACK, SHORT, openai) for _ in range(2)]
    expected = [
        caches[c["scope"]].serve(c["now"], c["ready"], c["blocks"], c["marks"]) for c in made
    ]
    assert list(zip(out.read, out.written, out.written_long, strict=True)) == expected


@settings(max_examples=150)
@given(calls(), st.booleans())
def test_intervals(made, skip_unbranched):
    _, paths, tree, rounds = prepared(made)
    if skip_unbranched:
        ways_out = np.bincount(tree.parent[tree.parent >= 0], minlength=len(tree.parent))
        late_ends = paths.leaf[tree.creator[paths.leaf] != np.arange(len(made))]
        np.add.at(ways_out, late_ends, 1)
        tree = tree._replace(forks=ways_out > 1)
    cache = IntervalCache(MINIMUM, 128, np.array([float(SHORT)]), np.array([1.0]))
    out, waits, draws = (
        Outcome.empty(len(made)),
        np.zeros(len(made), bool),
        np.full(len(made), np.nan),
    )
    visits = np.zeros(len(tree.parent), VISIT)
    replay_intervals(np.arange(len(made)), rounds, draws, waits, tree, cache, visits, out)

    caches = [oracle.IntervalCache(MINIMUM, 128, SHORT) for _ in range(2)]
    assert out.read.tolist() == [
        caches[c["scope"]].serve(c["now"], c["ready"], c["blocks"]) for c in made
    ]


@given(calls())
def test_a_tree_grown_request_by_request_is_the_same(made):
    _, paths, tree, _ = prepared(made)
    builder = TreeBuilder()
    leaves = [grown(builder, [call])[1].leaf[0] for call in made]
    assert leaves == paths.leaf.tolist()
    assert all(map(np.array_equal, builder.tree, tree))
    distinct = {(c["scope"], *c["blocks"][: n + 1]) for c in made for n in range(len(c["blocks"]))}
    assert len(tree.parent) == len(distinct)

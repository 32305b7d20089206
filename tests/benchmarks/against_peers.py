"""The same work on the same input, by us and by a competing tool."""

import math

from tests.benchmarks.bench import agree, agree_with_input
from tests.benchmarks.results import faster

MODEL = "claude-sonnet-4-5"
BLOCK_TOKENS = 512
AGENT_POLICIES = (
    *("none", "as-recorded", "5m", "1h", "ideal"),
    *("5m,ping:4m:30m", "1h,ping:55m:2h", "5m,warm"),
)
HASH_POLICIES = ("5m", "1h", "block1:5m", "block1:1h", "block1:1h,conversation:5m")
SEGMENT_POLICIES = (
    *("none", "as-recorded", "5m", "1h", "tools:5m", "system+tools:5m", "system+tools:1h"),
    "system+tools:1h,conversation:5m",
)


def claude_code(bench):
    """Whole processes on a folder of transcripts."""
    size = bench.scaled(10**9)
    logs = bench.input("inputs.claude_code_logs", size=size)
    adding = (bench.peers.ccusage, "claude", "daily", "--offline", "--json")
    policies = [f"--policy={policy}" for policy in AGENT_POLICIES]
    ledger, ccusage, compare = bench.race(
        lambda: bench.cacheworth("ledger", logs.path, "--by", "day", "--json"),
        lambda: bench.run(*adding, CLAUDE_CONFIG_DIR=logs.path),
        lambda: bench.cacheworth("compare", logs.path, *policies, "--json"),
    )
    agree_with_input(ledger.json, logs)
    theirs = ccusage.json["totals"]
    read, written = theirs["cacheReadTokens"], theirs["cacheCreationTokens"]
    expected = {
        "input_tokens": theirs["inputTokens"] + read + written,
        "cached_input_tokens": read,
        "cache_created_tokens": written,
        "output_tokens": theirs["outputTokens"],
    }
    agree("tokens", {name: ledger.json["totals"][name] for name in expected}, expected)
    agree("policies ranked", len(compare.json["scenarios"]), len(AGENT_POLICIES))
    work = f"`ledger` on {size / 1e6:,.0f} MB of Claude Code logs"
    yield faster(work, ledger.seconds, "ccusage", ccusage.seconds, times=2)
    work = "`compare` with eight policies on the same logs"
    yield faster(work, compare.seconds, "ccusage", ccusage.seconds, times=1)


def pricing(bench):
    """A frame in memory, to exact totals. The peer prices its first rows only."""
    rounds = bench.scaled(10**6)
    table = bench.input("tables.usage_table", ".parquet", rounds=rounds)
    first = bench.input("tables.first_rows", table=table.path, rounds=bench.scaled(20_000))
    shown = first.totals["rounds"]
    ours, theirs = bench.race(
        lambda: bench.call("ours.price_frame", table=table.path, shown=shown),
        lambda: bench.call("theirs.price_rows", path=first.path),
    )
    agree_with_input(ours.output, table)
    pairs = zip(ours.output["costs"], theirs.output["costs"], strict=True)
    agree("costs that differ", [pair for pair in pairs if not math.isclose(*pair)][:3], [])
    work = f"`ledger(read(frame))` on {rounds:,} rows of six models, per row"
    yield faster(work, ours.seconds / rounds, "genai-prices", theirs.seconds / shown, times=300)


def mooncake(bench):
    """Whole processes. The peer replays one policy at one capacity, as we do one policy."""
    trace = _hashes(bench)
    command = (
        *(bench.peers.kvcache_simulator, "run", "--trace", trace.path, "--model", "glm-5.2"),
        *("--block-size", str(BLOCK_TOKENS), "--policies", "lru", "--budgets-gib", "64"),
        *("--format", "json"),
    )
    bench.run(*command, "--max-records", "100")  # It compiles its C++ core on first use.
    ours, theirs = bench.race(
        lambda: bench.cacheworth("simulate", trace.path, "--model", MODEL, "--policy=5m", "--json"),
        lambda: bench.run(*command),
    )
    agree_with_input(ours.json, trace)
    ceiling = theirs.json["ceiling"]
    reads = _ideal_reads(bench, trace, ceiling["measurementStartRequest"])
    agree("tokens read from an unbounded cache", reads, ceiling["hitTokens"])
    work = f"`simulate` on {trace.totals['rounds']:,} Mooncake requests"
    yield faster(work, ours.seconds, "kvcache-simulator", theirs.seconds, times=10)


def further_policy(bench):
    """On a trace already read. The peer's cache holds a tenth of the distinct blocks."""
    trace = _hashes(bench)
    requests = bench.input("tables.block_requests", mooncake=trace.path)
    blocks, distinct = requests.totals["blocks"], requests.totals["distinct"]
    ours, theirs = bench.race(
        lambda: bench.call(
            "ours.further_policy", path=trace.path, model=MODEL, policies=HASH_POLICIES
        ),
        lambda: bench.call("theirs.lru_pass", path=requests.path, capacity=distinct // 10),
    )
    unbounded = bench.call("theirs.lru_pass", path=requests.path, capacity=blocks).output
    hits = round(blocks * (1 - unbounded["miss_ratio"]))
    agree("tokens read from an unbounded cache", _ideal_reads(bench, trace), hits * BLOCK_TOKENS)
    work = f"Each further policy in `compare`, on {blocks:,} blocks"
    yield faster(work, ours.seconds, "libcachesim", theirs.seconds, times=2)


def segments(bench):
    """Eight priced replays of one file, without start-up."""
    trace = bench.input("inputs.segment_trace", ".jsonl", rounds=bench.scaled(20_000, 100))
    ours, theirs = bench.race(
        lambda: bench.call("ours.rank", path=trace.path, policies=SEGMENT_POLICIES),
        lambda: bench.call("theirs.bake_off", path=trace.path),
    )
    agree("policies ranked", ours.output["ranked"], len(SEGMENT_POLICIES))
    reads = bench.call("ours.reads", path=trace.path, policy="as-recorded").output
    agree("tokens read under the trace's own marks", reads, theirs.output["reads"])
    work = f"Eight policies on {trace.totals['rounds']:,} requests in segments"
    replaying = [run.seconds - run.output["reading"] for run in (ours, theirs)]
    yield faster(work, replaying[0], "cacheeconomics", replaying[1], times=50)
    yield faster("The same, with reading", ours.seconds, "cacheeconomics", theirs.seconds, times=50)


def _hashes(bench):
    return bench.input("inputs.mooncake_trace", ".jsonl", requests=bench.scaled(500_000, 1000))


def _ideal_reads(bench, trace, first=0):
    run = bench.call("ours.reads", path=trace.path, policy="ideal", model=MODEL, first=first)
    return run.output

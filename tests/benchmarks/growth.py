"""The same work at one size and at ten times that."""

from functools import partial

from tests.benchmarks.bench import agree_with_input
from tests.benchmarks.results import Row, within

MEMORY_BYTES = 4e9
NOT_QUADRATIC = 20
"""Ten times the input takes a quadratic program 100 times as long."""
USUAL_ROUNDS = 10_000
TABLE_SUFFIXES = (".csv", ".jsonl", ".parquet")


def ten_million(bench):
    """Whole processes, from Parquet to Parquet."""
    sizes = _sizes(bench, 10**7)
    output = ("--json", "-o", bench.scratch / "ledger.parquet")
    for generator, setting, command, *options in (
        ("usage_table", "", "ledger"),
        ("usage_table", " of 6 models and 50 scopes", "simulate", "--policy=1h"),
        ("one_scope", " of one model and scope", "simulate", "--policy=1h"),
    ):
        tables = [bench.input(f"tables.{generator}", ".parquet", rounds=size) for size in sizes]
        run = partial(bench.cacheworth, command, *options, *output)
        runs = bench.race(*(partial(run, table.path) for table in tables))
        for each, table in zip(runs, tables, strict=True):
            agree_with_input(each.json, table)
        yield _growth(f"`{command}` to Parquet on {{}} rounds{setting}", sizes, runs, times=12)
        small, large = (f"{each.peak_bytes / 1e9:.2f} GB" for each in runs)
        met = runs[1].peak_bytes < MEMORY_BYTES
        yield Row("Its peak memory", large, f"at {sizes[0]:,}: {small}", "", "under 4 GB", met)


def conversation(bench):
    """One conversation on a cache with marks and one on a best-effort cache, without start-up."""
    sizes = _sizes(bench, 10_000)
    logs = [bench.input("inputs.long_conversation", ".jsonl", turns=size) for size in sizes]
    runs = _race_on(bench, logs, "ours.replay", policy="5m")
    yield _growth("`simulate` on conversations of {} turns", sizes, runs)


def fan_out(bench):
    """On both kinds of cache, without start-up."""
    sizes = _sizes(bench, 100_000)
    run = partial(bench.call, "ours.fan_out", models=["claude-sonnet-4-5", "gpt-5"])
    runs = bench.race(*(partial(run, width=size) for size in sizes))
    yield _growth("`fanout` of width {}", sizes, runs)


def small_files(bench):
    """Transcripts of two calls each, without start-up."""
    sizes = _sizes(bench, 50_000)
    logs = [bench.input("inputs.claude_code_logs", sessions=size, calls=2) for size in sizes]
    yield _growth("`ledger` on {} small files", sizes, _race_on(bench, logs, "ours.price"))


def readers(bench):
    """`read` alone, on every format that it knows."""
    sizes = _sizes(bench, 10 * USUAL_ROUNDS, least=50)
    for format in bench.call("ours.formats").output:
        for suffix in TABLE_SUFFIXES if format == "table" else [""]:
            if suffix:
                make = partial(bench.input, "tables.usage_table", suffix)
            else:
                make = partial(bench.input, "formats.log", format=format)
            runs = _race_on(bench, [make(rounds=n) for n in sizes], "ours.read", format=format)
            yield _growth(f"`read` of {{}} calls: {format}{suffix}", sizes, runs)


def _sizes(bench, larger, least=10):
    smaller = bench.scaled(larger / 10, least)
    return smaller, 10 * smaller


def _race_on(bench, inputs, function, **arguments):
    runs = bench.race(*(partial(bench.call, function, path=i.path, **arguments) for i in inputs))
    for run, given in zip(runs, inputs, strict=True):
        agree_with_input(run.output, given)
    return runs


def _growth(work, sizes, runs, times=NOT_QUADRATIC):
    small, large = (run.seconds for run in runs)
    return within(work.format(f"{sizes[1]:,}"), large, f"at {sizes[0]:,}", small, times=times)

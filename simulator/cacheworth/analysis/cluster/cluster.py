"""Runs the one-process code on each part of the input, and adds up the results."""

import logging
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, nullcontext
from functools import partial
from os import PathLike, fsdecode
from pathlib import Path
from typing import Any, Final, Self

from cacheworth.accounting import Ledger
from cacheworth.analysis.cluster import jobs
from cacheworth.analysis.cluster.ranking import TODAY, ClusterComparison, PartCost
from cacheworth.analysis.cluster.shuffle import (
    Task,
    calls_once,
    dealt,
    read_shares,
    task,
)
from cacheworth.analysis.cluster.totals import ClusterTotals
from cacheworth.analysis.inputs import ScenarioLike, scenario_of, terms_of
from cacheworth.analysis.ledgers import required_policy
from cacheworth.analysis.replay.schedule import refuse_groups
from cacheworth.model.errors import InputError
from cacheworth.model.files import atomic_folder
from cacheworth.model.notes import Skipped
from cacheworth.model.policy import PolicySet
from cacheworth.model.scenario import Scenario
from cacheworth.model.trace import Trace
from cacheworth.readers.combine import check_input
from cacheworth.readers.options import ReadOptions
from cacheworth.readers.reading import checked_format
from cacheworth.readers.sources import find_sources

Paths = str | PathLike[str] | Iterable[str | PathLike[str]]

PART_BYTES: Final = 32 * 2**20
"""Of Parquet input: somewhat under a million rounds."""
STOCK_POLICIES: Final = ("short", "long")
_CONNECT_SECONDS: Final = 10


class Cluster:
    """A connection to Dask: a scheduler's address, a `Client`, or `local` for this machine's cores.

    `reading` holds the options of `read`. Workers must see the same files at the same paths.
    """

    def __init__(self, scheduler: Any = "local", **reading: Any) -> None:
        format = checked_format(reading.pop("format", None))
        self._options = ReadOptions(format, **reading)
        self._owned = ExitStack()
        self._client = self._connect(scheduler) if isinstance(scheduler, str) else scheduler

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._owned.close()

    def ledger(
        self,
        paths: Paths,
        *,
        by: str | Sequence[str] = (),
        output: str | Path | None = None,
        absent_as_zero: bool = False,
        scenario: ScenarioLike = None,
        **settings: Any,
    ) -> ClusterTotals:
        """Price what was recorded. `output` is a new folder for the rounds, as Parquet files."""
        job = partial(jobs.priced, _portable(scenario, settings), absent_as_zero)
        return self._totals(_Input(paths, self._options, self._threads()), job, by, output)

    def simulate(
        self,
        paths: Paths,
        policy: str | PolicySet | None = None,
        *,
        by: str | Sequence[str] = (),
        output: str | Path | None = None,
        scenario: ScenarioLike = None,
        **settings: Any,
    ) -> ClusterTotals:
        """Replay under one policy. `output` is as for `ledger`."""
        chosen = _portable(scenario, settings)
        policies = required_policy(policy, chosen)
        given = _Input(paths, self._options, self._threads())
        given.divide_by_cache(chosen, [policies])
        return self._totals(given, partial(jobs.simulated, chosen, policies), by, output, policies)

    def compare(
        self,
        paths: Paths,
        policies: str | Sequence[str] | None = None,
        *,
        scenario: ScenarioLike = None,
        **settings: Any,
    ) -> ClusterComparison:
        """Rank policies against the recorded caching, each on each part as a task of its own."""
        chosen = _portable(scenario, settings)
        if chosen.model or chosen.token_ratio or chosen.options.model_fields_set:
            raise InputError("on a cluster, compare varies only the policy; use simulate")
        asked = [policies] if isinstance(policies, str) else policies
        named = [TODAY, *(asked or chosen.policies or STOCK_POLICIES)]
        parsed = {text: PolicySet.parse(text) for text in named}
        given = _Input(paths, self._options, self._threads())
        given.divide_by_cache(chosen, list(parsed.values()))
        tasks = {}
        for text, policy in parsed.items():
            job = partial(jobs.on_part, partial(PartCost.of, scenario=chosen, policy=policy))
            tasks[text] = [task(job, part) for part in given.parts]
        found, skipped = self._run(given, tasks)
        costs = {text: [cost for cost in found[text] if cost] for text in parsed}
        for text, policy in parsed.items():
            refuse_groups(policy, set.intersection(*(cost.absent_groups for cost in costs[text])))
        return ClusterComparison.of(costs, skipped)

    def _totals(
        self,
        given: "_Input",
        job: Callable[[Trace], tuple[Ledger, set[str]]],
        by: str | Sequence[str],
        output: str | Path | None,
        policies: PolicySet | None = None,
    ) -> ClusterTotals:
        keys = [by] if isinstance(by, str) else by
        with nullcontext() if output is None else atomic_folder(output) as folder:
            tasks = []
            for number, part in enumerate(given.parts):
                file = folder and folder / f"part-{number:05}.parquet"
                totalled = partial(jobs.totalled, job, keys, file)
                tasks.append(task(partial(jobs.on_part, totalled), part))
            found, skipped = self._run(given, tasks)
            totals, absent = zip(*filter(None, found), strict=True)
            if policies:
                refuse_groups(policies, set.intersection(*absent))
            return ClusterTotals.added(totals, skipped)

    def _run(self, given: "_Input", tasks: Any) -> tuple[Any, list[Skipped]]:
        from dask.base import compute
        from distributed import KilledWorker

        try:
            surveys, found = compute(given.surveys, tasks, scheduler=self._client)
        except KilledWorker:
            raise InputError(
                "workers keep dying on one part, probably for lack of memory: "
                "one cache scope replays on one worker"
            ) from None
        skipped = [*given.passed_over, *(skip for _, skips in surveys for skip in skips)]
        skipped.sort(key=lambda skip: (skip.file, skip.line or 0))
        check_input(sum(size for size, _ in surveys), skipped, given.names, self._options.strict)
        return found, skipped

    def _threads(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)

    def _connect(self, scheduler: str) -> Any:
        try:
            from distributed import Client, LocalCluster
        except ImportError:
            raise InputError("a cluster needs Dask: pip install 'cacheworth[dask]'") from None
        address = scheduler
        if scheduler == "local":
            address = self._owned.enter_context(
                LocalCluster(
                    host="127.0.0.1",
                    dashboard_address=None,
                    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
                    threads_per_worker=1,
                    silence_logs=logging.ERROR,
                )
            )
        try:
            client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError):
            raise InputError(f"no Dask scheduler answers at {scheduler}") from None
        return self._owned.enter_context(client)


class _Input:
    """The tasks that read some paths, up to parts in which each call is there once."""

    def __init__(self, paths: Paths, options: ReadOptions, threads: int) -> None:
        self.names = [
            fsdecode(p) for p in ([paths] if isinstance(paths, str | PathLike) else paths)
        ]
        found, self.passed_over = find_sources(self.names)
        sources = [source._replace(path=str(Path(source.path).absolute())) for source in found]
        count = max(-(-sum(source.size for source in sources) // PART_BYTES), 2 * threads)
        shares = read_shares(sources, options, count)
        self.surveys = [task(jobs.survey, share) for share in shares]
        self.parts: list[Task] = calls_once(shares, count)

    def divide_by_cache(self, scenario: Scenario, policies: list[PolicySet]) -> None:
        self.parts = dealt(self.parts, partial(jobs.by_cache, scenario, policies), len(self.parts))


def _portable(scenario: ScenarioLike, settings: dict[str, Any]) -> Scenario:
    chosen = scenario_of(scenario, **settings)
    terms_of(chosen)  # A bad price file is refused before any work is sent.
    return chosen.model_copy(update={"prices": chosen.prices and chosen.prices.absolute()})

"""The checks of `cacheworth check`, as assertions."""

from pathlib import Path
from typing import Any, Final

from cacheworth.analysis.checks import Check, Checker, Number
from cacheworth.analysis.diff import ledger_of
from cacheworth.analysis.inputs import scenario_of
from cacheworth.model.errors import InputError
from cacheworth.testing.provider import OfflineProvider

_HOW_TO_UPDATE: Final = "write it with pytest --cacheworth-update"


class CacheChecks:
    """Assertions on an offline provider's calls so far, on a ledger, or on a log.

    Stored ledgers are looked for in `folder`; with `update` they are written and not compared.
    `quote` lets a failure show a little of the prompts. `settings` are scenario keys, for a log.
    """

    def __init__(
        self,
        source: Any,
        *,
        folder: str | Path = ".",
        update: bool = False,
        quote: bool = False,
        **settings: Any,
    ) -> None:
        self._source, self._folder, self._update, self._quote = source, Path(folder), update, quote
        own = source.scenario if isinstance(source, OfflineProvider) else None
        self._scenario = scenario_of(settings.pop("scenario", own), **settings)

    def assert_cost_at_most(self, limit: Number) -> None:
        __tracebackhide__ = True
        _require(self._checker().cost_at_most(limit))

    def assert_hit_rate_at_least(self, share: Number) -> None:
        """The share of all input tokens that were read from a cache, such as 0.8."""
        __tracebackhide__ = True
        _require(self._checker().hit_rate_at_least(share))

    def assert_prefix_stable(self) -> None:
        __tracebackhide__ = True
        _require(self._checker().prefix_stable())

    def assert_no_dropped_option(self) -> None:
        __tracebackhide__ = True
        _require(self._checker().no_dropped_option())

    def assert_no_unknowns(self) -> None:
        __tracebackhide__ = True
        _require(self._checker().no_unknowns())

    def assert_equals_stored(self, name: str | Path) -> None:
        """`name` ends in `.csv`, `.jsonl` or `.parquet`."""
        __tracebackhide__ = True
        checker, path = self._checker(), self._folder / name
        if self._update:
            _require(checker.no_unknowns())
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise InputError(f"{path}: cannot be written: {error.strerror}") from None
            checker.ledger.write(path)
        elif not path.exists():
            raise AssertionError(f"there is no stored ledger {path}; {_HOW_TO_UPDATE}")
        else:
            check = checker.equals(ledger_of(path, scenario=self._scenario))
            _require(
                check._replace(details=(*check.details, f"if that is meant, {_HOW_TO_UPDATE}"))
            )

    def _checker(self) -> Checker:
        source = self._source
        source = source.ledger() if isinstance(source, OfflineProvider) else source
        return Checker(ledger_of(source, scenario=self._scenario), self._scenario, self._quote)


def _require(check: Check) -> None:
    __tracebackhide__ = True
    if not check.passed:
        raise AssertionError(str(check))

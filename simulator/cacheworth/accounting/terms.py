"""Everything besides the trace that decides a bill."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from fractions import Fraction

from cacheworth.catalog import Catalog
from cacheworth.model.errors import InputError
from cacheworth.model.ledger_columns import LOGGED_CURRENCY

_SMALLEST_RATE, _LARGEST_RATE = Decimal("1e-9"), Decimal("1e9")


@dataclass(frozen=True)
class Terms:
    catalog: Catalog
    prices_at: date | None = None
    """Price every round at this date instead of its own."""
    currency: str | None = None
    exchange_rate: Decimal | None = None
    """Units of `currency` for one unit of the currency that prices are listed in."""
    absent_as_zero: bool = False
    """Take a cache count that the log leaves out as 0."""
    creation_billed: bool | None = None
    """Whether creating a cache resource costs its tokens, where the table does not say."""

    def __post_init__(self) -> None:
        if self.exchange_rate is None:
            return
        if not self.currency:
            raise InputError("--exchange-rate needs --currency, the currency to convert to")
        rate = Decimal(str(self.exchange_rate))
        if not (rate.is_finite() and _SMALLEST_RATE <= rate <= _LARGEST_RATE):
            raise InputError(f"--exchange-rate must be a positive number up to 1e9, not {rate}")

    def exchange(self, listed: Set[str]) -> tuple[str, dict[str, Fraction]]:
        """The ledger's currency, and the factor that takes each convertible currency to it."""
        target = (self.currency or min(listed, default=LOGGED_CURRENCY)).strip().upper()
        foreign = sorted(listed - {target})
        if len(foreign) > 1 or (foreign and self.exchange_rate is None):
            raise InputError(
                f"the models are priced in {' and '.join(sorted(listed))}, and currencies are "
                f"never mixed; --currency {target} with --exchange-rate converts one other"
            )
        factors = {target: Fraction(1)}
        if self.exchange_rate is not None:
            source = foreign[0] if foreign else LOGGED_CURRENCY
            factors.setdefault(source, Fraction(str(self.exchange_rate)))
        return target, factors

"""One entry of a price list: rates, and the conditions under which they apply."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal, InvalidOperation
from typing import Annotated, Final, Self

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, model_validator

from cacheworth.catalog.labels import condition_label, tier_label
from cacheworth.model.written import Written

TOKEN_RATES: Final = ("input", "cached_input", "cache_write", "cache_write_long", "output")
RATES: Final = (*TOKEN_RATES, "cache_storage_per_hour", "web_search")
LABELS: Final = ("service_tier", "speed", "region")
WEEKDAYS: Final = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

MAX_RATE: Final = 10**9
MAX_DECIMALS: Final = 30
DAY: Final = 86400


def _rate(value: object) -> Decimal:
    try:
        rate = Decimal(str(value))
    except InvalidOperation:
        raise ValueError(
            f"{value!r} is not a number; write it like 3 or 0.30, with no currency sign or comma"
        ) from None
    if not rate.is_finite() or not 0 <= rate <= MAX_RATE:
        raise ValueError(f"{value} is not between 0 and {MAX_RATE:,}")
    if int(rate.as_tuple().exponent) < -MAX_DECIMALS:
        raise ValueError(f"more than {MAX_DECIMALS} decimals")
    return rate.copy_abs()


def instant(value: object) -> datetime:
    """A date, a time or the ISO spelling of either. With no zone it is UTC."""
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(
            f"{value!r} is not a date; write it like 2026-06-01 or 2026-06-01T12:00:00Z"
        ) from None
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def _day_span(text: str) -> tuple[int, int]:
    clock = r"\s*([01]?\d|2[0-3]|24(?=:00)):([0-5]\d)\s*"
    found = re.fullmatch(f"{clock}-{clock}", text)
    if not found:
        raise ValueError(f"{text!r} is not a span of hours; write it like 01:00-04:00")
    from_hour, from_minute, to_hour, to_minute = map(int, found.groups())
    return from_hour * 3600 + from_minute * 60, to_hour * 3600 + to_minute * 60


def _hours(text: str) -> str:
    _day_span(text)
    return text


def _weekday(text: str) -> str:
    for day in WEEKDAYS:
        if text.strip().lower() in (day, day[:3]):
            return day
    raise ValueError(f"{text!r} is not a day of the week")


Rate = Annotated[Decimal, BeforeValidator(_rate)]
Instant = Annotated[datetime, BeforeValidator(instant)]
Label = Annotated[str | None, AfterValidator(condition_label)]


class Scope(Written):
    """The period and the kind of service that something applies to."""

    effective_from: Instant | None = None
    effective_until: Instant | None = None
    """The first moment at which it no longer applies."""
    service_tier: Annotated[str | None, AfterValidator(tier_label)] = None
    speed: Label = None
    region: Label = None

    @model_validator(mode="after")
    def _ends_after_start(self) -> Self:
        if self.starts >= self.ends:
            raise ValueError("effective_until must be later than effective_from")
        return self

    @property
    def starts(self) -> float:
        return self.effective_from.timestamp() if self.effective_from else -float("inf")

    @property
    def ends(self) -> float:
        return self.effective_until.timestamp() if self.effective_until else float("inf")


class Price(Scope):
    """Rates per million tokens; `web_search` is per 1,000 requests. None is unknown."""

    input_tokens_above: NonNegativeInt | None = None
    hours_utc: tuple[Annotated[str, AfterValidator(_hours)], ...] = ()
    weekdays: tuple[Annotated[str, AfterValidator(_weekday)], ...] = ()
    except_dates: tuple[date, ...] = ()

    input: Rate | None = None
    cached_input: Rate | None = None
    cache_write: Rate | None = None
    cache_write_long: Rate | None = None
    output: Rate | None = None
    cache_storage_per_hour: Rate | None = None
    web_search: Rate | None = None

    source: str | None = None
    checked: Annotated[str, BeforeValidator(str)] | None = None

    def week_spans(self) -> list[tuple[int, int]]:
        """When it applies, in seconds since Monday 00:00 UTC; empty if at all times."""
        if not (self.hours_utc or self.weekdays):
            return []
        spans = []
        for start, end in map(_day_span, self.hours_utc or ["00:00-24:00"]):
            spans += [(start, end)] if start < end else [(0, end), (start, DAY)]
        days = [WEEKDAYS.index(day) * DAY for day in self.weekdays or WEEKDAYS]
        return [(day + start, day + end) for day in days for start, end in spans]

    def excepted_spans(self) -> list[tuple[float, float]]:
        """The days on which it does not apply, in seconds since 1970."""
        starts = [instant(day).timestamp() for day in self.except_dates]
        return [(start, start + DAY) for start in starts]


class Multiplier(Scope):
    """A tier, speed or region whose token rates are a multiple of the standard ones."""

    factor: Rate
    cached_input_factor: Rate | None = None
    """Set where reads are scaled differently from the rest."""
    source: str | None = None

    @model_validator(mode="after")
    def _names_one_label(self) -> Self:
        if sum(getattr(self, label) is not None for label in LABELS) != 1:
            raise ValueError(f"a multiplier needs exactly one of {', '.join(LABELS)}")
        return self

"""Whether a name in a user's price file means the model that a log names."""

from typing import NamedTuple

from cacheworth.catalog.labels import ANY_REGION, condition_label, provider_name
from cacheworth.catalog.lookup import Listing
from cacheworth.catalog.names import VENDORS, Name


class Spelling(NamedTuple):
    """A name, as written and as understood."""

    text: str
    name: Name
    listing: Listing | None
    billers: tuple[str, ...] = ()
    """The provider and the host that the log names."""


def closeness(own: Spelling, logged: Spelling) -> tuple[bool, ...]:
    """How well a name in the user's file fits a logged one; empty if it is another model."""
    ours, theirs = own.name, logged.name
    if own.text != logged.text and not (
        _same_model(own, logged) and _covers(ours, theirs) and _seller(own) in _sellers_for(logged)
    ):
        return ()
    return (
        own.text == logged.text,
        ours.variant == theirs.variant,
        ours.region == theirs.region,
        _seller(own) in logged.billers[1:],
        _seller(own) in (_seller(logged), *logged.billers),
        _date_digits(ours) == _date_digits(theirs),
        ours.bare == theirs.bare,
        ours.bare == ours.undated,
    )


def _covers(ours: Name, theirs: Name) -> bool:
    """A name with a region, variant or date speaks for that one alone."""
    if ours.variant != theirs.variant and (ours.variant or theirs.variant == "free"):
        return False
    if ours.region == ANY_REGION:
        if condition_label(theirs.region) is None:
            return False
    elif ours.region not in (None, theirs.region):
        return False
    return len({_date_digits(ours), _date_digits(theirs)} - {""}) < 2


def _sellers_for(logged: Spelling) -> tuple[str | None, ...]:
    """A plain name covers every seller of the model; a cloud's or router's covers only its own."""
    return (None, *VENDORS, _seller(logged), provider_name(logged.name.maker), *logged.billers)


def _date_digits(name: Name) -> str:
    return "".join(filter(str.isdigit, name.bare.removeprefix(name.undated)))


def _seller(spelling: Spelling) -> str | None:
    if spelling.listing:
        return spelling.listing.provider
    return spelling.name.platform or provider_name(spelling.name.maker)


def _same_model(own: Spelling, logged: Spelling) -> bool:
    if own.listing and logged.listing:
        return (own.listing.original or own.listing.own) == (
            logged.listing.original or logged.listing.own
        )
    return own.name.bare in (logged.name.bare, logged.name.undated)

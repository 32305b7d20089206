"""What the cache did for each round, as far as its counts show."""

from typing import Any

import numpy as np

from cacheworth.accounting.bill import labelled
from cacheworth.accounting.charges import Charges, allocates
from cacheworth.accounting.rates import Tariff
from cacheworth.model.arrays import UNKNOWN


def cache_status(charges: Charges) -> Any:
    """The trace's own status where it has one, else the one that follows from the counts."""
    trace, rates = charges.trace, charges.rates
    cached, created = trace.counts("cached_input_tokens"), trace.counts("cache_created_tokens")
    consistent = ~charges.overfull
    untouched = (cached == 0) & (charges.written == 0) & (charges.prompt > 0)
    only_when_asked = untouched & rates.each(_caches_only_when_asked)
    # On a cache with marks, a marked request that stored nothing had too short a prefix.
    marked = only_when_asked & (trace.seconds("request_ttl") > 0)
    short = untouched & (charges.prompt < rates.each(_minimum_tokens, np.int64))
    rules = [
        ("created", allocates(trace) & (created > 0)),
        ("reused", consistent & (cached > 0)),
        ("created", consistent & (cached == 0) & (created > 0)),
        ("below_minimum", short | marked),
        ("disabled", only_when_asked),
        ("missed", untouched),
    ]
    codes = np.select([rows for _, rows in rules], list(range(len(rules))), UNKNOWN)
    given, given_labels = trace.labels("cache_status")
    codes = np.where(given < 0, codes, given + len(rules))
    return labelled(codes, [*(status for status, _ in rules), *given_labels])


def _caches_only_when_asked(tariff: Tariff) -> bool:
    marks = tariff.cache.marks
    return marks is not None and not marks.automatic and tariff.cache.interval is None


def _minimum_tokens(tariff: Tariff) -> int:
    """The shortest prompt that the model caches by itself or at a mark; 0 if unknown."""
    offered = [rules for rules in (tariff.cache.marks, tariff.cache.interval) if rules]
    return min((rules.minimum_tokens or 0 for rules in offered), default=0)

"""Usage times rates: a ledger's rows, totals, files and metrics."""

from cacheworth.accounting.amounts import Amounts, Costs, grouped_sum, money, money_text
from cacheworth.accounting.files import write_frame
from cacheworth.accounting.ledger import Ledger
from cacheworth.accounting.pricer import Pricer
from cacheworth.accounting.reconciliation import Reconciliation
from cacheworth.accounting.terms import Terms
from cacheworth.accounting.totals import Totals

__all__ = [
    "Amounts",
    "Costs",
    "Ledger",
    "Pricer",
    "Reconciliation",
    "Terms",
    "Totals",
    "grouped_sum",
    "money",
    "money_text",
    "write_frame",
]

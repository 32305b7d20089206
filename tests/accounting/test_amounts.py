import decimal
import pickle
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from cacheworth.accounting import Amounts, grouped_sum, money, money_text
from cacheworth.accounting.amounts import rounded_products
from tests.accounting.rounds import call

INT64 = st.integers(-(2**63) + 1, 2**63 - 1)


def amounts(units):
    dtype = np.int64 if all(abs(each) < 2**63 for each in units) else object
    return Amounts(np.array(units, dtype), np.ones(len(units), bool))


@given(st.lists(st.tuples(INT64, st.integers(0, 2)), min_size=1))
def test_sums_are_exact_at_any_size(rows):
    units, groups = map(np.array, zip(*rows, strict=True))
    expected = [sum(value for value, group in rows if group == each) for each in range(3)]
    assert grouped_sum(units, groups, 3).tolist() == expected
    assert Fraction(amounts(units.tolist()).total()) == Fraction(sum(expected), 10**12)


@given(INT64, INT64)
def test_adding_never_wraps(a, b):
    assert (amounts([a]) + amounts([b])).units.tolist() == [a + b]
    assert (amounts([a]) - amounts([b])).units.tolist() == [a - b]


@given(st.integers(0, 10**12), st.integers(0, 10**15), st.sampled_from([1, 2, 10, 3600, 10**25]))
def test_products_round_like_fractions(count, rate, denominator):
    found = rounded_products([(np.array([count]), np.array([rate]))], denominator)
    assert found.tolist() == [round(Fraction(count * rate, denominator))]


@given(st.lists(INT64 | st.integers(-(10**28), 10**28) | st.integers(-9, 9), min_size=1))
def test_text_and_decimals_read_back(units):
    written = amounts(units)
    assert [Fraction(text) * 10**12 for text in written.to_text().to_pylist()] == units
    assert "E" not in "".join(written.to_text().to_pylist())
    assert Amounts.parse(written.to_text()).units.tolist() == units
    assert Amounts.parse(written.to_arrow()).units.tolist() == units


def test_logged_costs_are_rounded_and_nonsense_is_unknown():
    texts = ["1e-05", "0.0000000000025", "0.0000000000035", "nan", "1e400", None]
    parsed = Amounts.parse(pa.array(texts))
    assert parsed.units.tolist() == [10**7, 2, 4, 0, 0, 0]
    assert parsed.known.tolist() == [True] * 3 + [False] * 3


def test_money_ignores_the_decimal_context():
    with decimal.localcontext(prec=3):
        assert money(123456789012345) == Decimal("123.456789012345")
    assert [money_text(money(units)) for units in (0, 1, 10**14)] == ["0", "0.000000000001", "100"]


def test_costs_survive_pickling(price):
    assert pickle.loads(pickle.dumps(price(call()).costs))["total_cost"].total() == Decimal(
        "0.0045"
    )

"""Array types of the bulk paths."""

from typing import Final

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

UNKNOWN: Final = -1
"""Stands for null in arrays of counts and codes, none of which can be negative."""

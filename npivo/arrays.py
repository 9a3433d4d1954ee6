"""The array types that the package passes around."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]


def spread_evenly(numbers: Integers) -> Floats:
    """Distinct places in [0, 1): the multiples of the golden section leave no wide gap."""
    return np.asarray(numbers * ((5**0.5 - 1) / 2) % 1)

"""The exact binomial test. The normal approximation is far off where a marginal is tiny."""

from collections.abc import Callable

import numpy as np
from scipy.special import bdtr, bdtrc

from polytopes._arrays import Indices, Mask, Vector


def accepted_counts(draws: int, x: Vector, level: float) -> tuple[Indices, Indices]:
    """Return the least and greatest counts that pass, leaving at most level / 2 in each tail."""
    x = np.clip(x, 0, 1)
    least = _first_count(lambda count: bdtr(count, draws, x) > level / 2, draws, x.size)
    most = _first_count(lambda count: bdtrc(count, draws, x) <= level / 2, draws, x.size)
    return least, most


def _first_count(holds: Callable[[Indices], Mask], draws: int, size: int) -> Indices:
    """Bisect. scipy's quantile functions go through 1 - level, which rounds a small level away."""
    low, high = np.zeros(size, np.int64), np.full(size, draws)
    while (low < high).any():
        middle = (low + high) // 2
        found = holds(middle)
        low, high = np.where(found, low, middle + 1), np.where(found, middle, high)
    return high

"""The exact binomial test. The normal approximation is far off where a marginal is tiny."""

from collections.abc import Callable

import numpy as np
from scipy.special import bdtr, bdtrc

from polytopes.support._arrays import Indices, Mask, Vector


def accepted_counts(draws: int, x: Vector, level: float) -> tuple[Indices, Indices]:
    """Return the least and greatest counts that pass, leaving at most level / 2 in each tail."""
    x = np.clip(x, 0, 1)
    least = _first_count(lambda count: bdtr(count, draws, x) > level / 2, draws, x.size)
    most = _first_count(lambda count: bdtrc(count, draws, x) <= level / 2, draws, x.size)
    return least, most


def misfit(counts: Vector, draws: int, x: Vector, level: float) -> tuple[int, str] | None:
    """Return the coordinate whose count of ones fails by the most, with words for it, or None."""
    least, most = accepted_counts(draws, x, level)
    beyond = np.maximum(least - counts, counts - most)
    i = int(beyond.argmax())
    if beyond[i] <= 0:
        return None
    return i, (
        f"came up {counts[i]:,.0f} times in {draws:,} draws, while chance explains "
        f"{least[i]:,} to {most[i]:,} for its x of {x[i]:.4g}"
    )


def _first_count(holds: Callable[[Indices], Mask], draws: int, size: int) -> Indices:
    """Bisect. scipy's quantile functions go through 1 - level, which rounds a small level away."""
    low, high = np.zeros(size, np.int64), np.full(size, draws)
    while (low < high).any():
        middle = (low + high) // 2
        found = holds(middle)
        low, high = np.where(found, low, middle + 1), np.where(found, middle, high)
    return high

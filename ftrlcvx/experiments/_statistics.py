"""What a set of runs says about the expected regret."""

import numpy as np
from scipy.special import stdtrit

from polytopes.support import Matrix, Vector, as_real


def deviation(samples: Matrix) -> Vector:
    """Return each column's sample standard deviation, which is NaN for a single row."""
    if len(samples) == 1:
        return np.full(samples.shape[1], np.nan)
    return samples.std(axis=0, ddof=1)


def confidence_interval(samples: Matrix, confidence: float) -> tuple[Vector, Vector, Vector]:
    """Return each column's mean, and the two ends of Student's interval for it."""
    if not 0 < as_real(confidence, "confidence") < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}")
    count = len(samples)
    mean = samples.mean(axis=0)
    reach = stdtrit(count - 1, (1 + confidence) / 2) * deviation(samples) / np.sqrt(count)
    return mean, mean - reach, mean + reach

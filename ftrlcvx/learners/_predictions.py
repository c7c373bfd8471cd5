"""Optimistic predictions: from the losses seen so far to a guess at the next round's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from numpy.typing import ArrayLike

from ftrlcvx.learners._estimators import Values
from polytopes.support import Vector, kernel


@dataclass(frozen=True, eq=False, kw_only=True)
class History:
    """The losses reported before a round, per coordinate and in the user's units.

    Attributes:
        round: The round to predict.
        counts: How many losses were reported.
        totals: Their sum.
        latest: The one reported last, or 0 where `counts` is 0.
        loss_range: The learner's (low, high).

    Examples:
        >>> import ftrlcvx, polytopes
        >>> learner = ftrlcvx.FTRL(polytopes.MSet(4, 2), prediction=lambda history: history.latest)
    """

    round: int
    counts: Vector
    totals: Vector
    latest: Vector
    loss_range: tuple[float, float]


Prediction: TypeAlias = Callable[[History], ArrayLike]


def running_mean(history: History) -> Vector:
    """Predict (midpoint of the range + sum of the losses seen) / (1 + times seen).

    Examples:
        >>> import numpy as np
        >>> counts, totals, latest = np.array([[0.0, 2.0], [0.0, 7.0], [0.0, 3.0]])
        >>> seen = History(round=3, counts=counts, totals=totals, latest=latest, loss_range=(0, 4))
        >>> running_mean(seen)
        array([2., 3.])
    """
    return mean_with_prior(history.totals, history.counts, history.loss_range)


@kernel
def mean_with_prior(total: Values, count: Values, loss_range: tuple[float, float]) -> Values:
    low, high = loss_range
    return ((low + high) / 2 + total) / (1 + count)

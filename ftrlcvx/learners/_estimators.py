"""Loss estimators: from one round's feedback to an estimate of every coordinate's loss."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from polytopes.support import Mask, Vector, kernel

Values = TypeVar("Values", float, Vector)
"""A formula takes whole vectors step by step, and one coordinate at a time when compiled."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Feedback:
    """What one action revealed. Arrays have an entry per coordinate, and are read-only.

    Attributes:
        round: The round in which the action was selected.
        played: True at the chosen coordinates, X.
        losses: The losses seen, in the user's units, and 0 where not played.
        marginals: The x that the action was drawn with.
        baseline: The prediction that the action was drawn with, or without one the low end of
            the loss range.
        loss_range: The learner's (low, high).

    Examples:
        >>> import ftrlcvx, polytopes
        >>> def estimator(feedback):
        ...     return feedback.importance * feedback.losses
        >>> learner = ftrlcvx.FTRL(polytopes.MSet(4, 1), estimator=estimator)
        >>> learner.update(learner.select(), [0.5])
        >>> float(learner.cumulative_estimate.sum().round(6))
        2.0
    """

    round: int
    played: Mask
    losses: Vector
    marginals: Vector
    baseline: Vector
    loss_range: tuple[float, float]

    @property
    def importance(self) -> Vector:
        """X / x, which is 0 where not played, even if x is 0 there."""
        return np.divide(1.0, self.marginals, out=np.zeros(len(self.played)), where=self.played)


Estimator: TypeAlias = Callable[[Feedback], ArrayLike]


def importance_weighted(feedback: Feedback) -> Vector:
    """Estimate the losses without bias, as baseline + (loss - baseline) X / x.

    Examples:
        >>> feedback = Feedback(
        ...     round=1,
        ...     played=np.array([True, False]),
        ...     losses=np.array([0.5, 0.0]),
        ...     marginals=np.array([0.25, 0.75]),
        ...     baseline=np.array([-1.0, -1.0]),
        ...     loss_range=(-1, 1),
        ... )
        >>> importance_weighted(feedback)
        array([ 5., -1.])
    """
    return weighted_loss(feedback.losses, feedback.baseline, feedback.importance)


@kernel
def weighted_loss(loss: Values, baseline: Values, importance: Values) -> Values:
    return baseline + (loss - baseline) * importance

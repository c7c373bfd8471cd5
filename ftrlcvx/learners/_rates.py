"""Learning rates: schedules, which see the round alone, and rates that adapt to the losses."""

import numbers
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx.learners._estimators import Feedback, Values
from polytopes import Polytope
from polytopes.interface import per_coordinate
from polytopes.support import Vector, as_real, kernel


class AdaptiveRate(ABC):
    """A learning rate that follows a statistic of the feedback, summed over the rounds.

    The learner keeps the sum, so a subclass has no state of its own to save.

    Examples:
        >>> class AdaGrad(AdaptiveRate):
        ...     def statistic(self, feedback):
        ...         return feedback.importance * (feedback.losses - feedback.baseline) ** 2
        ...
        ...     def rate(self, round, total):
        ...         return 1 / np.sqrt(1 + total)
    """

    @abstractmethod
    def statistic(self, feedback: Feedback) -> ArrayLike:
        """Return what one action's feedback adds to the total, per coordinate."""

    @abstractmethod
    def rate(self, round: int, total: Vector) -> ArrayLike:
        """Return eta for losses rescaled to width 2: one number, or one per coordinate."""


LearningRate: TypeAlias = Callable[[int], ArrayLike] | AdaptiveRate


@dataclass(frozen=True)
class RootSchedule:
    """eta = scale / sqrt(t), times sqrt(log(1 + t)) if logarithmic. It takes arrays of rounds."""

    scale: float = 1.0
    logarithmic: bool = False

    def __call__(self, round: Any) -> Any:
        return self.scale * np.sqrt((np.log(1.0 + round) if self.logarithmic else 1.0) / round)


@dataclass(frozen=True)
class VarianceRate(AdaptiveRate):
    """The rate of LBINFV, which falls as a coordinate's losses stray from their predictions."""

    log_horizon: float

    def statistic(self, feedback: Feedback) -> Vector:
        low, high = feedback.loss_range
        error = (feedback.losses - feedback.baseline) / (high - low)
        return variance_term(error, feedback.marginals, feedback.importance, self.log_horizon)

    def rate(self, round: int, total: Vector) -> Vector:
        return variance_rate(total, self.log_horizon)


@kernel
def variance_term(error: Values, x: Values, importance: Values, log_horizon: float) -> Values:
    return error * error * np.minimum(1.0, 2 * (1 - x) * importance * importance / log_horizon)


@kernel
def variance_rate(total: Values, log_horizon: float) -> Values:
    """1 / (2 b): the weight b is meant for losses of width 1, and rates for width 2."""
    return 0.5 / np.sqrt(1.2**2 + total / log_horizon)


def rate_at(
    learning_rate: LearningRate, round: int, total: Vector, polytope: Polytope
) -> float | Vector:
    """Return a round's eta, checked: one positive number, or one per coordinate."""
    if isinstance(learning_rate, AdaptiveRate):
        rate = learning_rate.rate(round, total.copy())
    else:
        rate = learning_rate(round)
    name = f"the learning rate of round {round}"
    if not is_per_coordinate(rate):
        return as_real(np.asarray(rate).item(), name, positive=True)
    rates = per_coordinate(polytope, rate, name)
    if rates.min() <= 0:
        raise ValueError(f"{name} must be positive, but entry {rates.argmin()} is {rates.min()}")
    return rates


def is_per_coordinate(rate: Any) -> bool:
    """Say whether a rate is a vector or a mapping, rather than one number."""
    return hasattr(rate, "keys") or np.ndim(rate) > 0


def tabulate(schedule: Callable[[int], ArrayLike], first: int, count: int) -> Vector:
    """Return a schedule's rates from round `first` on, with NaN for any that is no one number."""
    if isinstance(schedule, RootSchedule):
        return schedule(np.arange(first, first + count, dtype=np.float64))
    rates = map(schedule, range(first, first + count))
    return np.array([rate if _is_number(rate) else np.nan for rate in rates], dtype=np.float64)


def _is_number(value: object) -> bool:
    if isinstance(value, np.ndarray) and value.ndim == 0:
        value = value.item()
    return isinstance(value, (float, numbers.Real)) and not isinstance(value, bool)

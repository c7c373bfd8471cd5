"""Learning rates: schedules, which see the round alone, and rates that adapt to the losses."""

import contextlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx.learners.driving._turn import Turn
from ftrlcvx.learners.driving._vectors import Check, is_within
from ftrlcvx.learners.ftrl._estimators import Feedback
from polytopes import Polytope
from polytopes.interface import per_coordinate
from polytopes.support import (
    State,
    Vector,
    as_real,
    callback,
    compiled_as,
    kernel,
    mark_of,
)

# Enough to spread the cost of a call into Python thin.
_TABLE_ROUNDS = 256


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


@kernel
@dataclass(frozen=True)
class RootSchedule:
    """eta = scale / sqrt(t), times sqrt(log(1 + t)) if logarithmic."""

    scale: float = 1.0
    logarithmic: bool = False

    def __call__(self, round: int) -> float:
        return self.scale * math.sqrt((math.log(1.0 + round) if self.logarithmic else 1.0) / round)


@kernel
@dataclass(frozen=True)
class VarianceRate(AdaptiveRate):
    """The rate of LBINFV, which falls as a coordinate's losses stray from their predictions."""

    log_horizon: float

    def statistic(self, feedback: Feedback) -> Vector:
        low, high = feedback.loss_range
        error, importance = (
            (feedback.losses - feedback.baseline) / (high - low),
            feedback.importance,
        )
        spread = 2 * (1 - feedback.marginals) * importance * importance
        return error * error * np.minimum(1.0, spread / self.log_horizon)

    def rate(self, round: int, total: Vector) -> Vector:
        """1 / (2 b): the weight b is meant for losses of width 1, and rates for width 2."""
        return 0.5 / np.sqrt(1.2**2 + total / self.log_horizon)


def as_rate(rate: LearningRate, polytope: Polytope) -> "Scheduled | Adapted":
    """Return a user's learning rate in the one form that a round calls."""
    if isinstance(rate, AdaptiveRate):
        return Adapted(rate, polytope)
    if isinstance(rate, type) or not callable(rate):
        raise TypeError(
            "learning_rate must be a function of the round, such as `lambda t: 0.1`, or an "
            f"instance of AdaptiveRate, not {rate!r}"
        )
    if not (mark_of(rate) or mark_of(type(rate).__call__)):
        with contextlib.suppress(Exception):  # A fault is reported in its round.
            if not hasattr(first := rate(1), "keys") and np.ndim(first) == 0:
                return Tabulated(rate, polytope)
    return Scheduled(rate, polytope)


class _Checked:
    def __init__(self, learning_rate: Any, polytope: Polytope) -> None:
        self._learning_rate, self._polytope, self._dim = learning_rate, polytope, polytope.dim

    def _positive_compiled(self, rate: Any, round: int) -> Any:
        if isinstance(rate, (int, float)):
            valid = 0 < rate < np.inf
        else:
            valid = is_within(rate, self._dim, 0.0, np.inf)
        if not valid:
            self._refuse(rate, round)
        return rate

    @compiled_as(_positive_compiled)
    def _positive(self, rate: Any, round: int) -> Any:
        """Return a round's eta, checked: one positive number, or one per coordinate."""
        name = f"the learning rate of round {round}"
        if not (hasattr(rate, "keys") or np.ndim(rate)):
            return as_real(np.asarray(rate).item(), name, positive=True)
        rates = per_coordinate(self._polytope, rate, name)
        if rates.min() <= 0:
            raise ValueError(
                f"{name} must be positive, but entry {rates.argmin()} is {rates.min()}"
            )
        return rates

    @callback
    def _refuse(self, rate: Any, round: int) -> None:
        self._positive(rate, round)


class Scheduled(_Checked):
    """A rate that depends on the round alone."""

    @kernel
    def at(self, turn: Turn, state: State) -> Any:
        return self._positive(self._learning_rate(turn.round), turn.round)

    @kernel
    def observe(self, state: State, feedback: Feedback) -> None:
        pass


class Tabulated(Scheduled):
    """A plain Python schedule of single numbers, which compiled rounds read from a table."""

    def __init__(self, learning_rate: Any, polytope: Polytope) -> None:
        super().__init__(learning_rate, polytope)
        # The table holds the rates from the first of these rounds up to the second.
        self._table, self._rounds = np.zeros(_TABLE_ROUNDS), np.zeros(2, dtype=np.int64)

    def _at_compiled(self, turn: Turn, state: State) -> float:
        single = turn._single[0]  # `select` asks the schedule afresh each time.
        if single or not self._rounds[0] <= turn.round < self._rounds[1]:
            self._tabulate(turn.round, 1 if single else _TABLE_ROUNDS)
        return self._table[turn.round - self._rounds[0]]

    @compiled_as(_at_compiled)
    def at(self, turn: Turn, state: State) -> Any:
        return super().at(turn, state)

    @callback
    def _tabulate(self, first: int, most: int) -> None:
        """Stop before any rate that is faulty: that is reported when its round comes."""
        rates = [self._positive(self._learning_rate(first), first)]
        if not isinstance(rates[0], float):
            raise ValueError(f"the learning rate of round {first} must be one number, as before")
        with contextlib.suppress(Exception):
            for rate in map(self._learning_rate, range(first + 1, first + most)):
                if not (isinstance(rate, float) and 0 < rate < math.inf):
                    rate = float(self._positive(rate, 0))
                rates.append(rate)
        self._table[: len(rates)], self._rounds[:] = rates, (first, first + len(rates))


class Adapted(_Checked):
    """An `AdaptiveRate`, whose total the state keeps."""

    def __init__(self, learning_rate: AdaptiveRate, polytope: Polytope) -> None:
        super().__init__(learning_rate, polytope)
        self._check = Check(polytope, "the statistic")

    @kernel
    def at(self, turn: Turn, state: State) -> Any:
        total = 1.0 * state.statistic  # The rate gets a copy.
        return self._positive(self._learning_rate.rate(turn.round, total), turn.round)

    @kernel
    def observe(self, state: State, feedback: Feedback) -> None:
        state.statistic += self._check(self._learning_rate.statistic(feedback), feedback.round)

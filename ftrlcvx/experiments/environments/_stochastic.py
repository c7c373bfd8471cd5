"""Environments that draw losses around known means: constant ones, and the paper's phases."""

import numbers

import numpy as np

from ftrlcvx.experiments.environments._environment import (
    Environment,
    Labels,
    PerCoordinate,
    Stream,
    Values,
)
from ftrlcvx.experiments.environments._noise import (
    SIGNS,
    Noise,
    add_noise,
    check_means,
    check_noise,
    noise_remedies,
)
from polytopes.support import Matrix, Vector, as_real


class Stochastic(Environment):
    """Independent losses with the same means in every round.

    Args:
        means: One mean loss per coordinate: a vector in order, or a mapping or Series by label.
        noise: How losses are drawn around the means: +1 or -1 by default, `TwoPoint`, `Uniform`,
            `Gaussian`, a function `noise(means, rng)`, or None for the means themselves.

    Examples:
        >>> losses, means = Stochastic([-1.0, 1.0]).start(np.random.default_rng(0)).draw(1)
        >>> losses
        array([[-1.,  1.]])
    """

    def __init__(self, means: Values, noise: Noise | None = SIGNS) -> None:
        self._means = PerCoordinate(means, "means")
        self._noise = check_noise(noise)
        check_means(self._means.values, noise, "means")

    def start(self, rng: np.random.Generator, labels: Labels | None = None) -> Stream:
        return _StochasticStream(self._means.ordered(labels), self._noise, rng)

    def _remedies(self, low: float, high: float) -> list[str]:
        return noise_remedies(self._noise, low, high)


class _StochasticStream(Stream):
    def __init__(self, means: Vector, noise: Noise | None, rng: np.random.Generator) -> None:
        self._means, self._noise, self._rng = means, noise, rng

    def draw(self, count: int) -> tuple[Matrix, Matrix]:
        means = np.broadcast_to(self._means, (count, self._means.size))
        return add_noise(means, self._noise, self._rng), means


class Phased(Environment):
    """The paper's adversary: all means move up and down together, in ever longer phases.

    The means of round t are `means + s * shift`, where s is +1 when
    floor(log t / log 1.1) mod 10 < 5, and otherwise -1.

    Args:
        means: One mean loss per coordinate: a vector in order, or a mapping or Series by label.
        noise: How losses are drawn around the means, as in `Stochastic`.
        shift: One number, or one per coordinate. The default is 1 - max|means|, the most that
            keeps every mean in [-1, 1].

    Examples:
        >>> losses, means = Phased([-0.25, 0.25]).start(np.random.default_rng(0)).draw(2)
        >>> means
        array([[ 0.5,  1. ],
               [-1. , -0.5]])
    """

    def __init__(
        self, means: Values, noise: Noise | None = SIGNS, *, shift: float | Values | None = None
    ) -> None:
        self._means = PerCoordinate(means, "means")
        self._noise = check_noise(noise)
        check_means(self._means.values, noise, "means")
        self._shift: float | PerCoordinate
        if shift is None:
            self._shift = 1 - float(np.abs(self._means.values).max(initial=0))
            if self._shift < 0:
                raise ValueError("the default shift needs means in [-1, 1]: pass shift=")
        elif isinstance(shift, numbers.Number):
            self._shift = as_real(shift, "shift")
        else:
            self._shift = PerCoordinate(shift, "shift")

    def start(self, rng: np.random.Generator, labels: Labels | None = None) -> Stream:
        means = self._means.ordered(labels)
        shift: float | Vector
        if isinstance(self._shift, PerCoordinate):
            shift = self._shift.ordered(labels or self._means.labels or range(means.size))
        else:
            shift = self._shift
        levels = np.stack([means + shift, means - shift])
        check_means(levels, self._noise, "the shifted means")
        return _PhasedStream(levels, self._noise, rng)

    def _remedies(self, low: float, high: float) -> list[str]:
        return noise_remedies(self._noise, low, high)


def _first_round(phase: int) -> int:
    """Return ceil(1.1^(5 phase)), in whole numbers so that no rounding moves a boundary."""
    return -(-(11 ** (5 * phase)) // 10 ** (5 * phase))


class _PhasedStream(Stream):
    def __init__(self, levels: Matrix, noise: Noise | None, rng: np.random.Generator) -> None:
        self._levels, self._noise, self._rng = levels, noise, rng
        self._starts = [_first_round(0), _first_round(1)]
        self._round = 1

    def draw(self, count: int) -> tuple[Matrix, Matrix]:
        first, self._round = self._round, self._round + count
        while self._starts[-1] < self._round:
            self._starts.append(_first_round(len(self._starts)))
        if first >= self._starts[-2]:
            level = self._levels[len(self._starts) % 2]
            means = np.broadcast_to(level, (count, level.size))
        else:
            phases = np.searchsorted(self._starts, np.arange(first, self._round), "right") - 1
            means = self._levels[phases % 2]
        return add_noise(means, self._noise, self._rng), means

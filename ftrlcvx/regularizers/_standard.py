"""The built-in regularizers: one family of terms, whose derivatives are a kernel."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import cvxpy as cp
import numpy as np
from scipy.special import xlogy

from ftrlcvx.regularizers._base import Regularizer
from polytopes.support import Vector, as_real, kernel


@kernel
class Terms(NamedTuple):
    """The coefficient of each term of psi."""

    root: float = 0.0  # -sqrt(x)
    power: float = 0.0  # -x^alpha
    alpha: float = 0.5
    entropy: float = 0.0  # x log x
    barrier: float = 0.0  # -log x
    complement: float = 0.0  # (1 - x) log(1 - x)
    linear: float = 0.0  # x

    def derivatives(self, x: Any, rest: Any) -> tuple[Any, Any]:
        """Return psi' and psi'' at a number or an array."""
        inverse = 1.0 / x
        slope, curvature = self.linear, 0.0
        if self.root:
            term = 0.5 * self.root * np.sqrt(inverse)
            slope, curvature = slope - term, curvature + 0.5 * term * inverse
        if self.power:
            term = self.power * self.alpha * x**self.alpha * inverse
            slope, curvature = slope - term, curvature + (1.0 - self.alpha) * term * inverse
        if self.entropy:
            term = self.entropy * (1.0 + np.log(x))
            slope, curvature = slope + term, curvature + self.entropy * inverse
        if self.barrier:
            term = self.barrier * inverse
            slope, curvature = slope - term, curvature + term * inverse
        if self.complement:
            term = self.complement * (1.0 + np.log(rest))
            slope, curvature = slope - term, curvature + self.complement / rest
        return slope, curvature


class Standard(Regularizer):
    """A regularizer made of the standard terms. Sums and multiples of these stay standard."""

    def __init__(self, terms: Terms) -> None:
        self._terms = Terms(*map(float, terms))

    def expression(self, x: cp.Expression) -> cp.Expression:
        return self._expression(x, power_cone=True)

    def _second_order_expression(self, x: cp.Expression) -> cp.Expression:
        # Exact for the root. For other powers cvxpy takes the nearest small fraction, which is
        # close enough for the refinement to start from.
        if type(self).expression is not Standard.expression:
            return self.expression(x)
        return self._expression(x, power_cone=False)

    def _expression(self, x: cp.Expression, *, power_cone: bool) -> cp.Expression:
        terms = self._terms
        atoms: tuple[tuple[float, Callable[[], cp.Expression]], ...] = (
            (-terms.root, lambda: cp.power(x, 0.5, approx=not power_cone)),
            (-terms.power, lambda: cp.power(x, terms.alpha, approx=not power_cone)),
            (-terms.entropy, lambda: cp.entr(x)),
            (-terms.barrier, lambda: cp.log(x)),
            (-terms.complement, lambda: cp.entr(1 - x)),
            (terms.linear, lambda: x),
        )
        first, *others = (factor * atom() for factor, atom in atoms if factor)
        return sum(others, first)

    def value(self, x: Vector, rest: Vector) -> Vector:
        if type(self).expression is not Standard.expression:
            return super().value(x, rest)
        terms = self._terms
        return (
            -terms.root * np.sqrt(x)
            - terms.power * x**terms.alpha
            + xlogy(terms.entropy * x - terms.barrier, x)
            + xlogy(terms.complement * rest, rest)
            + terms.linear * x
        )

    def derivative(self, x: Vector, rest: Vector) -> Vector:
        return self._terms.derivatives(x, rest)[0]

    def second_derivative(self, x: Vector, rest: Vector) -> Vector:
        return self._terms.derivatives(x, rest)[1]

    def _derivatives(self, x: Vector, rest: Vector) -> tuple[Vector, Vector]:
        terms = terms_of(self)
        return terms.derivatives(x, rest) if terms else super()._derivatives(x, rest)

    def _plus(self, other: Regularizer) -> Regularizer:
        mine, theirs = terms_of(self), terms_of(other)
        if not mine or not theirs or (mine.power and theirs.power and mine.alpha != theirs.alpha):
            return super()._plus(other)
        alpha = mine.alpha if mine.power else theirs.alpha
        return Standard(Terms(*np.add(mine, theirs))._replace(alpha=alpha))

    def _times(self, factor: float) -> Regularizer:
        if not (terms := terms_of(self)):
            return super()._times(factor)
        return Standard(Terms(*np.multiply(factor, terms))._replace(alpha=terms.alpha))

    def __repr__(self) -> str:
        terms = self._terms
        gamma = terms.complement / terms.root if terms.root else 0.0
        parts = (
            (terms.root, f"Hybrid(gamma={gamma!r})" if gamma else "Tsallis(alpha=0.5)"),
            (terms.power, f"Tsallis(alpha={terms.alpha!r})"),
            (terms.entropy, "NegativeEntropy()"),
            (terms.barrier, "LogBarrier()"),
            (0.0 if gamma else terms.complement, "(1 - x) log(1 - x)"),
            (terms.linear, "x"),
        )
        return " + ".join(
            f"{factor!r} * {name}".removeprefix("1.0 * ") for factor, name in parts if factor
        )


def terms_of(regularizer: Regularizer) -> Terms | None:
    """Return the terms of a built-in regularizer; None for a user's class, which may differ."""
    if isinstance(regularizer, Standard) and type(regularizer).__module__ == __name__:
        return regularizer._terms
    return None


class Hybrid(Standard):
    """The regularizer of Zimmert, Luo and Wei: -sqrt(x) + gamma (1 - x) log(1 - x).

    Args:
        gamma: The positive weight of the second term. For m-sets with m > d/2 the paper takes
            min(1, 1 / sqrt(log(d - m))); otherwise 1.

    >>> Hybrid(gamma=0.5).value(np.array([0.0, 1.0]), np.array([1.0, 0.0]))
    array([ 0., -1.])
    """

    def __init__(self, gamma: float = 1.0) -> None:
        super().__init__(Terms(root=1.0, complement=as_real(gamma, "gamma", positive=True)))

    @property
    def gamma(self) -> float:
        """The weight of the second term."""
        return self._terms.complement


class Tsallis(Standard):
    """The negative Tsallis entropy, without its constant factor: -x^alpha.

    Args:
        alpha: The power, strictly between 0 and 1.

    >>> Tsallis(0.75) + 0.1 * LogBarrier()
    Tsallis(alpha=0.75) + 0.1 * LogBarrier()
    """

    def __init__(self, alpha: float = 0.5) -> None:
        if not 0 < as_real(alpha, "alpha") < 1:
            raise ValueError(f"alpha must be strictly between 0 and 1, not {alpha}")
        super().__init__(Terms(root=1.0) if alpha == 0.5 else Terms(power=1.0, alpha=alpha))

    @property
    def alpha(self) -> float:
        """The power."""
        return self._terms.alpha


class NegativeEntropy(Standard):
    """The negative Shannon entropy: x log x."""

    def __init__(self) -> None:
        super().__init__(Terms(entropy=1.0))


class LogBarrier(Standard):
    """The logarithmic barrier: -log x."""

    def __init__(self) -> None:
        super().__init__(Terms(barrier=1.0))

"""What a regularizer is, and how regularizers add and scale."""

from __future__ import annotations

import abc
from dataclasses import dataclass

import cvxpy as cp
import numpy as np

from polytopes.support import Vector, as_real


class Regularizer(abc.ABC):
    """A strictly convex function psi on [0, 1], applied to every coordinate.

    A subclass needs only `expression`; its solutions are then as accurate as a conic solver, and
    say so with `refined=False`. With `derivative` and `second_derivative` they are exact, and
    `FastSolver` takes it too. Regularizers add, and scale by a positive number.

    The numerical methods also get `rest`, which is 1 - x carried separately: near 1, x itself
    has no digits left. Both are positive, and may be as small as 1e-150.

    >>> class Square(Regularizer):
    ...     def expression(self, x):
    ...         return cp.square(x)
    >>> (3 * Square()).value(np.array([0.5]), np.array([0.5]))
    array([0.75])
    """

    # Makes `numpy.float64(2) * regularizer` scale the regularizer, not build an array.
    __array_ufunc__ = None

    @abc.abstractmethod
    def expression(self, x: cp.Expression) -> cp.Expression:
        """Return psi of each entry of x, as a convex cvxpy expression of the same shape."""

    def derivative(self, x: Vector, rest: Vector) -> Vector:
        """Return psi' at each entry of x."""
        raise NotImplementedError(f"{self!r} has no derivative")

    def second_derivative(self, x: Vector, rest: Vector) -> Vector:
        """Return psi'' at each entry of x."""
        raise NotImplementedError(f"{self!r} has no second derivative")

    def value(self, x: Vector, rest: Vector) -> Vector:
        """Return psi at each entry of x. By default this evaluates `expression`."""
        return np.asarray(self.expression(cp.Constant(x)).value, dtype=np.float64)

    @property
    def has_derivatives(self) -> bool:
        """Whether both `derivative` and `second_derivative` are defined."""
        return (
            type(self).derivative is not Regularizer.derivative
            and type(self).second_derivative is not Regularizer.second_derivative
        )

    def _derivatives(self, x: Vector, rest: Vector) -> tuple[Vector, Vector]:
        """Return psi' and psi'', each with the shape of x even if it is constant."""
        zeros = np.zeros_like(x)
        return zeros + self.derivative(x, rest), zeros + self.second_derivative(x, rest)

    def _second_order_expression(self, x: cp.Expression) -> cp.Expression:
        """Return `expression` in a form for back ends that have no power cone."""
        return self.expression(x)

    def _plus(self, other: Regularizer) -> Regularizer:
        return Combination(((1.0, self), (1.0, other)))

    def _times(self, factor: float) -> Regularizer:
        return Combination(((factor, self),))

    def __add__(self, other: Regularizer) -> Regularizer:
        return self._plus(other) if isinstance(other, Regularizer) else NotImplemented

    def __radd__(self, other: int) -> Regularizer:
        """Let `sum` start from 0."""
        return self if isinstance(other, int) and other == 0 else NotImplemented

    def __mul__(self, factor: float) -> Regularizer:
        return self._times(as_real(factor, "a regularizer's factor", positive=True))

    __rmul__ = __mul__

    def __truediv__(self, divisor: float) -> Regularizer:
        return self * (1 / as_real(divisor, "a regularizer's divisor", positive=True))

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


@dataclass(frozen=True, repr=False)
class Combination(Regularizer):
    """A sum of positive multiples of any regularizers."""

    parts: tuple[tuple[float, Regularizer], ...]

    def expression(self, x: cp.Expression) -> cp.Expression:
        return sum(factor * part.expression(x) for factor, part in self.parts)

    def _second_order_expression(self, x: cp.Expression) -> cp.Expression:
        return sum(factor * part._second_order_expression(x) for factor, part in self.parts)

    def value(self, x: Vector, rest: Vector) -> Vector:
        return np.asarray(sum(factor * part.value(x, rest) for factor, part in self.parts))

    def derivative(self, x: Vector, rest: Vector) -> Vector:
        return np.asarray(sum(factor * part.derivative(x, rest) for factor, part in self.parts))

    def second_derivative(self, x: Vector, rest: Vector) -> Vector:
        return np.asarray(
            sum(factor * part.second_derivative(x, rest) for factor, part in self.parts)
        )

    @property
    def has_derivatives(self) -> bool:
        return all(part.has_derivatives for _, part in self.parts)

    def __repr__(self) -> str:
        parts = (f"{factor!r} * {part!r}".removeprefix("1.0 * ") for factor, part in self.parts)
        return f"({' + '.join(parts)})"

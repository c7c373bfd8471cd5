"""What the exact and the fast solver share: checking the arguments, and choosing a route."""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.regularizers._check import as_regularizer
from ftrlcvx.solvers._accuracy import NEGLIGIBLE
from ftrlcvx.solvers._factors import FactorRoute
from ftrlcvx.solvers._solution import Solution, SolverError
from ftrlcvx.solvers.described._certificate import Candidate, conditions_of
from ftrlcvx.solvers.described._inverse import Inverse
from ftrlcvx.solvers.described._newton import DualNewton
from ftrlcvx.solvers.described._point import Point
from ftrlcvx.solvers.described._rows import rows_of
from ftrlcvx.solvers.oracle._route import VertexRoute
from polytopes import Decomposition, Polytope
from polytopes.interface import as_polytope, embedded, factors_of, free_coordinates, per_coordinate
from polytopes.support import Vector


class Solver(ABC):
    """Minimises <cost, x> + sum_i weights_i psi(x_i) over a polytope.

    Fixed coordinates, where psi may have an infinite slope, are left out of the problem.
    """

    def __init__(self, polytope: Polytope, regularizer: Regularizer | None = None) -> None:
        self.polytope = as_polytope(polytope)
        self.regularizer = as_regularizer(regularizer)
        self._free = free_coordinates(polytope)
        self._rows = rows_of(polytope) if self._free.size else None
        self._newton: DualNewton | None = None
        if self.regularizer.has_derivatives:
            inverse = Inverse(self.regularizer)
            if self._rows and (newton := DualNewton(self._rows, inverse)).applies:
                self._newton, self._conditions = newton, conditions_of(self._rows)
        self._factors: FactorRoute | None = None
        if factors_of(polytope) and not self._described:
            self._factors = FactorRoute([self._for_factor(part) for part in factors_of(polytope)])

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.polytope!r}, {self.regularizer!r})"

    def solve(self, cost: ArrayLike, weights: ArrayLike | None = None) -> Solution:
        """Minimise <cost, x> + sum_i weights_i psi(x_i) over the polytope.

        Args:
            cost: One number per coordinate. A mapping or a Series is read by label.
            weights: One positive number per coordinate. The default is all ones.

        Raises:
            SolverError: If no answer can be certified.
        """
        cost, weights = self._checked(cost, weights)
        if not self._free.size:
            only = self.polytope.bounds[0]
            return Solution(only.copy(), 0.0, True, Decomposition(np.ones(1), only[None].copy()))
        if self._factors:
            return self._factors.solve(cost, weights)
        return self._solve(cost, weights)

    @property
    def _described(self) -> bool:
        """Whether to solve over the description before turning to the vertices."""
        return bool(self._newton or (self._rows and not self.regularizer.has_derivatives))

    @abstractmethod
    def _for_factor(self, factor: Polytope) -> "Solver":
        """Return a solver like this one for a factor of the set."""

    @abstractmethod
    def _solve(self, cost: Vector, weights: Vector) -> Solution:
        """Solve for checked arguments, on a set with at least one free coordinate."""

    def _checked(self, cost: ArrayLike, weights: ArrayLike | None) -> tuple[Vector, Vector]:
        cost = per_coordinate(self.polytope, cost, "cost")
        if weights is None:
            return cost, np.ones(cost.size)
        weights = per_coordinate(self.polytope, weights, "weights")
        if weights.min() <= 0:
            at = weights.argmin()
            raise ValueError(f"weights must be positive, but entry {at} is {weights[at]}")
        return cost, weights

    def _certified(self, point: Point) -> Solution:
        """Return Newton's point as a solution, if it meets the optimality conditions."""
        with np.errstate(all="ignore"):
            inside = np.clip(point.x, NEGLIGIBLE, 1), np.clip(point.rest, NEGLIGIBLE, 1)
            derivatives = self.regularizer._derivatives(*inside)
            candidate = Candidate(point.x, point.rest, *derivatives, *point.multipliers)
            gap = self._conditions.certify(point.cost, point.weights, candidate)
        if gap == np.inf:
            raise SolverError("the point does not meet the optimality conditions")
        return Solution(self._embedded(point.x), float(gap))

    def _embedded(self, x: Vector) -> Vector:
        """Return the free coordinates as a full point. Only rounding can take x past a bound."""
        return embedded(self.polytope, np.where(x < NEGLIGIBLE, 0.0, np.minimum(x, 1.0)))

    @cached_property
    def _vertex_route(self) -> VertexRoute:
        return VertexRoute(self.polytope, self.regularizer)

    def _state(self) -> dict[str, NDArray[Any]]:
        """Return what later answers depend on in their last digits, for a checkpoint."""
        if self._factors:
            return self._factors.state()
        return self._vertex_route.state() if "_vertex_route" in vars(self) else {}

    def _restore(self, state: dict[str, NDArray[Any]]) -> None:
        vars(self).pop("_vertex_route", None)
        if self._factors:
            self._factors.restore(state)
        elif state:
            self._vertex_route.restore(state)

"""The reference solver: a conic solve, a Newton refinement, and a certificate."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, cast

import cvxpy as cp
import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers._base import Solver
from ftrlcvx.solvers._conic import backends
from ftrlcvx.solvers._excess import excess_on_cube
from ftrlcvx.solvers._solution import Solution, SolverError
from ftrlcvx.solvers._tolerances import ROUNDING
from ftrlcvx.solvers.described._model import ConicModel
from polytopes import Polytope
from polytopes.interface import checked_point, embedded
from polytopes.support import Vector


class ExactSolver(Solver):
    """Solves each step through cvxpy, refines the point, and certifies it.

    With a linear description of the set, the conic problem is stated over it. Without one, it is
    stated over mixtures of vertices that the oracle generates.

    Args:
        polytope: The action set.
        regularizer: psi. The default is `Hybrid()`.
        backend: The name of a cvxpy solver. By default Clarabel, ECOS and SCS are tried in turn.

    Examples:
        >>> from polytopes import MSet
        >>> solution = ExactSolver(MSet(3, 1)).solve([0, 1, 10_000])
        >>> [f"{x:.6e}" for x in solution.x]
        ['6.750999e-01', '3.249001e-01', '2.500258e-09']
        >>> solution.gap < 1e-12
        True
    """

    def __init__(
        self,
        polytope: Polytope,
        regularizer: Regularizer | None = None,
        *,
        backend: str | None = None,
    ) -> None:
        self._backend, self._backends = backend, backends(backend)
        super().__init__(polytope, regularizer)
        self._models: dict[str, ConicModel] = {}
        self._problem: cp.Problem | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_models": {}, "_problem": None}

    @property
    def problem(self) -> cp.Problem | None:
        """The cvxpy problem behind the last answer, over the free coordinates.

        Its objective is scaled, and its variables hold the point before refinement. Before the
        first `solve` it is the model that will be tried first, or None if the set has no
        description.
        """
        if self._factors:
            problems = [cast(ExactSolver, solver).problem for solver in self._factors.solvers]
            return sum(filter(None, problems)) or None
        if self._problem is None and self._described:
            return self._model(self._backends[0]).problem
        return self._problem

    def gap(self, cost: ArrayLike, x: ArrayLike, weights: ArrayLike | None = None) -> float:
        """Bound how far the objective at any point `x` of the set is above the minimum.

        Raises:
            ValueError: If `x` is outside the set.
        """
        cost, weights = self._checked(cost, weights)
        point = checked_point(self.polytope, x)
        if not self.polytope.contains(point):
            raise ValueError("the point is outside the set: it is no mixture of actions")
        best = self.solve(cost, weights)
        cost, weights, point, least = (v[self._free] for v in (cost, weights, point, best.x))
        if not point.size:
            return 0.0
        with np.errstate(divide="ignore"):
            values = [weights * self.regularizer.value(at, 1 - at) for at in (point, least)]
        terms = np.concatenate([cost * (point - least), values[0], -values[1]])
        return max(float(terms.sum()), 0.0) + ROUNDING * float(np.abs(terms).sum()) + best.gap

    def _for_factor(self, factor: Polytope) -> "ExactSolver":
        return ExactSolver(factor, self.regularizer, backend=self._backend)

    def _solve(self, cost: Vector, weights: Vector) -> Solution:
        failures: defaultdict[str, list[str]] = defaultdict(list)
        for name, attempt in self._attempts(cost, weights):
            try:
                return attempt()
            except SolverError as error:
                failures[str(error)].append(name)
        reasons = (f"{reason} ({', '.join(names)})" for reason, names in failures.items())
        raise SolverError(f"no certified answer was found: {'; '.join(reasons)}")

    def _attempts(
        self, cost: Vector, weights: Vector
    ) -> Iterator[tuple[str, Callable[[], Solution]]]:
        if self._described:
            free = cost[self._free], weights[self._free]
            for backend in self._backends:
                yield backend, partial(self._over_description, *free, backend)
            if self._newton:
                yield "continuation", partial(self._by_continuation, *free)
        for backend in self._backends:
            yield f"{backend} on vertices", partial(self._over_vertices, cost, weights, backend)
        if self.regularizer.has_derivatives:
            yield "Newton on vertices", partial(self._vertex_route.solve, cost, weights, None)

    def _over_description(self, cost: Vector, weights: Vector, backend: str) -> Solution:
        model = self._model(backend)
        self._problem = model.problem
        x, prices = model.solve(cost, weights, tight=self._newton is None)
        if self._newton is None:
            return self._unrefined(cost, weights, x, prices)
        return self._certified(self._newton.refine(cost, weights, prices))

    def _by_continuation(self, cost: Vector, weights: Vector) -> Solution:
        """Do without a conic start, which at huge costs may be too rough to refine."""
        assert self._newton is not None
        return self._certified(self._newton.solve(cost, weights))

    def _unrefined(self, cost: Vector, weights: Vector, x: Vector, prices: Vector) -> Solution:
        assert self._rows is not None
        if not (np.isfinite(x).all() and self.polytope.contains(embedded(self.polytope, x))):
            raise SolverError("the conic solve ended outside the set")
        full = self._embedded(x)
        x, rows = full[self._free], self._rows
        prices = rows.admissible(prices)
        # Weak duality: the Lagrangian's excess, and what the rows' residuals are worth.
        gap = excess_on_cube(self.regularizer, cost + rows.transposed @ prices, weights, x)
        gap += abs(prices @ rows.residual(x, 1 - x)) + ROUNDING * np.abs(cost).sum()
        if not np.isfinite(gap):
            raise SolverError("the conic solve ended where the regularizer is infinite")
        return Solution(full, float(gap), refined=False)

    def _over_vertices(self, cost: Vector, weights: Vector, backend: str) -> Solution:
        try:
            return self._vertex_route.solve(cost, weights, backend)
        finally:
            self._problem = self._vertex_route.problem

    def _model(self, backend: str) -> ConicModel:
        if backend not in self._models:
            assert self._rows is not None
            bounded = self._newton is None or self._newton.may_peg
            model = ConicModel(self._rows, self.regularizer, backend, bounded=bounded)
            self._models[backend] = model
        return self._models[backend]

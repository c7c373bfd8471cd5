"""Solving an FTRL step over mixtures of the vertices that a set's oracle generates."""

from typing import Any

import cvxpy as cp
import numpy as np
from numpy.typing import NDArray

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers._accuracy import NEGLIGIBLE
from ftrlcvx.solvers._solution import Solution, SolverError
from ftrlcvx.solvers.oracle._certificate import certify
from ftrlcvx.solvers.oracle._conic import MixtureProblem
from ftrlcvx.solvers.oracle._objective import step_objective
from ftrlcvx.solvers.oracle._unrefined import solve_unrefined
from polytopes import Decomposition, Polytope
from polytopes.interface import (
    MAX_ENTRIES,
    Mixture,
    StalledError,
    best_action,
    embedded,
    free_coordinates,
    generate,
)
from polytopes.support import Vector, as_array

# Below this a conic solver's weight is mostly error, and the last round's is the better guess.
_CONIC_RESOLUTION = 1e-4


class VertexRoute:
    """The route for a set that offers only its oracle.

    A step solves the conic problem over mixtures of the vertices kept from the last one, refines
    that point by Newton's method while the oracle supplies any vertex that is missing, and
    certifies it. All of this is on the coordinates that are not fixed.

    Attributes:
        problem: The last cvxpy problem, if the last step solved one.
    """

    def __init__(self, polytope: Polytope, regularizer: Regularizer) -> None:
        self._polytope = polytope
        self._regularizer = regularizer
        self._free = free_coordinates(polytope)
        self._kept: Mixture | None = None
        self._size_checked = False
        self.problem: cp.Problem | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the cvxpy problem, which holds on to its back end's unpicklable state."""
        return {**vars(self), "problem": None}

    def solve(self, cost: Vector, weights: Vector, backend: str | None) -> Solution:
        """Return the certified minimiser. With no back end, cvxpy is not called.

        Raises:
            SolverError: If there is none. The vertices kept are then as they were.
        """
        self._require_tractable()
        self.problem = None
        cost, weights = cost[self._free], weights[self._free]
        refined = self._regularizer.has_derivatives
        if refined:
            mixture, gap = self._solve_refined(cost, weights, backend)
        else:
            assert backend is not None
            mixture, gap, self.problem = solve_unrefined(
                self._regularizer, self._oracle, self._kept, cost, weights, backend
            )
        self._kept = mixture
        return self._solution(mixture.used(), gap, refined)

    def state(self) -> dict[str, NDArray[Any]]:
        """Return the vertices kept and their weights, on which alone the next step depends."""
        kept = self._kept or Mixture(np.zeros((0, self._free.size)), np.zeros(0))
        return {"vertices": kept.vertices.astype(np.bool_), "shares": kept.weights.copy()}

    def restore(self, state: dict[str, NDArray[Any]]) -> None:
        """Go back to what `state` returned."""
        vertices, shares = (as_array(state[name], name) for name in ("vertices", "shares"))
        if shares.ndim != 1 or vertices.shape != (shares.size, self._free.size):
            raise ValueError("the solver's saved vertices do not fit this action set")
        if shares.size and not Mixture(vertices, shares).valid():
            raise ValueError("the solver's saved vertices and shares are not a mixture of actions")
        self._kept = Mixture(vertices, shares) if shares.size else None

    def _solve_refined(
        self, cost: Vector, weights: Vector, backend: str | None
    ) -> tuple[Mixture, float]:
        objective = step_objective(self._regularizer, cost, weights)
        try:
            start = self._kept or Mixture.of(self._oracle(cost))
            if backend is not None:
                if np.count_nonzero(start.weights) == 1:
                    start, _ = generate(objective, self._oracle, start)
                start = self._conic_start(start, cost, weights, backend)
            mixture, witness = generate(objective, self._oracle, start)
        except StalledError as error:
            raise SolverError(str(error)) from error
        return mixture, certify(objective, mixture, witness)

    def _conic_start(self, kept: Mixture, cost: Vector, weights: Vector, backend: str) -> Mixture:
        """Return the vertices in use with the weights that the conic problem gives them."""
        used = np.flatnonzero(kept.weights)
        if used.size == 1:
            return kept
        vertices = kept.vertices[used]
        conic = MixtureProblem(self._regularizer, vertices, cost, weights, backend, tight=False)
        self.problem = conic.problem
        found = conic.solve()
        shares = np.minimum(kept.weights, _CONIC_RESOLUTION)
        shares[used] = np.where(found > _CONIC_RESOLUTION, found, shares[used])
        return Mixture(kept.vertices, shares / shares.sum())

    def _solution(self, mixture: Mixture, gap: float, refined: bool) -> Solution:
        x = np.where(mixture.x < 0.5, mixture.x, 1 - mixture.rest)
        negligible = x < NEGLIGIBLE
        x[negligible] = 0
        drawn = mixture.vertices @ negligible == 0
        decomposition = Decomposition(
            mixture.weights[drawn], embedded(self._polytope, mixture.vertices[drawn])
        )
        return Solution(embedded(self._polytope, x), gap, refined, decomposition)

    def _oracle(self, price: Vector) -> Vector:
        full = np.zeros(self._polytope.dim)
        full[self._free] = price
        return best_action(self._polytope, full)[self._free]

    def _require_tractable(self) -> None:
        """Refuse at once a hull of so many dimensions that the search would give up much later."""
        dim = self._free.size
        most = MAX_ENTRIES // dim + 1
        if most <= dim and not self._size_checked:
            costs = np.random.default_rng(0).standard_normal((most + 1, dim))
            vertices = np.array([self._oracle(cost) for cost in costs])
            if np.linalg.matrix_rank(vertices[1:] - vertices[0]) == most:
                raise SolverError(
                    f"the set is too large to solve from its oracle alone: {dim:,} free "
                    f"coordinates allow mixtures of {most:,} actions, and it needs more"
                )
            self._size_checked = True

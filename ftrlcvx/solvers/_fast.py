"""The fast solver: warm-started Newton methods, without cvxpy."""

from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.regularizers._standard import Terms, terms_of
from ftrlcvx.solvers._accuracy import NEGLIGIBLE
from ftrlcvx.solvers._base import Solver
from ftrlcvx.solvers._solution import Solution, SolverError
from ftrlcvx.solvers._tolerances import TINY
from ftrlcvx.solvers.described._certificate import Candidate, Conditions
from ftrlcvx.solvers.described._newton import DualNewton
from ftrlcvx.solvers.described._point import Point
from ftrlcvx.solvers.described.tracking._systems import SparseRows, system_of
from ftrlcvx.solvers.described.tracking._tracker import Tracker
from polytopes import Polytope
from polytopes.support import Indices, Vector, bound, kernel


@kernel
def _track_and_certify(
    tracker: Tracker,
    order: Indices,
    conditions: Conditions,
    point: Candidate,
    cost: Vector,
    weights: Vector,
    x: Vector,
) -> float:
    """Write the solution into x and return its gap, or infinity. `point` views the answer."""
    if not tracker.solve(cost, weights, x):
        return np.inf
    for j in range(order.size):
        point.main_prices[order[j]] = tracker.system.prices[j]
    for i in range(point.x.size):
        inside = max(point.x[i], NEGLIGIBLE), max(point.rest[i], NEGLIGIBLE)
        point.slopes[i], point.curvatures[i] = tracker.terms.derivatives(inside[0], inside[1])
    return conditions.certify(tracker.free_cost, tracker.free_weights, point)


class FastSolver(Solver):
    """Gives the answers of `ExactSolver`, under the same certificate, without calling cvxpy.

    It starts from its last answer. On a set with a linear description and a built-in regularizer
    it runs compiled; the first use compiles for some seconds, and that is cached on disk. After a
    jump in the cost, or with your own regularizer, a safeguarded Newton method runs in numpy.
    Without a description it generates vertices from the oracle.

    Args:
        polytope: The action set.
        regularizer: psi, with derivatives. The default is `Hybrid()`.

    Examples:
        >>> from polytopes import MSet
        >>> FastSolver(MSet(4, 2)).solve([0, 0, 0, 0]).x
        array([0.5, 0.5, 0.5, 0.5])
    """

    def __init__(self, polytope: Polytope, regularizer: Regularizer | None = None) -> None:
        super().__init__(polytope, regularizer)
        if not self.regularizer.has_derivatives:
            raise ValueError(
                f"FastSolver needs derivative and second_derivative, which {self.regularizer!r} "
                "does not define; add them, or use ExactSolver"
            )
        self._tracker: Tracker | None = None
        self._prices = np.zeros(self._rows.sides.size if self._rows else 0)
        if self._newton and (terms := terms_of(self.regularizer)):
            self._tracker = self._cold_tracker(self._newton, terms)
            self._candidate = Candidate(
                *(self._tracker.answer, self._tracker.answer_rest),
                *(np.zeros(self._free.size), np.zeros(self._free.size)),
                *(self._prices, np.zeros(self._prices.size)),
            )
            parts = self._tracker, self._order, self._conditions, self._candidate
            self._track = bound(_track_and_certify, *parts)

    def _kernel(self) -> Tracker | None:
        """Return the kernel for a compiled loop, unless a subclass might solve otherwise."""
        return self._tracker if type(self) is FastSolver else None

    def _for_factor(self, factor: Polytope) -> "FastSolver":
        return FastSolver(factor, self.regularizer)

    def _solve(self, cost: Vector, weights: Vector) -> Solution:
        if self._tracker:
            x = np.empty(cost.size)
            gap = self._track(cost, weights, x)
            if gap < np.inf:
                return Solution(x, gap)
        if self._newton:
            free = cost[self._free], weights[self._free]
            with suppress(SolverError):
                return self._adopted(self._newton.refine(*free, self._prices))
            with suppress(SolverError):
                return self._adopted(self._newton.solve(*free))
        return self._vertex_route.solve(cost, weights, None)

    def _adopted(self, point: Point) -> Solution:
        """Certify the safeguarded method's point, and make it the warm start."""
        solution = self._certified(point)
        self._prices[:] = point.prices
        if tracker := self._tracker:
            tracker.system.prices[: self._order.size] = self._prices[self._order]
            if isinstance(system := tracker.system, SparseRows):
                system.binding[:] = ~system.is_inequality | (system.prices > 0)
            tracker.is_pegged[:] = point.pegs > 0
            tracker.anchor[:] = np.maximum(point.x, TINY)
            tracker.anchor_rest[:] = np.where(point.pegs > 0, 0.0, np.maximum(point.rest, TINY))
            tracker.anchor_slope[:], tracker.anchor_curvature[:] = tracker.terms.derivatives(
                tracker.anchor, tracker.anchor_rest
            )
        return solution

    def _cold_tracker(self, newton: DualNewton, terms: Terms) -> Tracker:
        system, self._order = system_of(newton.rows)
        size = self._free.size
        slope, curvature = terms.derivatives(np.full(size, 0.5), np.full(size, 0.5))
        points = np.geomspace(NEGLIGIBLE, 0.5, 300)
        stiffness = points * terms.derivatives(points, 1 - points)[1]
        return Tracker(
            terms=terms,
            system=system,
            free_places=self._free.astype(np.uint32),
            fixed_point=self.polytope.bounds[0].copy(),
            stiffness_ratio=float(stiffness[-1] / stiffness.min()),
            may_peg=newton.may_peg,
            is_pegged=np.zeros(size, dtype=bool),
            anchor=np.full(size, 0.5),
            anchor_rest=np.full(size, 0.5),
            anchor_slope=slope,
            anchor_curvature=curvature,
            answer=np.zeros(size),
            answer_rest=np.zeros(size),
            free_cost=np.zeros(size),
            free_weights=np.zeros(size),
            free_gradient=np.zeros(size),
            compliance=np.zeros(size),
        )

    def _warm_start(self) -> dict[str, NDArray[Any]]:
        """Return the arrays that the next solve starts from, themselves and not copies."""
        arrays: dict[str, NDArray[Any]] = {"prices": self._prices}
        if tracker := self._tracker:
            names = ("is_pegged", "anchor", "anchor_rest", "anchor_slope", "anchor_curvature")
            arrays |= {name: getattr(tracker, name) for name in names}
            arrays["tracker_prices"] = tracker.system.prices
            if isinstance(tracker.system, SparseRows):
                arrays["binding"] = tracker.system.binding
        return {f"newton_{name}": array for name, array in arrays.items()}

    def _state(self) -> dict[str, NDArray[Any]]:
        return super()._state() | {name: a.copy() for name, a in self._warm_start().items()}

    def _restore(self, state: dict[str, NDArray[Any]]) -> None:
        arrays = self._warm_start()
        if any(name not in state or state[name].shape != a.shape for name, a in arrays.items()):
            raise ValueError("the warm start is from another solver")
        super()._restore({name: a for name, a in state.items() if name not in arrays})
        for name, array in arrays.items():
            array[:] = state[name]

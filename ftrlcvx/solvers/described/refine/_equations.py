"""Newton's equations for the multipliers, and which inequalities take part in them."""

from abc import ABC, abstractmethod

import numpy as np

from ftrlcvx.solvers._accuracy import NEGLIGIBLE
from ftrlcvx.solvers._solution import SolverError
from ftrlcvx.solvers._tolerances import NEARLY_TIGHT, ROUNDING
from ftrlcvx.solvers.described._rows import Rows, coarse_and_fine
from ftrlcvx.solvers.described.refine._point import Point
from polytopes.support import Indices, Mask, Matrix, Vector

_MAX_PIVOTS = 200

# A direction that the damping suppresses matters if it moves a reduced cost by this much.
_VISIBLE = 1e-4

# A row implies that a bound is violated if it does so by this share of the row's free coordinates.
_VIOLATED = 1e-9


class Equations(ABC):
    """A way to solve the linearised rows for a step of the multipliers."""

    def __init__(self, rows: Rows) -> None:
        self.rows = rows

    def direction(self, point: Point, drift: Vector | None = None) -> Vector:
        """Return the step that meets the linearised rows and keeps inequalities' prices >= 0.

        Which inequalities bind is found by pivoting: all wrong guesses at once while that reduces
        their number, else one at a time, which cannot cycle.

        Args:
            point: Where to linearise.
            drift: A change of the cost that comes with the step.
        """
        inequality, prices = self.rows.inequality, point.prices
        active = ~inequality | (prices > 0) | (point.residual > 0)
        fewest = active.size + 1
        for _ in range(_MAX_PIVOTS):
            step, violated = self._step(point, drift, active, np.where(active, 0.0, -prices))
            wrong = np.flatnonzero(np.where(active, inequality & (step < -prices), violated))
            if not wrong.size:
                return step
            active[wrong if wrong.size < fewest else wrong[-1]] ^= True
            fewest = min(fewest, wrong.size)
        raise SolverError("Newton's method could not tell which inequalities bind")

    @abstractmethod
    def _step(
        self, point: Point, drift: Vector | None, active: Mask, held: Vector
    ) -> tuple[Vector, Mask]:
        """Meet the active rows, with the others' steps `held`. Say which of those then fail."""

    def resolves(self, point: Point) -> bool:
        """Say whether a small step here means that the point is near the solution."""
        return True

    def active_bounds(self, point: Point, near: Mask) -> Mask:
        """Say which of these free coordinates, each within rounding of a bound, to fix there.

        A basic one's row in the tableau has no more flexible coordinate, and so gives its distance
        from the bound to full relative accuracy. Any other is fixed, at no cost in accuracy.
        """
        basic, matrix, sides = self._basic_rows(point, near)
        upper, is_free = point.side > 0, (point.at_bound == 0) & ~near
        x, rest = np.where(near, upper, point.x), np.where(near, ~upper, point.rest)
        coarse, fine = coarse_and_fine(x, rest)
        inside = point.side[basic] * ((matrix @ coarse - sides) + matrix @ fine)
        sizes = abs(matrix) @ (is_free * np.minimum(x, rest))
        active = near.copy()
        active[basic] = inside < -_VIOLATED * (sizes + NEGLIGIBLE)
        return active

    def _basic_rows(self, point: Point, wanted: Mask) -> tuple[Indices, Matrix, Vector]:
        """Return which wanted coordinates are basic, with their rows of the tableau and sides."""
        return np.arange(0), np.zeros((0, wanted.size)), np.zeros(0)


class SparseEquations(Equations):
    """Solves them by the sparse factorisation of the rows as they are."""

    def _step(
        self, point: Point, drift: Vector | None, active: Mask, held: Vector
    ) -> tuple[Vector, Mask]:
        rows = self.rows
        rows.normal.factor(point.inverse_hessian, active)
        if active.all() and drift is None:
            return rows.normal.solve(point.residual), ~active

        def fall(step: Vector) -> Vector:
            return point.inverse_hessian * (
                rows.transposed @ step + (0.0 if drift is None else drift)
            )

        step = held + rows.normal.solve(point.residual - rows.matrix @ fall(held))
        noise = rows.absolute @ (point.noise + ROUNDING * np.abs(last := fall(step)))
        return step, point.residual - rows.matrix @ last > noise

    def resolves(self, point: Point) -> bool:
        """Look for a direction that the damping hides, among the rows that do or might bind."""
        rows = self.rows
        if rows.disjoint:
            return True
        tight = point.residual >= -NEARLY_TIGHT / ROUNDING * (rows.absolute @ point.noise)
        rows.normal.factor(point.inverse_hessian, ~rows.inequality | tight | (point.prices > 0))
        changes = np.abs(rows.transposed @ rows.normal.null_direction())
        return bool((changes[(point.x > NEGLIGIBLE) & (point.at_bound == 0)] < _VISIBLE).all())

"""Newton's equations for the multipliers, and which inequalities take part in them."""

from abc import ABC, abstractmethod

import numpy as np

from ftrlcvx.solvers._accuracy import NEGLIGIBLE
from ftrlcvx.solvers._solution import SolverError
from ftrlcvx.solvers._tolerances import NEARLY_TIGHT, ROUNDING
from ftrlcvx.solvers.described._point import Point
from ftrlcvx.solvers.described._rows import Rows
from polytopes.support import Mask, Vector

_MAX_PIVOTS = 200

# A blind direction that moves a reduced cost by this much hides part of the step.
_LEAK = 1e-4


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

    @abstractmethod
    def resolves(self, point: Point) -> bool:
        """Say whether a small step here means that the point is near the solution."""


class SparseEquations(Equations):
    """Solves them by the sparse factorisation of the rows as they are."""

    def _step(
        self, point: Point, drift: Vector | None, active: Mask, held: Vector
    ) -> tuple[Vector, Mask]:
        rows = self.rows
        rows.normal.factor(point.compliance, active)
        if active.all() and drift is None:
            return rows.normal.solve(point.residual), ~active

        def fall(step: Vector) -> Vector:
            return point.compliance * (rows.transposed @ step + (0.0 if drift is None else drift))

        step = held + rows.normal.solve(point.residual - rows.matrix @ fall(held))
        noise = rows.absolute @ (point.noise + ROUNDING * np.abs(last := fall(step)))
        return step, point.residual - rows.matrix @ last > noise

    def resolves(self, point: Point) -> bool:
        """Look for a direction that the damping hides, among the rows that do or might bind."""
        rows = self.rows
        if rows.disjoint:
            return True
        tight = point.residual >= -NEARLY_TIGHT / ROUNDING * (rows.absolute @ point.noise)
        rows.normal.factor(point.compliance, ~rows.inequality | tight | (point.prices > 0))
        leak = np.abs(rows.transposed @ rows.normal.blind_direction())
        return bool((leak[point.x > NEGLIGIBLE] < _LEAK).all())

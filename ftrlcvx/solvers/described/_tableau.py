"""Newton's equations in a basis that suits the point, for when the plain rows lose it to rounding.

At a tie, coordinates near 1/2 can be linked to the others only through coordinates near 1e-20.
Their balance is then the difference of several rows, far below rounding. Eliminating the most
compliant coordinates first, as a simplex tableau does, makes that difference a row of its own.
The tableau is dense, so this is the second resort.
"""

import numpy as np

from ftrlcvx.solvers._tolerances import ROUNDING
from ftrlcvx.solvers.described._equations import Equations
from ftrlcvx.solvers.described._point import Point
from ftrlcvx.solvers.described._rows import Rows, coarse_and_fine
from polytopes.support import Mask, Vector

# The most entries for which a tableau is made: a step then takes a tenth of a second.
_MAX_ENTRIES = 2_000_000

# A coordinate replaces a row's basic one if it weighs this many times as much in that row.
_BETTER = 10.0

# Entries are ratios of small whole numbers, so anything less is what is left of a zero.
_ZERO = 1e-10

# Square roots of compliances for slacks that must be basic, and that must not be if possible.
_FREE, _HELD = 1e100, 1e-170


def fits_tableau(rows: Rows) -> bool:
    """Say whether the rows are few enough."""
    count, size = rows.matrix.shape
    return bool(count * (count + size) <= _MAX_ENTRIES)


class Tableau(Equations):
    """T [A | I | b], with T chosen so that each row has a basic column that dominates it."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        count, self._size = rows.matrix.shape
        self._table = np.hstack([rows.matrix.toarray(), np.eye(count), rows.sides[:, None]])
        self._basic = self._size + np.arange(count)

    def resolves(self, point: Point) -> bool:
        return True

    def _step(
        self, point: Point, drift: Vector | None, active: Mask, held: Vector
    ) -> tuple[Vector, Mask]:
        size, compliance = self._size, point.compliance
        self._rebase(np.concatenate([np.sqrt(compliance), np.where(active, 0.0, _FREE)]))
        matrix, transform = self._table[:, :size], self._table[:, size:-1]
        coarse, fine = coarse_and_fine(point.x, point.rest)
        if drift is not None:
            fine -= compliance * drift
        residual = (matrix @ coarse - self._table[:, -1]) + matrix @ fine

        solved = self._basic < size
        solved[solved] = compliance[self._basic[solved]] > 0
        slack = self._basic >= size
        own_row = self._basic[slack] - size
        step = np.zeros(solved.size)
        step[slack] = held[own_row]
        side = residual - matrix @ (compliance * (step @ matrix))
        scale = 1 / np.sqrt(compliance[self._basic[solved]])
        scaled = scale[:, None] * matrix[solved] * np.sqrt(compliance)
        step[solved] = scale * np.linalg.solve(scaled @ scaled.T, scale * side[solved])

        fall = compliance * (step @ matrix)
        noise = point.noise + ROUNDING * np.abs(fall)
        violated = np.zeros(solved.size, dtype=bool)
        violated[own_row] = (residual - matrix @ fall > np.abs(matrix) @ noise)[slack]
        return np.where(active, step @ transform, held), violated

    def _rebase(self, weight: Vector) -> None:
        """Exchange columns until none dominates a basic one. Each exchange gains volume."""
        table, changed = self._table, True
        while changed:
            changed = False
            for row, basic in enumerate(self._basic):
                share = np.abs(table[row, :-1]) * weight
                column = share.argmax()
                if share[column] > _BETTER * max(weight[basic], _HELD):
                    pivot = table[row] / table[row, column]
                    touched = np.flatnonzero(table[:, column])
                    updated = table[touched] - np.outer(table[touched, column], pivot)
                    table[touched] = np.where(np.abs(updated) < _ZERO, 0.0, updated)
                    table[row], self._basic[row], changed = pivot, column, True

"""The conic model of one step over a linear description."""

from typing import Any

import cvxpy as cp
import numpy as np

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers._conic import penalty, run
from ftrlcvx.solvers._solution import SolverError
from ftrlcvx.solvers.described._rows import Rows
from polytopes.support import Vector

# cvxpy compiles a model with parameters once, but in memory that is quadratic in their number:
# 150 MB at this size. Above it, compiling anew each time costs less than the solve does.
_MAX_PARAMETRISED = 1_200


class ConicModel:
    """Minimises <cost, x> + sum_i weights_i psi(x_i) subject to the rows, on one back end.

    Args:
        bounded: Whether to state 0 <= x <= 1. An infinite slope makes that unnecessary.
    """

    def __init__(
        self, rows: Rows, regularizer: Regularizer, backend: str, *, bounded: bool
    ) -> None:
        size = rows.matrix.shape[1]
        self._backend = backend
        self._x = cp.Variable(size, name="x")
        self._cost = cp.Parameter(size, name="cost")
        self._weights = cp.Parameter(size, name="weights", nonneg=True)
        less, equal = rows.inequality, ~rows.inequality
        self._rows: list[Any] = []
        if equal.any():
            self._rows.append(rows.matrix[equal] @ self._x == rows.sides[equal])
        if less.any():
            self._rows.append(rows.matrix[less] @ self._x <= rows.sides[less])
        objective = self._cost @ self._x + penalty(regularizer, self._x, self._weights, backend)
        box = [self._x >= 0, self._x <= 1] if bounded else []
        self.problem = cp.Problem(cp.Minimize(objective), self._rows + box)

    def solve(self, cost: Vector, weights: Vector, *, tight: bool) -> tuple[Vector, Vector]:
        """Return the back end's x and the rows' multipliers."""
        scale = max(np.abs(cost).max(), weights.max())
        if tight:
            scale = np.sqrt(scale * weights.max())
        self._cost.value, self._weights.value = cost / scale, weights / scale
        run(self.problem, self._backend, reuse=cost.size <= _MAX_PARAMETRISED, tight=tight)
        duals = [row.dual_value for row in self._rows]
        if any(dual is None for dual in duals):
            raise SolverError("the conic solve gave no multipliers")
        return self._x.value, scale * np.concatenate([[], *map(np.ravel, duals)])

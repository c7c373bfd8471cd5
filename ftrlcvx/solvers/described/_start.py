"""The conic model of one step over a linear description."""

from typing import Any

import cvxpy as cp
import numpy as np

from ftrlcvx.solvers._conic import ConicAnswer, penalty, run, unit_of
from ftrlcvx.solvers._solution import SolverError
from ftrlcvx.solvers._step import Step
from ftrlcvx.solvers.described._rows import Rows

# cvxpy compiles a model with parameters once, but in memory that is quadratic in their number:
# 150 MB at this many. Above it, compiling anew each time costs less than the solve does.
_MAX_PARAMETERS = 2_400


class ConicModel:
    """The steps that group their terms as a given one does, subject to the rows, on one back end.

    Args:
        bounds: Whether to state x >= 0, and x <= 1. An infinite slope makes that unnecessary.
    """

    def __init__(self, rows: Rows, step: Step, backend: str, bounds: tuple[bool, ...]) -> None:
        size = step.cost.size
        self._rows, self._backend = rows, backend
        self._x = x = cp.Variable(size, name="x")
        self._cost = cp.Parameter(size, name="cost")
        names = ["weights", *(f"weights of term {group[0]}" for group in step.groups[1:])]
        self._weights = [cp.Parameter(size, name=name, nonneg=True) for name in names]
        less, equal = rows.inequality, ~rows.inequality
        self._priced: list[Any] = []
        if equal.any():
            self._priced.append(rows.matrix[equal] @ x == rows.sides[equal])
        if less.any():
            self._priced.append(rows.matrix[less] @ x <= rows.sides[less])
        # Only a coupled term is built with the unit, and its model serves one step.
        unit = unit_of(step, np.abs(step.cost).max(), tight=True)
        objective = self._cost @ x + penalty(step, x, self._weights, unit, backend)
        box = [bound for bound, wanted in zip((x >= 0, x <= 1), bounds, strict=True) if wanted]
        self.problem = cp.Problem(cp.Minimize(objective), self._priced + box)

    def solve(self, step: Step, tight: bool) -> ConicAnswer:
        """Return the back end's x and the rows' multipliers."""
        unit = unit_of(step, np.abs(step.cost).max(), tight=tight)
        self._cost.value = step.cost / unit
        for parameter, group in zip(self._weights, step.groups, strict=True):
            parameter.value = step.weights[group[0]] / unit
        reuse = not step.coupling and step.cost.size * (1 + len(self._weights)) <= _MAX_PARAMETERS
        converged = run(self.problem, self._backend, reuse=reuse, tight=tight)
        duals = [row.dual_value for row in self._priced]
        if any(dual is None for dual in duals):
            raise SolverError("the conic solve gave no multipliers")
        prices = unit * np.concatenate([[], *map(np.ravel, duals)])
        return ConicAnswer(self._x.value, prices, self._rows.violation(self._x.value), converged)

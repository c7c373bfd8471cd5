"""The conic problem over the mixtures of given vertices."""

import cvxpy as cp
import numpy as np

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers._conic import penalty, run
from ftrlcvx.solvers._solution import SolverError
from polytopes.support import Matrix, Vector


class MixtureProblem:
    """Minimise `<cost, x> + sum_i weights_i psi(x_i)` over mixtures x of two or more vertices.

    A coordinate on which the vertices agree is left out, since its cone would have no interior.
    `tight` says that the point is the final answer, and not a start for Newton's method.
    """

    def __init__(
        self,
        regularizer: Regularizer,
        vertices: Matrix,
        cost: Vector,
        weights: Vector,
        backend: str,
        *,
        tight: bool,
    ) -> None:
        varying = np.ptp(vertices, axis=0) > 0
        vertices, weights = vertices[:, varying], weights[varying]
        totals = vertices @ cost[varying]
        totals -= totals.min()
        # Back ends fail least on data below 1, but a final answer must not lose the regularizer.
        largest = max(weights.max(), totals.max())
        self._unit = float(np.sqrt(largest * weights.max()) if tight else largest)
        self._backend, self._tight = backend, tight
        self._shares = cp.Variable(len(vertices), nonneg=True, name="shares")
        x = cp.Variable(weights.size, name="x")
        self._mean = vertices.T @ self._shares == x
        objective = (totals / self._unit) @ self._shares
        objective += penalty(regularizer, x, weights / self._unit, backend)
        self.problem = cp.Problem(cp.Minimize(objective), [self._mean, cp.sum(self._shares) == 1])

    def solve(self) -> Vector:
        """Return the best weights of the vertices, to the back end's accuracy."""
        run(self.problem, self._backend, reuse=False, tight=self._tight)
        if not np.isfinite(self._shares.value).all():
            raise SolverError("the conic solve ended at no finite point")
        return np.asarray(self._shares.value)

    @property
    def slopes(self) -> Vector:
        """The regularizer's slope in each varying coordinate, from the last solve's multipliers."""
        return self._unit * np.asarray(self._mean.dual_value)

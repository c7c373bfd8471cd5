"""Checking every so many of FTRL's steps against the exact solver."""

from ftrlcvx.learners._step import Leader, Step, Stepper
from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers import ExactSolver, SolverError
from ftrlcvx.solvers._accuracy import ACCURACY, relative_error
from polytopes import Polytope
from polytopes.support import Vector, as_count


class Auditor:
    """Audits the rounds that are multiples of `period`.

    Attributes:
        worst_error: The largest relative error among the audits passed, or None before the first.
    """

    def __init__(self, polytope: Polytope, regularizer: Regularizer, period: int) -> None:
        self._period = as_count(period, "audit", least=1)
        if not regularizer.has_derivatives:
            raise ValueError("audit needs exact steps, so the regularizer must give derivatives")
        self._exact = ExactSolver(polytope, regularizer)
        self.worst_error: float | None = None

    def rounds_until_due(self, round: int) -> int:
        """Count the rounds from this one on that come before an audited one."""
        return -round % self._period

    def solve(self, stepper: Stepper, step: Step, round: int) -> Leader:
        """Return the stepper's answer, once it and the compiled loop's have passed."""
        uncertified = stepper.solve_as_compiled(step)
        leader = stepper.solve(step)
        exact = self._exact.solve(*step).x
        worst = self._error(leader.x, exact, "the solver", round)
        if uncertified is not None:
            worst = max(worst, self._error(uncertified, exact, "the compiled loop", round))
        self.worst_error = max(self.worst_error or 0.0, worst)
        return leader

    def _error(self, x: Vector, exact: Vector, source: str, round: int) -> float:
        errors = relative_error(x, exact)
        worst = errors.argmax()
        if not errors[worst] <= ACCURACY:
            raise SolverError(
                f"the audit of round {round} failed: {source} gives {x[worst]:.12g} for "
                f"{self._exact.polytope.labels[worst]!r} and the exact solver {exact[worst]:.12g}, "
                f"a relative error of {errors[worst]:.2g} where {ACCURACY:g} is allowed"
            )
        return float(errors[worst])

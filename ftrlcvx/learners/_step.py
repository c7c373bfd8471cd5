"""FTRL's dealings with its solver: posing a step, auditing the answer, keeping the warm start."""

from collections.abc import Callable
from typing import Any, TypeAlias

from ftrlcvx.learners._checkpoint import Arrays
from ftrlcvx.learners._estimators import Values
from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers import ExactSolver, SolverError
from ftrlcvx.solvers._accuracy import ACCURACY, relative_error
from polytopes import Decomposition, Polytope
from polytopes._arrays import Vector, as_count, as_vector
from polytopes._kernel import kernel

SolverFactory: TypeAlias = Callable[[Polytope, Regularizer], Any]


@kernel
def rescaled(losses: Values, loss_range: tuple[float, float]) -> Values:
    """Scale to the paper's width of 2. A shift would change which action is best."""
    low, high = loss_range
    return losses * (2 / (high - low))


class Stepper:
    """Solves argmin <cost, x> + sum_i psi(x_i) / eta_i, with any solver that has `solve`."""

    def __init__(
        self, polytope: Polytope, regularizer: Regularizer, solver: SolverFactory, audit: int | None
    ) -> None:
        if not callable(solver):
            raise TypeError(
                "solver must be a class such as FastSolver, or a function, to be called as "
                f"solver(polytope, regularizer); it is {solver!r}"
            )
        self.period = None if audit is None else as_count(audit, "audit", least=1)
        if self.period and not regularizer.has_derivatives:
            raise ValueError("audit needs exact steps, so the regularizer must give derivatives")
        self.solver = solver(polytope, regularizer)
        self.worst_error: float | None = None
        self._polytope = polytope
        self._auditor = ExactSolver(polytope, regularizer) if self.period else None
        self._cold = self.warm_state()

    def solve(
        self, cost: Vector, rate: float | Vector, round: int | None = None
    ) -> tuple[Vector, Decomposition | None]:
        """Return x, and the mixture behind it if the solver has one. Audit it if `round` is due."""

        def ask(solver: Any) -> Any:
            if isinstance(rate, float):
                return solver.solve(rate * cost)
            return solver.solve(cost.copy(), 1 / rate)

        solution = ask(self.solver)
        if not hasattr(solution, "x"):
            raise TypeError(f"solve must return a Solution, not {type(solution).__name__}")
        x = as_vector(solution.x, self._polytope.dim, "the solver's x")
        if round is not None and self.rounds_before_audit(round, 1) == 0:
            self._audit(x, ask(self._auditor).x, round)
        return x, getattr(solution, "decomposition", None)

    def rounds_before_audit(self, first: int, most: int) -> int:
        """Count the rounds from `first` on that come before an audited one, up to `most`."""
        return most if self.period is None else min(most, -first % self.period)

    def _audit(self, x: Vector, exact: Vector, round: int) -> None:
        errors = relative_error(x, exact)
        worst = errors.argmax()
        if errors[worst] > ACCURACY:
            raise SolverError(
                f"the audit of round {round} failed: the solver gives {x[worst]:.12g} for "
                f"{self._polytope.labels[worst]!r} and the exact solver {exact[worst]:.12g}, "
                f"a relative error of {errors[worst]:.2g} where {ACCURACY:g} is allowed"
            )
        self.worst_error = max(self.worst_error or 0.0, float(errors[worst]))

    def kernel(self) -> Any:
        return self.solver._kernel() if hasattr(self.solver, "_kernel") else None

    def warm_state(self) -> Arrays:
        return self.solver._state() if hasattr(self.solver, "_state") else {}

    def warm_start(self, state: Arrays) -> None:
        if not hasattr(self.solver, "_restore"):
            return
        try:
            self.solver._restore(state)
        except (LookupError, TypeError, ValueError):
            # Another solver or release wrote it. The answers are the same from a cold start.
            self.solver._restore(self._cold)

"""FTRL's dealings with its solver: posing a step, taking the answer, keeping the warm start."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ftrlcvx.learners._checkpoint import Arrays
from ftrlcvx.learners._estimators import Values
from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers import ExactSolver, FastSolver
from ftrlcvx.solvers._base import Solver
from polytopes import Decomposition, Polytope
from polytopes.interface import draw_unchecked, per_coordinate
from polytopes.support import Vector, bound, kernel

SolverFactory: TypeAlias = Callable[[Polytope, Regularizer], Any]


@kernel
def rescaled(losses: Values, loss_range: tuple[float, float]) -> Values:
    """Scale to the paper's width of 2. A shift would change which action is best."""
    low, high = loss_range
    return losses * (2 / (high - low))


class Step(NamedTuple):
    """The problem argmin <cost, x> + sum_i weights_i psi(x_i). Without weights, all are 1."""

    cost: Vector
    weights: Vector | None

    @classmethod
    def at_rate(cls, cost: Vector, rate: float | Vector) -> "Step":
        """Pose argmin <cost, x> + sum_i psi(x_i) / rate_i."""
        return cls(rate * cost, None) if isinstance(rate, float) else cls(cost, 1 / rate)


class Leader(NamedTuple):
    """A step's answer, with the mixture behind it if the solver found it as one."""

    x: Vector
    mixture: Decomposition | None
    certified: bool

    def sample(self, polytope: Polytope, rng: np.random.Generator) -> Vector:
        """Draw an action whose mean is x."""
        if self.mixture is not None:
            return self.mixture.sample(rng)
        # Unless it is a user's own, `sample` only adds the check that x is in the set.
        if self.certified and getattr(polytope.sample, "__func__", None) is Polytope.sample:
            return draw_unchecked(polytope, self.x, rng)
        return polytope.sample(self.x, rng)


class Stepper:
    """Takes steps with one of our solvers, or with any object that has `solve`.

    Attributes:
        is_built_in: Whether the solver is exactly one of ours, for this set. Any other is checked.
    """

    def __init__(self, polytope: Polytope, regularizer: Regularizer, solver: SolverFactory) -> None:
        if not callable(solver):
            raise TypeError(
                "solver must be a class such as FastSolver, or a function, to be called as "
                f"solver(polytope, regularizer); it is {solver!r}"
            )
        self._polytope = polytope
        self.solver = solver(polytope, regularizer)
        self.is_built_in = (
            type(self.solver) in (ExactSolver, FastSolver)
            and self.solver.polytope is polytope
            and self.solver.regularizer is regularizer
        )
        self._cold = self.warm_state()

    def solve(self, step: Step) -> Leader:
        if self.is_built_in:
            solution = self.solver.solve(*step)
            return Leader(solution.x, solution.decomposition, certified=solution.refined)
        # It gets arrays of its own, and weights only when there are any.
        solution = self.solver.solve(*(array.copy() for array in step if array is not None))
        if not hasattr(solution, "x"):
            raise TypeError(f"solve must return a Solution, not {type(solution).__name__}")
        x = per_coordinate(self._polytope, solution.x, "the solver's x")
        return Leader(x, getattr(solution, "decomposition", None), certified=False)

    def kernel(self) -> Any:
        """Return the solver as the compiled loop calls it, or None."""
        return self.solver._kernel() if type(self.solver) is FastSolver else None

    def solve_as_compiled(self, step: Step) -> Vector | None:
        """Return the x that the compiled loop would play, if any. The warm start stays as it is."""
        if (tracker := self.kernel()) is None:
            return None
        x, warm = np.empty(step.cost.size), self.warm_state()
        weights = self.solver._checked(*step)[1]
        accepted = bound(_solve_uncertified, tracker)(step.cost, weights, x)
        self.rewind(warm)
        return x if accepted else None

    def warm_state(self) -> Arrays:
        return self.solver._state() if isinstance(self.solver, Solver) else {}

    def rewind(self, warm: Arrays) -> None:
        if isinstance(self.solver, Solver):
            self.solver._restore(warm)

    def resume(self, saved: Arrays) -> None:
        try:
            self.rewind(saved)
        except (KeyError, TypeError, ValueError):
            # Another solver wrote other arrays. The answers are the same from a cold start.
            self.rewind(self._cold)


@kernel
def _solve_uncertified(solver: Any, cost: Vector, weights: Vector, x: Vector) -> bool:
    return solver.solve(cost, weights, x)

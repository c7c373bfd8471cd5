"""Follow the regularized leader with semi-bandit feedback."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx.learners import _probes
from ftrlcvx.learners._action import Draw
from ftrlcvx.learners._audit import Auditor
from ftrlcvx.learners._checkpoint import Arrays
from ftrlcvx.learners._estimators import Estimator, Feedback, importance_weighted
from ftrlcvx.learners._ftrl_kernel import FTRLKernel
from ftrlcvx.learners._learner import Learner, Memory
from ftrlcvx.learners._predictions import History, Prediction, running_mean
from ftrlcvx.learners._rates import (
    AdaptiveRate,
    LearningRate,
    RootSchedule,
    VarianceRate,
    is_per_coordinate,
    rate_at,
    tabulate,
)
from ftrlcvx.learners._step import SolverFactory, Step, Stepper, rescaled
from ftrlcvx.regularizers import Regularizer
from ftrlcvx.regularizers._check import as_regularizer
from ftrlcvx.solvers import ExactSolver, SolverError
from polytopes import Polytope
from polytopes.interface import per_coordinate
from polytopes.support import Seed, Vector, frozen


class FTRL(Learner):
    """Follow the regularized leader; by default the hybrid method of Zimmert, Luo and Wei.

    In round t, with L the sum of the estimates so far and q the prediction (0 without one):

    1. x = argmin over the hull of <L + q, x> 2 / (high - low) + sum_i psi(x_i) / eta_i.
    2. Draw an action X whose mean is x.
    3. Add b + (loss - b) X / x to L, where the baseline b is q, or without one `low`.

    The regularizer, rate, estimator and prediction must be pure functions of their arguments:
    `save`, `restore` and `compare` call them with made-up ones to tell one learner from another.
    A vector that they return is read by position, or by label if it is a mapping or a Series.

    Args:
        polytope: The action set.
        regularizer: psi. The default is `Hybrid()`. One without derivatives gives inexact
            steps, and a warning that says so.
        solver: Called once, as `solver(polytope, regularizer)`.
        learning_rate: A function from the round to eta (one number, or one per coordinate), or
            an `AdaptiveRate`. The default is 1 / sqrt(t).
        loss_range: (low, high), the least and greatest loss of one coordinate.
        seed: For the draws; anything that `numpy.random.default_rng` takes.
        estimator: A function from a `Feedback` to the vector that step 3 adds.
        prediction: A function from a `History` to q, a guess at the coming losses.
        audit: Solve every so many rounds with `ExactSolver` too, and raise `SolverError` if a
            coordinate's relative error passes 1e-7. That covers the compiled loop's answer, which
            has no certificate. The run itself stays the same.

    Examples:
        >>> import polytopes
        >>> learner = FTRL(polytopes.MSet(3, 1, labels=["a", "b", "c"]), loss_range=(0, 10), seed=0)
        >>> for _ in range(50):
        ...     learner.update(learner.select(), {"a": 9, "b": 1, "c": 8})
        >>> bool(learner.marginals()[1] > 0.9)
        True
    """

    _METHOD = "FTRL"
    _REMEMBERS = ("estimate", "statistic", "counts", "totals", "latest")
    _KEEPS = ("marginals", "context")

    def __init__(
        self,
        polytope: Polytope,
        regularizer: Regularizer | None = None,
        *,
        solver: SolverFactory = ExactSolver,
        learning_rate: LearningRate | None = None,
        loss_range: tuple[float, float] = (-1, 1),
        seed: Seed = None,
        estimator: Estimator = importance_weighted,
        prediction: Prediction | None = None,
        audit: int | None = None,
    ) -> None:
        super().__init__(polytope, loss_range=loss_range, seed=seed)
        self._regularizer = as_regularizer(regularizer)
        self._learning_rate = RootSchedule() if learning_rate is None else learning_rate
        self._estimator = estimator
        self._prediction = prediction
        self._check_parts()
        self._auditor = None if audit is None else Auditor(polytope, self._regularizer, audit)
        self._stepper = Stepper(polytope, self._regularizer, solver)
        if isinstance(self.solver, ExactSolver) and not self._regularizer.has_derivatives:
            warnings.warn(
                f"{self._regularizer!r} has no derivatives, so the steps are not exact: late in a "
                "run, small probabilities can be wrong in their first digit, and the estimate "
                "divides by them. Define derivative and second_derivative.",
                stacklevel=2,
            )

    def _step(self, round: int) -> tuple[Step, Vector]:
        """Step 1: the problem whose answer is x, and the estimate's baseline."""
        if self._prediction is None:
            guess = np.zeros(self.polytope.dim)
            baseline = guess + self.loss_range[0]
        else:
            guess = baseline = self._predict(self._prediction, round)
        cost = rescaled(self._memory["estimate"] + guess, self.loss_range)
        rate = rate_at(self._learning_rate, round, self._memory["statistic"], self.polytope)
        return Step.at_rate(cost, rate), baseline

    def _choose(self, round: int) -> Draw:
        """Step 2: an action whose mean is x."""
        step, baseline = self._step(round)
        if self._auditor is not None and self._auditor.rounds_until_due(round) == 0:
            leader = self._auditor.solve(self._stepper, step, round)
        else:
            leader = self._stepper.solve(step)
        vector = leader.sample(self.polytope, self._rng)
        if (leader.x[vector != 0] <= 0).any():  # Only a faulty solver or set does this.
            raise SolverError(f"round {round} drew a coordinate to which x gives no probability")
        return Draw(vector, leader.x, baseline)

    def _learn(self, round: int, draw: Draw, losses: Vector) -> Memory:
        """Step 3: add the estimate to L, and keep the sums that rate and prediction go by."""
        memory, feedback = self._memory, self._feedback(round, draw, losses)
        estimate = self._vector(self._estimator(feedback), "estimate", round)
        statistic = np.zeros(self.polytope.dim)
        if isinstance(self._learning_rate, AdaptiveRate):
            statistic = self._vector(self._learning_rate.statistic(feedback), "statistic", round)
        return {
            "estimate": memory["estimate"] + estimate,
            "statistic": memory["statistic"] + statistic,
            "counts": memory["counts"] + feedback.played,
            "totals": memory["totals"] + losses,
            "latest": np.where(feedback.played, losses, memory["latest"]),
        }

    def marginals(self) -> Vector:
        """Return the x that the next round would use. The run goes on as if never asked."""
        step, _ = self._step(self.round + 1)
        warm = self._warm_state()
        try:
            return self._stepper.solve(step).x
        finally:
            self._rewind(warm)

    @property
    def cumulative_estimate(self) -> Vector:
        """L, the estimated total loss of each coordinate so far, in the user's units."""
        return self._memory["estimate"].copy()

    @property
    def regularizer(self) -> Regularizer:
        """The regularizer, psi."""
        return self._regularizer

    @property
    def solver(self) -> Any:
        """The solver that takes step 1."""
        return self._stepper.solver

    @property
    def worst_audit_error(self) -> float | None:
        """The largest relative error among the audits this object passed; None before the first."""
        return None if self._auditor is None else self._auditor.worst_error

    def _predict(self, prediction: Prediction, round: int) -> Vector:
        counts, totals, latest = (self._memory[n].copy() for n in ("counts", "totals", "latest"))
        history = History(
            round=round, counts=counts, totals=totals, latest=latest, loss_range=self.loss_range
        )
        return self._vector(prediction(history), "prediction", round)

    def _feedback(self, round: int, draw: Draw, losses: Vector) -> Feedback:
        assert draw.marginals is not None
        assert draw.context is not None
        return Feedback(
            round=round,
            played=frozen(draw.vector != 0),
            losses=frozen(losses),
            marginals=frozen(draw.marginals),
            baseline=frozen(draw.context),
            loss_range=self.loss_range,
        )

    def _vector(self, values: ArrayLike, name: str, round: int) -> Vector:
        return per_coordinate(self.polytope, values, f"the {name} of round {round}")

    def _check_parts(self) -> None:
        rate = self._learning_rate
        if isinstance(rate, type) or not (callable(rate) or isinstance(rate, AdaptiveRate)):
            raise TypeError(
                "learning_rate must be a function of the round, such as `lambda t: 0.1`, or an "
                f"instance of AdaptiveRate, not {rate!r}"
            )
        if not callable(self._estimator):
            raise TypeError(f"estimator must be a function of a Feedback, not {self._estimator!r}")
        if not (self._prediction is None or callable(self._prediction)):
            raise TypeError(f"prediction must be a function of a History, not {self._prediction!r}")

    def _kernel(self, rounds: int) -> FTRLKernel | None:
        if self._estimator is not importance_weighted or self._prediction not in (
            None,
            running_mean,
        ):
            return None
        rate = self._learning_rate
        if isinstance(rate, VarianceRate):
            rates, log_horizon = np.empty(0), rate.log_horizon
        elif isinstance(rate, AdaptiveRate) or is_per_coordinate(rate(1)):
            return None
        else:
            rates, log_horizon = tabulate(rate, self.round + 1, rounds), 0.0
        actions = self.polytope._kernel()
        if actions is None or (solver := self._stepper.kernel()) is None:
            return None
        cost, baseline = np.ones((2, self.polytope.dim))
        weights = np.ones((len(self._regularizer.terms), self.polytope.dim))
        return FTRLKernel(
            solver=solver,
            actions=actions,
            loss_range=self.loss_range,
            optimistic=self._prediction is not None,
            log_horizon=log_horizon,
            first_round=self.round + 1,
            rates=rates,
            cost=cost,
            weights=weights,
            baseline=baseline,
            **self._memory,
        )

    def _rounds_to_compile(self, wanted: int) -> int:
        if self._auditor is None:
            return wanted
        return min(wanted, self._auditor.rounds_until_due(self.round + 1))

    def _probes(self) -> Arrays:
        polytope, loss_range = self.polytope, self.loss_range
        return {
            "regularizer": _probes.of_regularizer(self._regularizer),
            "learning_rate": _probes.of_rate(self._learning_rate, polytope, loss_range),
            "estimator": _probes.of_estimator(self._estimator, polytope, loss_range),
            "prediction": _probes.of_prediction(self._prediction, polytope, loss_range),
        }

    @property
    def _is_probed_in_full(self) -> bool:
        return super()._is_probed_in_full and self._stepper.is_built_in

    def _warm_state(self) -> Arrays:
        return self._stepper.warm_state()

    def _rewind(self, warm: Arrays) -> None:
        self._stepper.rewind(warm)

    def _resume(self, saved: Arrays) -> None:
        self._stepper.resume(saved)

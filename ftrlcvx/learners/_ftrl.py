"""Follow the regularized leader with semi-bandit feedback."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx.learners import _probes
from ftrlcvx.learners._action import Draw
from ftrlcvx.learners._checkpoint import Arrays
from ftrlcvx.learners._estimators import Estimator, Feedback, importance_weighted
from ftrlcvx.learners._ftrl_kernel import FTRLKernel
from ftrlcvx.learners._learner import Learner, Memory, Seed
from ftrlcvx.learners._predictions import History, Prediction, running_mean
from ftrlcvx.learners._rates import (
    AdaptiveRate,
    LearningRate,
    RootSchedule,
    VarianceRate,
    rate_at,
    tabulate,
)
from ftrlcvx.learners._step import SolverFactory, Stepper, rescaled
from ftrlcvx.regularizers import Regularizer
from ftrlcvx.regularizers._check import as_regularizer
from ftrlcvx.solvers import ExactSolver, SolverError
from polytopes import Decomposition, Polytope
from polytopes._arrays import Vector, as_vector, frozen


class FTRL(Learner):
    """Follow the regularized leader; by default the hybrid method of Zimmert, Luo and Wei.

    In round t, with L the sum of the estimates so far and q the prediction (0 without one):

    1. x = argmin over the hull of <L + q, x> 2 / (high - low) + sum_i psi(x_i) / eta_i.
    2. Draw an action X whose mean is x.
    3. Add b + (loss - b) X / x to L, where the baseline b is q, or without one `low`.

    Args:
        polytope: The action set.
        regularizer: psi. The default is `Hybrid()`.
        solver: Called once, as `solver(polytope, regularizer)`.
        learning_rate: A function from the round to eta (one number, or one per coordinate), or
            an `AdaptiveRate`. The default is 1 / sqrt(t).
        loss_range: (low, high), the least and greatest loss of one coordinate.
        seed: For the draws; anything that `numpy.random.default_rng` takes.
        estimator: A function from a `Feedback` to the vector that step 3 adds.
        prediction: A function from a `History` to q, a guess at the coming losses.
        audit: Solve every so many rounds with `ExactSolver` too, and raise `SolverError` if a
            coordinate's relative error passes 1e-7. The run itself stays the same.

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
        self._stepper = Stepper(polytope, self._regularizer, solver, audit)

    def _lead(self, round: int, *, audit: bool) -> tuple[Vector, Decomposition | None, Vector]:
        """Step 1: the regularized leader x, its mixture if known, and the estimate's baseline."""
        if self._prediction is None:
            guess = np.zeros(self.polytope.dim)
            baseline = guess + self.loss_range[0]
        else:
            guess = baseline = self._predict(self._prediction, round)
        cost = rescaled(self._memory["estimate"] + guess, self.loss_range)
        rate = rate_at(self._learning_rate, round, self._memory["statistic"])
        x, mixture = self._stepper.solve(cost, rate, round if audit else None)
        return x, mixture, baseline

    def _choose(self, round: int) -> Draw:
        """Step 2: an action whose mean is x."""
        x, mixture, baseline = self._lead(round, audit=True)
        vector = (
            self.polytope.sample(x, self._rng) if mixture is None else mixture.sample(self._rng)
        )
        return self._checked(Draw(vector, x, baseline), round)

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
        warm = self._warm_state()
        try:
            return self._lead(self.round + 1, audit=False)[0]
        finally:
            self._warm_start(warm)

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
        return self._stepper.worst_error

    def _predict(self, prediction: Prediction, round: int) -> Vector:
        counts, totals, latest = (self._memory[n].copy() for n in ("counts", "totals", "latest"))
        history = History(round, counts, totals, latest, self.loss_range)
        return self._vector(prediction(history), "prediction", round)

    def _feedback(self, round: int, draw: Draw, losses: Vector) -> Feedback:
        assert draw.marginals is not None
        assert draw.context is not None
        arrays = (draw.vector != 0, losses, draw.marginals, draw.context)
        played, losses, marginals, baseline = map(frozen, arrays)
        return Feedback(round, played, losses, marginals, baseline, self.loss_range)

    def _vector(self, values: ArrayLike, name: str, round: int) -> Vector:
        return as_vector(values, self.polytope.dim, f"the {name} of round {round}")

    def _checked(self, draw: Draw, round: int) -> Draw:
        """Refuse a draw that step 3 could not weight, which only a faulty solver or set gives."""
        assert draw.marginals is not None
        if (draw.marginals[draw.vector != 0] <= 0).any():
            raise SolverError(f"round {round} drew a coordinate to which x gives no probability")
        return draw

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
        elif isinstance(rate, AdaptiveRate) or np.ndim(rate(1)) > 0:
            return None
        else:
            rates, log_horizon = tabulate(rate, self.round + 1, rounds), 0.0
        actions = self.polytope._kernel()
        if actions is None or (solver := self._stepper.kernel()) is None:
            return None
        cost, weights, baseline = np.ones((3, self.polytope.dim))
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
        return self._stepper.rounds_before_audit(self.round + 1, wanted)

    def _probes(self) -> Arrays:
        dim, loss_range = self.polytope.dim, self.loss_range
        return {
            "regularizer": _probes.of_regularizer(self._regularizer),
            "learning_rate": _probes.of_rate(self._learning_rate, dim, loss_range),
            "estimator": _probes.of_estimator(self._estimator, dim, loss_range),
            "prediction": _probes.of_prediction(self._prediction, dim, loss_range),
        }

    def _warm_state(self) -> Arrays:
        return self._stepper.warm_state()

    def _warm_start(self, state: Arrays) -> None:
        self._stepper.warm_start(state)

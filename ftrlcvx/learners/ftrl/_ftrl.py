"""Follow the regularized leader with semi-bandit feedback."""

import numpy as np

from ftrlcvx.learners._regularized import RegularizedLearner
from ftrlcvx.learners.driving._stepper import SolverFactory
from ftrlcvx.learners.driving._turn import Turn
from ftrlcvx.learners.driving._vectors import Check
from ftrlcvx.learners.ftrl import _probes
from ftrlcvx.learners.ftrl._estimators import Estimator, feedback_of, importance_weighted
from ftrlcvx.learners.ftrl._predictions import Prediction, as_predictor, record
from ftrlcvx.learners.ftrl._rates import LearningRate, RootSchedule, as_rate
from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers import ExactSolver
from polytopes import Polytope
from polytopes.support import Seed, State, Vector, kernel


class FTRL(RegularizedLearner):
    """Follow the regularized leader; by default the hybrid method of Zimmert, Luo and Wei.

    In round t, with L the sum of the estimates so far and q the prediction (0 without one):

    1. x = argmin over the hull of <L + q, x> 2 / (high - low) + sum_i psi(x_i) / eta_i.
    2. Draw an action X whose mean is x.
    3. Add b + (loss - b) X / x to L, where the baseline b is q, or without one `low`.

    The regularizer, rate, estimator and prediction must be pure functions of their arguments:
    `save`, `restore` and `compare` call them with made-up ones to tell one learner from another.
    A vector that they return is read by position, or by label if it is a mapping or a Series.

    Args:
        learning_rate: A function from the round to eta (one number, or one per coordinate), or
            an `AdaptiveRate`. The default is 1 / sqrt(t).
        estimator: A function from a `Feedback` to the vector that step 3 adds.
        prediction: A function from a `History` to q, a guess at the coming losses.

    The other arguments are those of `RegularizedLearner`.

    Examples:
        >>> import polytopes
        >>> learner = FTRL(polytopes.MSet(3, 1, labels=["a", "b", "c"]), loss_range=(0, 10), seed=0)
        >>> for _ in range(50):
        ...     learner.update(learner.select(), {"a": 9, "b": 1, "c": 8})
        >>> bool(learner.marginals()[1] > 0.9)
        True
    """

    notes = ("baseline",)
    counters = ("counts",)
    cumulative = "estimate"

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
        if not callable(estimator):
            raise TypeError(f"estimator must be a function of a Feedback, not {estimator!r}")
        super().__init__(
            polytope, regularizer, solver=solver, loss_range=loss_range, seed=seed, audit=audit
        )
        self._parts = RootSchedule() if learning_rate is None else learning_rate, prediction
        self._rate = as_rate(self._parts[0], polytope)
        self._predictor = as_predictor(prediction, polytope, self.loss_range)
        self._estimator, self._check = estimator, Check(polytope, "the estimate")

    def start(self) -> dict[str, Vector]:
        names = "estimate", "statistic", "counts", "totals", "latest"
        return dict.fromkeys(names, np.zeros(self.polytope.dim))

    @kernel
    def choose(self, state: State, turn: Turn) -> Vector:
        low, high = self._loss_range
        guess = self._predictor.predict(state, turn)  # It also notes the estimate's baseline.
        # Losses are scaled to the paper's width of 2. A shift would change which action is best.
        cost = (state.estimate + guess) * (2 / (high - low))
        x = turn.solve(cost, 1 / self._rate.at(turn, state))
        return turn.sample(x)

    @kernel
    def learn(self, state: State, turn: Turn, losses: Vector) -> None:
        feedback = feedback_of(turn, losses, self._loss_range)
        state.estimate += turn.discounted(self._check(self._estimator(feedback), turn.round))
        self._rate.observe(state, feedback)
        record(state, turn, losses)

    def fingerprint(self) -> dict[str, Vector]:
        (rate, prediction), setting = self._parts, (self.polytope, self.loss_range)
        return {
            "regularizer": _probes.of_regularizer(self.regularizer),
            "learning_rate": _probes.of_rate(rate, *setting),
            "estimator": _probes.of_estimator(self._estimator, *setting),
            "prediction": _probes.of_prediction(prediction, *setting),
        }

    @property
    def cumulative_estimate(self) -> Vector:
        """L, the estimated total loss of each coordinate so far, in the user's units."""
        return self._driver.state.estimate.copy()

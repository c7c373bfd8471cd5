"""FTRL's round for the compiled loop: the same formulas, one coordinate at a time."""

from typing import Any, NamedTuple

import numpy as np

from ftrlcvx.learners._estimators import weighted_loss
from ftrlcvx.learners._loop import HAND_OVER
from ftrlcvx.learners._predictions import mean_with_prior
from ftrlcvx.learners._rates import variance_rate, variance_term
from ftrlcvx.learners._step import rescaled
from polytopes.support import Indices, Vector, kernel


@kernel
class FTRLKernel(NamedTuple):
    """One type serves every built-in learner, so that a solver is compiled into one loop only."""

    solver: Any
    actions: Any
    loss_range: tuple[float, float]
    optimistic: bool
    # The rate is `VarianceRate` if log_horizon is positive, and otherwise listed in `rates`.
    log_horizon: float
    first_round: int
    rates: Vector
    # The learner's memory.
    estimate: Vector
    statistic: Vector
    counts: Vector
    totals: Vector
    latest: Vector
    # Scratch space; the weights start at 1.
    cost: Vector
    weights: Vector
    baseline: Vector

    def choose(self, round: int, rng: np.random.Generator, x: Vector, chosen: Indices) -> int:
        rate = 1.0 if self.log_horizon else self.rates[round - self.first_round]
        if not 0 < rate < np.inf:
            return HAND_OVER
        for i in range(len(x)):
            if self.optimistic:
                guess = baseline = mean_with_prior(self.totals[i], self.counts[i], self.loss_range)
            else:
                guess, baseline = 0.0, self.loss_range[0]
            self.baseline[i] = baseline
            self.cost[i] = rate * rescaled(self.estimate[i] + guess, self.loss_range)
            if self.log_horizon:
                for term in range(len(self.weights)):
                    self.weights[term, i] = 1 / variance_rate(self.statistic[i], self.log_horizon)
        if not self.solver.solve(self.cost, self.weights, x):
            return HAND_OVER
        return self.actions.sample(x, rng, chosen)

    def learn(self, vector: Vector, x: Vector, losses: Vector) -> None:
        low, high = self.loss_range
        for i in range(len(x)):
            baseline = self.baseline[i]
            if not vector[i]:
                self.estimate[i] += baseline
                continue
            loss, importance = losses[i], 1 / x[i]
            self.estimate[i] += weighted_loss(loss, baseline, importance)
            if self.log_horizon:
                error = (loss - baseline) / (high - low)
                self.statistic[i] += variance_term(error, x[i], importance, self.log_horizon)
            self.counts[i] += 1
            self.totals[i] += loss
            self.latest[i] = loss

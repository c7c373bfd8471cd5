"""What a user's own parts cost beside ours, and what a round costs outside the compiled loop.

Run as `python -m benchmarks.parts`.
"""

import sys
import time
from functools import partial

import cvxpy as cp
import numpy as np

import ftrlcvx
import polytopes
from benchmarks.common import grid, plain_cvxpy_step, print_table
from ftrlcvx import kernel
from ftrlcvx.learners import running_mean

MOST_RATIO = 5
LEAST_SPEEDUP = 50
PASSES = 5

Hybrid = partial(ftrlcvx.FTRL, solver=ftrlcvx.FastSolver)
ROOTS = ftrlcvx.Separable(lambda x: -cp.sqrt(x) - cp.sqrt(1 - x))
POWER = ftrlcvx.Separable(lambda x: -cp.power(x, 0.3) - cp.log1p(1 - x))


@kernel
def implicit_exploration(feedback):
    excess = feedback.played * (feedback.losses - feedback.baseline)
    return feedback.baseline + excess / (feedback.marginals + 0.5 / np.sqrt(feedback.round))


@kernel
def shrunk_mean(history):
    return np.where(history.counts > 0, history.totals / (history.counts + 5), 0.0)


@kernel
class PerturbedMeans(ftrlcvx.Learner):
    def start(self):
        return {"counts": np.ones(self.polytope.dim), "totals": np.zeros(self.polytope.dim)}

    def choose(self, state, turn):
        noise = turn.rng.standard_normal(self.polytope.dim)
        return turn.minimize(state.totals / state.counts + noise / np.sqrt(state.counts))

    def learn(self, state, turn, losses):
        state.counts += turn.vector
        state.totals += losses


# Each part, and the built-in learner that is nearest to it.
PAIRS = {
    "`Separable`, of roots": (partial(Hybrid, regularizer=ROOTS), Hybrid),
    "`Separable`, of a power and a logarithm": (partial(Hybrid, regularizer=POWER), Hybrid),
    "`@kernel` estimator": (partial(Hybrid, estimator=implicit_exploration), Hybrid),
    "`@kernel` prediction": (
        partial(Hybrid, prediction=shrunk_mean),
        partial(Hybrid, prediction=running_mean),
    ),
    "`@kernel` learner": (PerturbedMeans, ftrlcvx.CombUCB),
}


def seconds_per_round(make, polytope, rounds):
    environment = ftrlcvx.Stochastic(np.random.default_rng(0).uniform(-0.5, 0.5, polytope.dim))
    learner, start = make(polytope, seed=0), time.process_time()
    run = ftrlcvx.simulate(learner, environment, rounds, seed=0)
    assert run.compiled > 0.99, learner.why_not_compiled()
    return (time.process_time() - start) / rounds


def ratio(pair, polytope, rounds):
    """Time the two in turn, after a pass that compiles; return the ratio of their medians."""
    passes = [[seconds_per_round(m, polytope, rounds) for m in pair] for _ in range(1 + PASSES)]
    own, built_in = np.median(passes[1:], axis=0)
    return own / built_in


def own_parts() -> bool:
    sets = {"MSet(10, 5)": (polytopes.MSet(10, 5), 200_000), "10 x 10 grid": (grid(10), 5_000)}
    ratios = {name: [ratio(pair, *each) for each in sets.values()] for name, pair in PAIRS.items()}
    rows = ([name, *(f"{each:.2f}" for each in row)] for name, row in ratios.items())
    print_table(["a round with a user's part, over the nearest built-in", *sets], rows)
    return max(map(max, ratios.values())) <= MOST_RATIO


def step_by_step() -> bool:
    polytope, losses = polytopes.MSet(10, 5), np.random.default_rng(0).uniform(-1, 1, (5_000, 10))

    def ours() -> float:
        learner, start = Hybrid(polytope, seed=0), time.process_time()
        for row in losses:
            learner.update(learner.select(), row)
        return (time.process_time() - start) / len(losses)

    passes = [(plain_cvxpy_step(polytope), ours()) for _ in range(1 + PASSES)]
    plain, fast = np.median(passes[1:], axis=0)
    print_table(
        ["plain cvxpy step, µs", "select and update, µs", "speed-up", "target"],
        [(f"{plain * 1e6:,.0f}", f"{fast * 1e6:.1f}", f"{plain / fast:.0f}x", f"{LEAST_SPEEDUP}x")],
    )
    return plain / fast >= LEAST_SPEEDUP


if __name__ == "__main__":
    met = {"a user's parts": own_parts(), "select and update": step_by_step()}
    for name in (name for name in met if not met[name]):
        print(f"Missed: {name}")
    sys.exit(0 if all(met.values()) else 1)

"""Which `Solution.method` answers the steps of a long run.

Run as `python -m benchmarks.methods`. `FastSolver` plays every round. A conic solve for each would
take hours, so `ExactSolver` is given the costs of evenly spaced rounds.
"""

from collections import Counter

import networkx as nx
import numpy as np

import ftrlcvx
import polytopes
from benchmarks.common import grid, print_table

EXACT_STEPS = 500
RUNS = {
    "MSet(10, 5)": (polytopes.MSet(10, 5), 1_000_000),
    "10 x 10 grid": (grid(10), 100_000),
    "Rankings(20, 5)": (polytopes.Rankings(20, 5), 100_000),
    "spanning trees of K6": (polytopes.SpanningTrees(nx.complete_graph(6)), 100_000),
    "matchings of K6": (polytopes.Matchings(nx.complete_graph(6)), 100_000),
}


class Counting:
    """Answers with `FastSolver`, and counts the methods of both solvers."""

    def __init__(self, polytope: polytopes.Polytope, every: int) -> None:
        self.fast, self.exact = ftrlcvx.FastSolver(polytope), ftrlcvx.ExactSolver(polytope)
        self.by_fast, self.by_exact, self.every = Counter(), Counter(), every

    def solve(self, cost: np.ndarray) -> ftrlcvx.Solution:
        solution = self.fast.solve(cost)
        self.by_fast[solution.method] += 1
        if self.by_fast.total() % self.every == 0:
            self.by_exact[self.exact.solve(cost).method] += 1
        return solution


def shares(counts: Counter) -> str:
    return ", ".join(f"{name} {100 * n / counts.total():.6g}%" for name, n in counts.most_common())


def row(name: str, polytope: polytopes.Polytope, rounds: int) -> list[str]:
    solver = Counting(polytope, rounds // EXACT_STEPS)
    means = np.random.default_rng(0).uniform(-0.5, 0.5, polytope.dim)
    learner = ftrlcvx.FTRL(polytope, solver=lambda *_: solver, seed=0)
    ftrlcvx.simulate(learner, ftrlcvx.Stochastic(means), rounds, seed=0)
    return [name, f"{rounds:,}", shares(solver.by_exact), shares(solver.by_fast)]


if __name__ == "__main__":
    header = ["set", "rounds", "`ExactSolver`", "`FastSolver`"]
    print_table(header, (row(name, *run) for name, run in RUNS.items()))

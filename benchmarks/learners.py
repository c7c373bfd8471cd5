"""The regret of the main learners, on three kinds of action set and in three environments.

Run as `python -m benchmarks.learners [SET ...]`. docs/learners.md holds the table that it prints.
"""

import sys
from functools import partial
from typing import NamedTuple

import loky
import networkx as nx
import numpy as np

import polytopes
from ftrlcvx.experiments import Corrupted, Phased, Stochastic, compare
from ftrlcvx.learners import (
    FTRL,
    LBINFV,
    CombUCB,
    Exp2,
    LogBarrierFTRL,
    ScaleFreeFTRL,
    Thompson,
    TsallisINF,
)
from ftrlcvx.solvers import FastSolver


class Problem(NamedTuple):
    polytope: polytopes.Polytope
    gap: float
    horizon: int
    runs: int


def grid_paths(side):
    grid = nx.grid_2d_graph(side, side)
    return polytopes.Paths(nx.DiGraph(map(sorted, grid.edges)), (0, 0), (side - 1, side - 1))


PROBLEMS = {
    "paths": Problem(grid_paths(3), 0.25, 20_000, 10),
    "matchings": Problem(
        polytopes.Matchings(nx.complete_bipartite_graph(3, 3), perfect=True), 0.25, 20_000, 10
    ),
    "knapsack": Problem(polytopes.Knapsack([2, 3, 3, 4, 5, 6], 9), 0.25, 20_000, 10),
}


def learners(problem):
    polytope = problem.polytope
    return {
        "FTRL": partial(FTRL, polytope, solver=FastSolver),
        "ScaleFreeFTRL": partial(ScaleFreeFTRL, polytope, solver=FastSolver, loss_range=(-1, 1)),
        "TsallisINF": partial(TsallisINF, polytope, solver=FastSolver),
        "LBINFV": partial(LBINFV, polytope, solver=FastSolver, horizon=problem.horizon),
        "LogBarrierFTRL": partial(LogBarrierFTRL, polytope, solver=FastSolver),
        "Exp2": partial(Exp2, polytope, solver=FastSolver),
        "CombUCB": partial(CombUCB, polytope),
        "Thompson": partial(Thompson, polytope),
    }


def environments(problem):
    """Give one action's coordinates the mean -gap / 2, and all others +gap / 2."""
    best = problem.polytope.minimize(-(np.arange(1.0, problem.polytope.dim + 1) ** -0.5))
    bait = 2 * best - 1
    honest = Stochastic(-bait * problem.gap / 2)
    return {
        "i.i.d.": honest,
        "phased": Phased(-bait * problem.gap / 2),
        "corrupted": Corrupted(honest, 5 * problem.horizon**0.5, lambda round, losses: bait),
    }


def print_row(cells):
    print("|", " | ".join(cells), "|", flush=True)


def main(names, pool):
    columns = list(learners(PROBLEMS["paths"]))
    print_row(["set", "losses", *columns])
    print_row(["---", "---", *["---:"] * len(columns)])
    for name in names:
        problem = PROBLEMS[name]
        for setting, environment in environments(problem).items():
            results = compare(
                learners(problem),
                environment,
                problem.horizon,
                runs=problem.runs,
                seed=0,
                executor=pool,
            )
            summary = results.summary()
            cells = [
                f"{mean:,.0f} ± {high - mean:,.0f}"
                for mean, high in zip(summary["mean"], summary["high"], strict=True)
            ]
            least = summary["mean"].argmin()
            cells[least] = f"**{cells[least]}**"
            print_row([name, setting, *cells])


if __name__ == "__main__":
    with loky.ProcessPoolExecutor() as pool:
        main(sys.argv[1:] or PROBLEMS, pool)

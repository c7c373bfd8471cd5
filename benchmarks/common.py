"""What the benchmarks share: the baseline, the costs, and how results are measured and printed."""

import resource
import sys
import time
import warnings
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, TypeVar

import cvxpy as cp
import networkx as nx
import numpy as np

import ftrlcvx
import polytopes

T = TypeVar("T")


def grid(side: int) -> polytopes.Paths:
    """Return the paths across a square grid of side x side nodes, going right or down."""
    graph = nx.DiGraph(list(nx.grid_2d_graph(side, side).edges))
    return polytopes.Paths(graph, (0, 0), (side - 1, side - 1))


def trajectory(polytope: polytopes.Polytope, rounds: int = 2_000, seed: int = 0) -> np.ndarray:
    """Return the cost of each round of a real learner, under +1/-1 losses with random means."""
    costs = []

    class Recording:
        def __init__(self, *arguments: Any) -> None:
            self.solver = ftrlcvx.FastSolver(*arguments)

        def solve(self, cost: np.ndarray, weights: np.ndarray | None = None) -> ftrlcvx.Solution:
            costs.append(cost.copy())
            return self.solver.solve(cost, weights)

    means = np.random.default_rng(seed).uniform(-0.5, 0.5, polytope.dim)
    learner = ftrlcvx.FTRL(polytope, solver=Recording, seed=seed)
    ftrlcvx.simulate(learner, ftrlcvx.Stochastic(means), rounds, seed=seed)
    return np.array(costs)


def plain_cvxpy(polytope: polytopes.Polytope) -> Callable[[np.ndarray], np.ndarray]:
    """Return the baseline: the textbook model with a `Parameter` cost, on Clarabel's defaults."""
    x, cost = cp.Variable(polytope.dim), cp.Parameter(polytope.dim)
    rows = polytope.description()
    constraints = [rows.A_eq @ x == rows.b_eq] if rows.b_eq.size else []
    constraints += [rows.A_ub @ x <= rows.b_ub] if rows.b_ub.size else []
    objective = cost @ x - cp.sum(cp.sqrt(x)) - cp.sum(cp.entr(1 - x))
    problem = cp.Problem(cp.Minimize(objective), constraints)

    def solve(value: np.ndarray) -> np.ndarray:
        cost.value = value
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                problem.solve(solver="CLARABEL")
            except cp.SolverError:
                return np.full(polytope.dim, np.nan)
        return x.value

    return solve


def seconds_per_call(function: Callable[[np.ndarray], Any], costs: np.ndarray) -> float:
    """Return the mean processor time of a call, after a first one that may compile."""
    function(costs[0])
    start = time.process_time()
    for cost in costs:
        function(cost)
    return (time.process_time() - start) / len(costs)


def race(*entrants: tuple[Callable[[np.ndarray], Any], np.ndarray]) -> np.ndarray:
    """Time functions on their costs in turn, five times over; return each one's median."""
    return np.median([[seconds_per_call(*each) for each in entrants] for _ in range(5)], axis=0)


def plain_cvxpy_step(polytope: polytopes.Polytope) -> float:
    """Return the seconds that the baseline takes, on 40 costs spread along a trajectory."""
    return seconds_per_call(plain_cvxpy(polytope), trajectory(polytope)[25::50])


def peak_memory(function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    """Call a function in a new process; return its result and that process's peak megabytes."""
    with ProcessPoolExecutor(1, mp_context=get_context("forkserver")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function: Callable[..., T], *arguments: Any) -> tuple[T, float]:
    result = function(*arguments)
    unit = 1 if sys.platform == "darwin" else 1024
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()

"""Rounds of `ScaleFreeFTRL` on every route of real road networks.

Run as `python -m benchmarks.routes`. The networks are read from ../shared/data/roads.
"""

import sys
import time
from pathlib import Path

import numpy as np

import ftrlcvx
import polytopes
from benchmarks.common import peak_memory, plain_cvxpy, print_table, seconds_per_call
from ftrlcvx.experiments import Uniform
from polytopes.interface import relaxation_of

ROADS = Path(__file__).parents[2] / "shared" / "data" / "roads"
WEIGHT, ROUNDS = "free_flow_time", 1_000
LEAST_SPEEDUP, MOST_MEGABYTES = 20, 1_000


def routes_on(network: str, trip: tuple[int, int], stretch: float | None):
    graph = polytopes.read_graph(ROADS / f"{network}_net.tntp")
    routes = polytopes.Routes(graph, *trip, weight=WEIGHT, stretch=stretch)
    return routes, np.array([graph.edges[edge][WEIGHT] for edge in routes.labels])


def play(network, trip, stretch, rounds=ROUNDS) -> tuple[int, float, float]:
    """Return the usable links, the seconds of a round, and the compiled share."""
    routes, free = routes_on(network, trip, stretch)
    means = free * (1 + np.random.default_rng(0).exponential(0.7, free.size))
    environment = ftrlcvx.Stochastic(means, noise=Uniform(0.5, relative=True))
    learner = ftrlcvx.ScaleFreeFTRL(
        routes, loss_range=(free / 2, None), prior=free, solver=ftrlcvx.FastSolver, seed=0
    )
    start = time.process_time()
    run = ftrlcvx.simulate(learner, environment, rounds, seed=0)
    return int(routes.bounds[1].sum()), (time.process_time() - start) / rounds, run.compiled


def plain_step(routes: polytopes.Routes, free: np.ndarray) -> float:
    """Time plain cvxpy on the flows, for the hybrid's costs under free-flow losses."""
    of_arcs = free[relaxation_of(routes).coordinates]
    costs = np.outer(np.sqrt(np.linspace(1, ROUNDS, 10)), 2 * of_arcs / free.max())
    return seconds_per_call(plain_cvxpy(routes.flows), costs)


def main() -> int:
    if not ROADS.exists():
        print(f"Skipped: {ROADS} is absent.")
        return 0
    sketch, regional = ("ChicagoSketch", (1, 387), None), ("ChicagoRegional", (1, 1790), 1.3)
    play(*sketch, rounds=3)  # It compiles.
    links, seconds, compiled = play(*sketch)
    plain = plain_step(*routes_on(*sketch))
    cells = f"{links:,}", f"{plain * 1e3:.0f}", f"{seconds * 1e3:.2f}", f"{plain / seconds:.0f}x"
    print_table(
        ["", "links", "plain cvxpy, ms", "a round, ms", "speed-up", "compiled"],
        [("all of ChicagoSketch", *cells, f"{compiled:.1%}")],
    )
    (links, slow, compiled), peak = peak_memory(play, *regional)
    cells = f"{links:,}", f"{slow * 1e3:.1f}", f"{peak:.0f}", f"{compiled:.1%}"
    print_table(
        ["", "links", "a round, ms", "peak MB", "compiled"],
        [("ChicagoRegional, stretch 1.3", *cells)],
    )
    return 0 if plain >= LEAST_SPEEDUP * seconds and peak <= MOST_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())

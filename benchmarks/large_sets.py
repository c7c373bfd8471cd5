"""Rounds of FTRL with `FastSolver` on large sets that have no description.

    python -m benchmarks.large_sets [early] [late] [memory] [models]

The losses are uniform on [-1, 1]. The unit is a plain cvxpy step on MSet(1000, 50). `models` reads
p0033.mps and stein27.mps (MIPLIB 3) from ../shared/data/models, and also runs on older releases.
"""

import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import networkx as nx
import numpy as np

import ftrlcvx
import polytopes
from benchmarks.common import peak_memory, plain_cvxpy_step, print_table

ROUNDS, LATE, LATE_ROUNDS = 200, 10_000, 40
# On the way to round `LATE`, a step is taken only when the round has grown by this factor.
GROWTH = 1.05


def network(nodes: int, edges: int) -> nx.Graph:
    """Return a random tree with random edges added."""
    graph, rng = nx.random_labeled_tree(nodes, seed=1), np.random.default_rng(1)
    while graph.number_of_edges() < edges:
        graph.add_edge(*rng.choice(nodes, 2, replace=False).tolist())
    return graph


def knapsack(items: int) -> polytopes.Polytope:
    """Return items of whole weights from 1 to 100, with room for a quarter of their total."""
    weights = np.random.default_rng(1).integers(1, 101, items)
    return polytopes.Knapsack(weights, weights.sum() // 4)


def action_sets() -> Iterator[tuple[str, polytopes.Polytope, int | None]]:
    """Yield each set, and the most units that its first rounds may take."""
    for size in (1, 2):
        trees, matchings = (100 * size, 300 * size), (80 * size, 160 * size)
        for name, polytope, target in (
            (
                "trees, {} nodes, {} edges".format(*trees),
                polytopes.SpanningTrees(network(*trees)),
                1,
            ),
            (
                "matchings, {} nodes, {} edges".format(*matchings),
                polytopes.Matchings(network(*matchings)),
                2,
            ),
            (f"knapsack, {200 * size} items", knapsack(200 * size), 2),
        ):
            yield name, polytope, target if size == 1 else None


class Lazy(ftrlcvx.FastSolver):
    """Until shortly before round `LATE`, it mostly repeats its last answer."""

    round, next_step = 0, 0.0

    def solve(self, cost: np.ndarray, weights: np.ndarray | None = None) -> ftrlcvx.Solution:
        self.round += 1
        if self.round >= min(self.next_step, LATE - 1):
            self.last, self.next_step = super().solve(cost, weights), GROWTH * self.round
        return self.last


def seconds_per_round(learner: ftrlcvx.FTRL, rounds: int) -> float:
    """Play by `select` and `update`, so that every step is certified."""
    rng, start = np.random.default_rng(learner.round), time.process_time()
    for _ in range(rounds):
        learner.update(learner.select(), rng.uniform(-1, 1, learner.polytope.dim))
    return (time.process_time() - start) / rounds


def fresh(polytope: polytopes.Polytope) -> ftrlcvx.FTRL:
    return ftrlcvx.FTRL(polytope, solver=ftrlcvx.FastSolver, seed=1)


def early(polytope: polytopes.Polytope) -> float:
    seconds_per_round(fresh(polytope), 2)  # It compiles.
    return seconds_per_round(fresh(polytope), ROUNDS)


def late(polytope: polytopes.Polytope) -> float:
    learner = ftrlcvx.FTRL(polytope, solver=Lazy, seed=1)
    seconds_per_round(learner, LATE - 1)
    return seconds_per_round(learner, LATE_ROUNDS)


def speed(measure: Callable[[polytopes.Polytope], float]) -> bool:
    unit, missed = plain_cvxpy_step(polytopes.MSet(1000, 50)), Counter()

    def rows() -> Iterator[list[str]]:
        for name, polytope, target in action_sets():
            seconds, target = measure(polytope), target if measure is early else None
            missed[name] = target is not None and seconds > target * unit
            verdict = "" if target is None else f"{target}, {'MISSED' if missed[name] else 'met'}"
            yield [name, f"{1e3 * seconds:.1f}", f"{seconds / unit:.2f}", verdict]

    print_table(
        [f"{measure.__name__} rounds", "ms", f"units of {1e3 * unit:.0f} ms", "target"], rows()
    )
    return not missed.total()


def play_trees(graph: nx.Graph) -> float:
    return seconds_per_round(fresh(polytopes.SpanningTrees(graph)), 1000)


def memory() -> bool:
    graphs = {"K40": nx.complete_graph(40), "750 nodes, 900 edges": network(750, 900)}
    results = {name: peak_memory(play_trees, graph) for name, graph in graphs.items()}
    rows = (
        [name, f"{1e3 * seconds:.0f}", f"{peak:.0f}"] for name, (seconds, peak) in results.items()
    )
    print_table(["1,000 rounds on the trees of", "ms per round", "peak MB"], rows)
    return all(peak <= 1000 for _, peak in results.values())


def models() -> bool:
    folder = Path(__file__).parents[2] / "shared" / "data" / "models"
    rows = []
    for path in filter(Path.exists, (folder / "p0033.mps", folder / "stein27.mps")):
        seconds_per_round(fresh(polytopes.read_model(path)), 1)  # It compiles.
        start = time.process_time()
        seconds_per_round(fresh(polytopes.read_model(path)), ROUNDS)
        rows.append([path.stem, f"{1e3 * (time.process_time() - start) / ROUNDS:.1f}"])
    print_table(["model", "ms per round, reading and listing included"], rows)
    return True


if __name__ == "__main__":
    parts = {
        "early": lambda: speed(early),
        "late": lambda: speed(late),
        "memory": memory,
        "models": models,
    }
    sys.exit(0 if all([parts[name]() for name in sys.argv[1:] or parts]) else 1)  # noqa: C419

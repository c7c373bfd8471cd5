"""How long the first compiled run on `Paths` takes, with an empty cache.

Run as `python -m benchmarks.compiling [CHECKOUT]`. With the folder of another release, it times
that too, in turn with this one.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common import print_table

PASSES = 3
FIRST_RUN = """
import time, networkx, ftrlcvx, polytopes
graph = networkx.DiGraph(list(networkx.grid_2d_graph(10, 10).edges))
paths, start = polytopes.Paths(graph, (0, 0), (9, 9)), time.process_time()
learner = ftrlcvx.FTRL(paths, solver=ftrlcvx.FastSolver, seed=0)
ftrlcvx.simulate(learner, ftrlcvx.Stochastic([0.0] * paths.dim), 10, seed=0)
print(time.process_time() - start)
"""


def seconds(checkout: Path) -> float:
    with tempfile.TemporaryDirectory() as cache:
        settings = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONPATH": str(checkout)}
        command = [sys.executable, "-c", FIRST_RUN]
        return float(subprocess.check_output(command, cwd=checkout, env=settings))


if __name__ == "__main__":
    checkouts = [Path(__file__).parents[1], *(Path(name).resolve() for name in sys.argv[1:])]
    times = np.median([list(map(seconds, checkouts)) for _ in range(PASSES)], axis=0)
    rows = ((c, f"{t:.1f}", f"{times[0] / t:.0%}") for c, t in zip(checkouts, times, strict=True))
    print_table(["checkout", "seconds", "this one's share of that"], rows)

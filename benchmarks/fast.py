"""The fast solver's certified `solve`, along a learner's trajectory, against plain cvxpy.

Run as `python -m benchmarks.fast`.
"""

import sys

import ftrlcvx
import polytopes
from benchmarks.common import grid, plain_cvxpy, print_table, race, trajectory


def main() -> int:
    targets = {
        "MSet(1000, 50)": (polytopes.MSet(1000, 50), 200),
        "10 x 10 grid": (grid(10), 100),
        "Rankings(20, 5)": (polytopes.Rankings(20, 5), 20),
    }
    rows, met = [], True
    for name, (polytope, target) in targets.items():
        costs = trajectory(polytope)
        plain, fast = race(
            (plain_cvxpy(polytope), costs[25::50]), (ftrlcvx.FastSolver(polytope).solve, costs)
        )
        met &= plain / fast >= target
        times = f"{plain * 1e3:.1f}", f"{fast * 1e6:.0f}"
        rows.append((name, *times, f"{plain / fast:,.0f}x", f"{target}x"))
    print_table(["set", "plain cvxpy, ms", "FastSolver, µs", "speed-up", "target"], rows)
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())

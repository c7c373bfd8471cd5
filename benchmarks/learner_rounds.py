"""What a compiled round of each learner costs, as a multiple of the hybrid's on the same set.

Run as `python -m benchmarks.learner_rounds`; with `--quick` it only shows that it works.
"""

import argparse
import sys
import time
from functools import partial

import numpy as np

import ftrlcvx
from benchmarks.common import print_table
from ftrlcvx import FastSolver
from polytopes import MSet

ROUNDS, PASSES = 100_000, 5
SETS = MSet(8, 1), MSet(10, 5)
MOST_RATIO = 5
# ESCB looks at every action, and FTPL calls the oracle until each played coordinate recurs.
EXEMPT = ("ESCB", "FTPL")


def learners(polytope, horizon):
    """Return factories by name, the hybrid's first."""
    factories = {
        "FTRL": partial(ftrlcvx.FTRL, solver=FastSolver),
        "DelayedFTRL": partial(ftrlcvx.DelayedFTRL, solver=FastSolver),
        "MirrorDescent": partial(ftrlcvx.MirrorDescent, solver=FastSolver),
        "BROAD": partial(ftrlcvx.BROAD, solver=FastSolver, horizon=horizon),
        "FTPL": ftrlcvx.FTPL,
        "FTPL with a horizon": partial(ftrlcvx.FTPL, horizon=horizon),
        "ESCB": ftrlcvx.ESCB,
    }
    if polytope.m == 1:
        factories["EXP3PlusPlus"] = ftrlcvx.EXP3PlusPlus
        factories["SAO"] = partial(ftrlcvx.SAO, horizon=horizon)
        factories["SAPO"] = partial(ftrlcvx.SAPO, horizon=horizon)
    return {name: partial(make, polytope) for name, make in factories.items()}


def seconds_per_round(make, rounds, seed):
    learner = make(seed=seed)
    best = np.arange(learner.polytope.dim) < learner.polytope.m
    start = time.process_time()
    run = ftrlcvx.simulate(learner, ftrlcvx.Stochastic(0.125 - 0.25 * best), rounds, seed=seed)
    assert run.compiled > 0.99, f"{learner!r} did not run compiled"
    return (time.process_time() - start) / rounds


def measure(polytope, rounds):
    """Time the learners in turn, several times over; return each one's median."""
    factories = learners(polytope, rounds)
    passes = [
        [seconds_per_round(make, rounds, seed) for make in factories.values()]
        for seed in range(1 + PASSES)
    ]
    return dict(zip(factories, np.median(passes[1:], axis=0), strict=True))  # The first compiles.


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a hundredth of the rounds")
    rounds = ROUNDS // 100 if parser.parse_args().quick else ROUNDS
    times = [measure(polytope, rounds) for polytope in SETS]
    rows, missed = [], []
    for name in times[0]:
        cells = [name]
        for polytope, each in zip(SETS, times, strict=True):
            if name not in each:
                cells += ["", ""]
                continue
            ratio = each[name] / each["FTRL"]
            cells += [f"{each[name] * 1e9:,.0f}", f"{ratio:.1f}"]
            if ratio > MOST_RATIO and not name.startswith(EXEMPT):
                missed.append(f"Missed: {name} on {polytope!r}")
        rows.append(cells)
    headers = (text for polytope in SETS for text in (f"ns on {polytope!r}", "ratio"))
    print_table(["learner", *headers], rows)
    print(*missed, sep="\n")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())

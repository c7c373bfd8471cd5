"""Our regret beside the values that the learners' papers show.

Run as `python -m benchmarks.published`. It exits with 1 if a value is off by more than 15% without
a known reason. The published values are read off figures, to about 5%.
"""

import sys
from functools import partial
from typing import Any, NamedTuple

import loky

from benchmarks.common import print_table
from ftrlcvx import BROAD, FTPL, LBINFV, EXP3PlusPlus, FastSolver, Stochastic, compare
from ftrlcvx.experiments import TwoPoint
from polytopes import MSet

MOST_DIFFERENCE = 0.15


class Setting(NamedTuple):
    """Bernoulli losses, with the mean `best` on m of d coordinates and `rest` on the others."""

    d: int
    m: int
    best: float
    rest: float
    horizon: int = 10_000
    runs: int = 100

    def __str__(self) -> str:
        return f"{self.m} of {self.d}, means {self.best} and {self.rest}, T = {self.horizon:,}"


class Case(NamedTuple):
    name: str
    make: Any
    setting: Setting
    published: float
    source: str
    reason: str = ""  # Why it is off, if it is known to be.


EIGHT = Setting(8, 1, 0.4375, 0.5625)
ZIMMERT = "Zimmert and Seldin 2021, Fig. 1"
CASES = [
    Case("BROAD", partial(BROAD, horizon=10_000, solver=FastSolver), EIGHT, 1060, ZIMMERT),
    Case("EXP3PlusPlus", EXP3PlusPlus, EIGHT, 370, ZIMMERT, "the figure fits twice the rate"),
    Case("EXP3PlusPlus(rate=2)", partial(EXP3PlusPlus, rate=2), EIGHT, 370, ZIMMERT),
    *(
        Case(
            'EXP3PlusPlus(version="empirical")',
            partial(EXP3PlusPlus, version="empirical"),
            Setting(arms, 1, 0.4, 0.5, horizon=10**7, runs=10),
            value,
            "Seldin and Slivkins 2014, Fig. 1",
        )
        for arms, value in [(2, 310), (10, 2570)]
    ),
    *(
        Case(
            f"FTPL(rate={rate}, repeats={repeats})",
            partial(FTPL, rate=rate, repeats=repeats),
            EIGHT,
            value,
            "Honda et al. 2023, Fig. 3",
        )
        for repeats, values in [(1, (450, 370, 395)), (10, (390, 270, 250))]
        for rate, value in zip((0.5, 1, 2), values, strict=True)
    ),
    *(
        Case(
            "LBINFV",
            partial(LBINFV, horizon=10_000, solver=FastSolver),
            Setting(5, 2, 0.5, rest),
            value,
            "Tsuchiya et al. 2023, Fig. 1",
        )
        for rest, value in [(0.9, 55), (0.6, 105)]
    ),
]


def measure(case: Case, pool) -> tuple[float, float]:
    """Return the mean regret at the horizon, and the half-width of its 95% interval."""
    d, m, best, rest, horizon, runs = case.setting
    learner = {case.name: partial(case.make, MSet(d, m), loss_range=(0, 1))}
    environment = Stochastic([best] * m + [rest] * (d - m), TwoPoint(0, 1))
    row = compare(learner, environment, horizon, runs=runs, seed=0, executor=pool).summary().iloc[0]
    return row["mean"], row["high"] - row["mean"]


def main(pool) -> int:
    missed = []

    def row(case: Case) -> list[object]:
        mean, half_width = measure(case, pool)
        difference = mean / case.published - 1
        if abs(difference) > MOST_DIFFERENCE and not case.reason:
            missed.append(case)
        ours, off = f"{mean:,.0f} ± {half_width:,.0f}", f"{difference:+.0%}"
        off += case.reason and f": {case.reason}"
        return [f"`{case.name}`", case.setting, ours, f"{case.published:,}", off, case.source]

    print_table(["learner", "losses", "ours", "published", "difference", "source"], map(row, CASES))
    for case in missed:
        print(f"Missed: {case.name} on {case.setting}")
    return 1 if missed else 0


if __name__ == "__main__":
    with loky.ProcessPoolExecutor() as pool:
        sys.exit(main(pool))

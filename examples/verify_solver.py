"""Find a real bug in a hand-written solver, repair it, and check the sampler that goes with it.

On the hypercube the FTRL step splits into one equation per coordinate, cost_i + psi'(x_i) = 0.
The derivative of (1 - x) log(1 - x) is -log(1 - x) - 1, and the sign of that 1 is easy to get
wrong. On m-sets the multiplier of sum(x) = m absorbs the slip, so tests there never show it.
"""

from functools import partial

import numpy as np
from scipy.special import expit, log_expit

import polytopes
from ftrlcvx.verification import assert_passed, verify, verify_sampler


def solve(cost, constant):
    """Bisect on log(x / (1 - x)), which keeps the digits of both x and 1 - x."""
    low, high = np.full(cost.size, -100.0), np.full(cost.size, 100.0)
    for _ in range(60):
        middle = (low + high) / 2
        slope = cost - 0.5 / np.sqrt(expit(middle)) - log_expit(-middle) + constant
        low, high = np.where(slope < 0, middle, low), np.where(slope < 0, high, middle)
    return expit(low)


def toss(x, rng):
    return rng.random(x.size) < x


cube = polytopes.Hypercube(4)

report = verify(partial(solve, constant=+1), cube)
print(report, end="\n\n")
report.plot().savefig("errors.png")
assert not report.passed

repaired = verify(partial(solve, constant=-1), cube)
print(repaired, end="\n\n")
assert_passed(repaired)

draws = verify_sampler(toss, cube)
print(draws)
assert_passed(draws)

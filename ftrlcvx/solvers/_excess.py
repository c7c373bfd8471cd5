"""Bounding the excess of a separable objective from the regularizer's values alone."""

import numpy as np

from ftrlcvx.solvers._step import Step
from ftrlcvx.solvers._tolerances import ROUNDING
from polytopes.support import Vector

# Golden sections to shrink [0, 1] to 1e-15.
_SECTIONS = 72


def excess_on_cube(step: Step, cost: Vector, x: Vector) -> float:
    """Bound how far the step's objective, with this cost, is above its minimum on the unit cube."""

    def terms(at: Vector) -> Vector:
        return cost * at + step.values(at, 1 - at)

    low, high = np.zeros(x.size), np.ones(x.size)
    with np.errstate(all="ignore"):
        for _ in range(_SECTIONS):
            inset = (high - low) * (3 - np.sqrt(5)) / 2
            rises = terms(low + inset) < terms(high - inset)
            low, high = np.where(rises, low, low + inset), np.where(rises, high - inset, high)
        at_x = terms(x)
        least = np.fmin.reduce([at_x, terms(low), terms(high)])
        return float((at_x - least + ROUNDING * (np.abs(cost) + np.abs(at_x))).sum())

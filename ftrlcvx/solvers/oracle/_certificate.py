"""The proof that a mixture solves an FTRL step, from one answer of the oracle.

A point is optimal if the gradient there is a price at which every vertex in use is cheapest.
The search offers such a price and the oracle's answer to it. Nothing else of the search is
trusted: the gradient is evaluated afresh, and whatever is amiss is turned into a bound on the
objective's excess and an estimate of each coordinate's relative error.
"""

import numpy as np

from ftrlcvx.solvers._accuracy import ACCURACY, NEGLIGIBLE
from ftrlcvx.solvers._solution import SolverError
from polytopes.interface import EPSILON, Mixture, Objective, Slopes, Witness
from polytopes.support import Vector

# The error estimate is of first order, so it holds only for errors well below `Slopes.scale`.
_LINEAR_RANGE = 1e-3
# A price near 0 still carries the rounding of the search: that of a price this many scales large.
_LEAST_PRICE = 100
# Where the slope at 0 is finite, x is a difference of costs and has no relative accuracy as it
# nears 0. A coordinate below this is then held to the error allowed at this size.
_SMALLEST_DIFFERENCE = 1e-5


def certify(objective: Objective, mixture: Mixture, witness: Witness) -> float:
    """Return a bound on the objective's excess at the mixture's mean.

    Raises:
        SolverError: If some coordinate may be further than `ACCURACY` from the minimiser's.
    """
    mixture = mixture.used()
    x, rest = mixture.x, mixture.rest
    slopes = objective.slopes(x, rest)
    rounding = EPSILON * (np.abs(objective.cost) + np.abs(slopes.first))
    # At 0 the gradient may exceed the price, and at 1 fall short of it: the bound takes the rest.
    surplus = objective.cost + slopes.first - witness.price
    mismatch = np.maximum(
        np.where(x > 0, surplus + rounding, 0), np.where(rest > 0, rounding - surplus, 0)
    )
    differences = mixture.vertices - witness.vertex
    overprices = differences @ witness.price

    # The oracle can tell prices apart to their last bit at best, and `overprices` shows if it
    # did worse, or if a vertex in use is dearer than it should be.
    sizes = np.abs(witness.price) + _LEAST_PRICE * slopes.scale.min()
    spreads = np.maximum(np.abs(differences) @ sizes, sizes.min())
    blur = max(EPSILON, (np.abs(overprices) / spreads).max()) * sizes
    error = _relative_errors(x, rest, slopes, mismatch, blur).max()
    if not error <= ACCURACY:
        raise SolverError(
            f"a coordinate's relative error may be {error:.1g}: the costs are too large for "
            "the regularizer's weights in double precision, or the oracle is not exact"
        )

    # The mismatch counts over the distance at which the regularizer's slope makes up for it.
    doubled = np.minimum(2 * x, 0.5)
    steep = objective.slopes(doubled, 1 - doubled).first - slopes.first >= 2 * mismatch
    reach = np.where(steep, x, 1.0)
    excess = mixture.weights @ overprices - min(overprices.min(), 0)
    summation = len(mixture.weights) * (rounding @ x)
    return float(max(excess, 0) + mismatch @ reach + summation)


def _relative_errors(
    x: Vector, rest: Vector, slopes: Slopes, mismatch: Vector, blur: Vector
) -> Vector:
    """Estimate how far each coordinate is from the minimiser's, as a share of its size.

    An error e in the slope of coordinate j moves coordinate i by about e over the greater of
    their curvatures. One that hides a vertex from the oracle acts on i's curvature alone, but
    through no more weight than coordinate j has room for.
    """
    if (mismatch + blur > _LINEAR_RANGE * slopes.scale).any():
        return np.ones(x.size)
    room = np.minimum(x, rest) + blur / slopes.second
    moves = _largest_move(mismatch, mismatch / slopes.second, slopes.second)
    moves += _largest_move(blur, room, slopes.second)
    least = _SMALLEST_DIFFERENCE * np.minimum(slopes.scale.min() / slopes.second, 1)
    finite_slope = slopes.second * x < _SMALLEST_DIFFERENCE * slopes.scale
    sizes = np.where(finite_slope, np.maximum(x, least), x)
    return np.where(x >= NEGLIGIBLE, moves / np.maximum(sizes, NEGLIGIBLE), 0)


def _largest_move(forces: Vector, limits: Vector, curvatures: Vector) -> Vector:
    """Return max_j min(forces_j / curvatures_i, limits_j) for each i, without a table of pairs."""
    # Below its own threshold curvature a force is held by its limit, and above it by the curvature.
    thresholds = np.divide(forces, limits, out=np.zeros(forces.size), where=limits > 0)
    order = np.argsort(thresholds)
    free = np.maximum.accumulate(np.append(0, forces[order]))
    held = np.maximum.accumulate(np.append(limits[order], 0)[::-1])[::-1]
    count = np.searchsorted(thresholds[order], curvatures)
    return np.maximum(free[count] / curvatures, held[count])

"""Certifying a point by the optimality conditions, whatever method found it.

This is a kernel, so that both solvers answer to the same test. It shares no sums with the Newton
methods: it takes a point and multipliers, and works everything out afresh.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ftrlcvx.solvers._accuracy import ACCURACY, NEGLIGIBLE
from ftrlcvx.solvers._tolerances import MAX_WEIGHT_RATIO, ROUNDING
from ftrlcvx.solvers.described._compressed import Compressed, compressed
from ftrlcvx.solvers.described._rows import EXACT_SUMS, Rows, coarse_part, in_parts
from polytopes.support import Mask, Matrix, Vector, kernel

# The relative error allowed in each condition. The errors of several rows add up in a coordinate.
_TOLERANCE = ACCURACY / 20


@kernel
class Candidate(NamedTuple):
    """A point over the free coordinates, with psi' and psi'' there, and its multipliers.

    The derivatives are taken no nearer a bound than NEGLIGIBLE, so that their sign tells whether
    the coordinate belongs there. Each multiplier is the sum of its two prices.
    """

    x: Vector
    rest: Vector
    slopes: Vector
    curvatures: Vector
    main_prices: Vector
    fine_prices: Vector


@kernel
class Conditions(NamedTuple):
    """The rows that a point must meet: first those with multipliers, then the redundant ones."""

    by_column: Compressed
    row_sides: Vector
    is_inequality: Mask
    row_sums: Matrix

    def certify(self, cost: Vector, weights: Vector, point: Candidate) -> float:
        """Return a bound on the objective's excess, or infinity if a condition fails."""
        starts, rows, entries = self.by_column.arrays
        sums, priced = self.row_sums, self.is_inequality.size
        for j in range(self.row_sides.size):
            sums[j, 0], sums[j, 1], sums[j, 2] = -self.row_sides[j], 0.0, 0.0
        lightest, heaviest = np.inf, 0.0
        for weight in weights:
            lightest, heaviest = min(lightest, weight), max(heaviest, weight)
        gap, holds = 0.0, heaviest <= MAX_WEIGHT_RATIO * lightest

        for i in range(cost.size):
            x, rest, weight = point.x[i], point.rest[i], weights[i]
            reduced_cost, doubt = self.priced_cost(i, cost[i], point)
            gradient = reduced_cost + weight * point.slopes[i]
            compliance = 1.0 / point.curvatures[i] / weight
            rounding = ROUNDING * (abs(reduced_cost) + weight)
            noise = min(compliance * rounding, _TOLERANCE)
            # Near 1, what counts is 1 - x if psi is steep there, and otherwise x. An error in a
            # heavy coordinate moves the prices, and so a light one by that much more.
            scale = min(x, max(rest, compliance * weight))
            allowed = _TOLERANCE * lightest / weight * max(scale, NEGLIGIBLE) + noise

            # The coordinate minimises the Lagrangian: a Newton step of its own would not move it.
            fall = min((gradient + doubt) * compliance, max(x - NEGLIGIBLE, 0.0))
            rise = min((doubt - gradient) * compliance, max(rest - NEGLIGIBLE, 0.0))
            holds &= max(fall, rise, -x, -rest) <= allowed
            holds &= abs(x + rest - 1.0) <= 4 * ROUNDING

            # Its part of the gap: the Lagrangian is above its tangent all the way to the
            # minimiser, which is that near; and x is rounded.
            doubt += rounding
            down, up = min(x, 2 * allowed), min(rest, 2 * allowed)
            gap += max((doubt + gradient) * down, (doubt - gradient) * up) + NEGLIGIBLE * doubt
            gap += ROUNDING * (abs(cost[i]) + abs(reduced_cost)) * abs(x)

            # Each row must hold relative to its coordinates' scales. One that presses against
            # its bound is exactly there.
            if abs(gradient) * compliance > 2 * allowed:
                allowed = NEGLIGIBLE
            coarse, fine = in_parts(x, rest)
            for at in range(starts[i], starts[i + 1]):
                row, entry = rows[at], entries[at]
                sums[row, 0] += entry * coarse
                sums[row, 1] += entry * fine
                sums[row, 2] += abs(entry) * allowed

        for j in range(self.row_sides.size):
            residual, allowed = sums[j, 0] + sums[j, 1], sums[j, 2]
            if j >= priced:
                holds &= abs(residual) <= allowed + _TOLERANCE
                continue
            price = point.main_prices[j] + point.fine_prices[j]
            if self.is_inequality[j] and price <= 0.0:
                holds &= (price == 0.0) & (residual <= allowed)
            else:
                holds &= abs(residual) <= allowed
            gap += abs(price * residual)
        return gap if holds and gap < np.inf else np.inf

    def priced_cost(self, i: int, cost: float, point: Candidate) -> tuple[float, float]:
        """Return a coordinate's reduced cost, and what cancellation may have changed it by."""
        starts, rows, entries = self.by_column.arrays
        coarse, fine, size, whole = 0.0, 0.0, 0.0, True
        for at in range(starts[i], starts[i + 1]):
            row, entry = rows[at], entries[at]
            if row < self.is_inequality.size:
                main = coarse_part(point.main_prices[row])
                coarse += entry * main
                fine += entry * (point.main_prices[row] - main + point.fine_prices[row])
                size += abs(entry * main)
                whole &= entry == np.floor(entry)
        alone = starts[i + 1] - starts[i] == 1 and abs(entries[starts[i]]) == 1.0
        exact = alone or (whole and size < EXACT_SUMS)
        return (cost + coarse) + fine, 0.0 if exact else ROUNDING * size


def conditions_of(rows: Rows) -> Conditions:
    """Return the optimality conditions for these rows."""
    redundant, redundant_sides = rows.redundant
    sides = np.concatenate([rows.sides, redundant_sides])
    by_column = compressed(sparse.vstack([rows.matrix, redundant]).T.tocsr())
    return Conditions(by_column, sides, rows.inequality, np.zeros((sides.size, 3)))

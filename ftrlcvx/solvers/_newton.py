"""Safeguarded Newton's method on the multipliers of a linear description.

For given multipliers each coordinate has its own minimiser, where psi' is minus the reduced cost
over the weight. Newton's method moves the multipliers until these satisfy the rows. So x is never
negative, and its small coordinates are as accurate, relatively, as its large ones.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ftrlcvx.solvers._accuracy import NEGLIGIBLE
from ftrlcvx.solvers._inverse import Inverse
from ftrlcvx.solvers._rows import Rows, coarse_part
from ftrlcvx.solvers._solution import SolverError
from ftrlcvx.solvers._tolerances import NEARLY_TIGHT, PEG_MARGIN, ROUNDING
from polytopes._arrays import Mask, Vector

# The relative step at which to stop. Along an exponential, a step can understate the distance
# left by log(1 / TINY) = 345, and that must stay below the promised 1e-7.
_CONVERGED = 1e-10

# The same between the stages of a continuation, and the factor by which each stage scales the cost.
_ROUGHLY_CONVERGED = 0.1
_STAGE_FACTOR = 4.0

# Below this relative step the linearisation holds, and no line search is needed.
_LINEAR = 0.25

# A blind direction that moves a reduced cost by this much hides part of the step.
_LEAK = 1e-4

# Down an exponential each step gains a factor of e, so 345 steps may be needed.
_MAX_STEPS = 500
_MAX_HALVINGS = 80
_MAX_PIVOTS = 200


@dataclass(frozen=True)
class Point:
    """Multipliers, in a coarse and a fine part, and the x that they give.

    Attributes:
        pegged: Where x is held at a bound.
        outside: How far beyond its nearer bound x would be if it were not held.
        compliance: How fast x falls as its reduced cost rises; 0 where it is pegged.
        noise: The rounding error of x.
    """

    cost: Vector
    weights: Vector
    multipliers: tuple[Vector, Vector]
    pegged: Mask
    reduced_cost: Vector
    x: Vector
    rest: Vector
    outside: Vector
    compliance: Vector
    noise: Vector
    residual: Vector

    @property
    def prices(self) -> Vector:
        """The multipliers as single numbers."""
        return self.multipliers[0] + self.multipliers[1]


class DualNewton:
    """Minimises <cost, x> + sum_i weights_i psi(x_i) subject to the rows and the unit cube."""

    def __init__(self, rows: Rows, inverse: Inverse) -> None:
        self.rows = rows
        self._inverse = inverse
        self.pegs = inverse.finite_at_zero or (inverse.finite_at_one and not rows.capped)

    @property
    def applies(self) -> bool:
        """Whether pegging can be trusted.

        A coordinate that exceeds 1 by 1e-40 cannot be seen to. Where rows overlap, that can
        happen, and it changes the coordinates that are as small.
        """
        return self.rows.disjoint or not self.pegs

    def refine(self, cost: Vector, weights: Vector, prices: Vector) -> Point:
        """Return the solution, starting from multipliers that are roughly right."""
        with np.errstate(all="ignore"):
            prices = self.rows.admissible(prices)
            point = self._point(cost, weights, _split(prices), np.zeros(cost.size, dtype=bool))
            return self._trusted(self._settle(self._peg(point), _CONVERGED))

    def solve(self, cost: Vector, weights: Vector) -> Point:
        """Return the solution from no start at all, by following it as the cost grows from 0."""
        with np.errstate(all="ignore"):
            scale = 1 / max(1.0, float(np.abs(cost / weights).max()))
            zeros, free = _split(np.zeros(self.rows.sides.size)), np.zeros(cost.size, dtype=bool)
            point = self._point(scale * cost, weights, zeros, free)
            while scale < 1:
                point = self._settle(point, _ROUGHLY_CONVERGED)
                scale = min(1.0, scale * _STAGE_FACTOR)
                drift = self.rows.matrix @ (point.compliance * (scale * cost - point.cost))
                step = self._direction(point, point.residual - drift)
                point = self._point(scale * cost, weights, self._moved(point, step), point.pegged)
            return self._trusted(self._settle(point, _CONVERGED))

    def _settle(self, point: Point, tolerance: float) -> Point:
        """Take Newton steps. A peg is let go as soon as it is slack, and set only at rest."""
        for _ in range(_MAX_STEPS):
            step = self._direction(point, point.residual)
            change = self.rows.transposed @ step
            move = np.abs(point.compliance * change) - point.noise
            if not np.isfinite(move).all():
                break
            converged = (move <= tolerance * np.maximum(np.abs(point.x), NEGLIGIBLE)).all()
            point = self._search(point, step, change)
            if self.pegs:
                slack = point.pegged & (point.outside < -PEG_MARGIN)
                if slack.any():
                    point = self._with_pegs(point, point.pegged & ~slack)
                    continue
                if converged and (pegged := self._peg(point)) is not point:
                    point = pegged
                    continue
            if converged:
                return point
        raise SolverError("Newton's method did not converge")

    def _direction(self, point: Point, residual: Vector) -> Vector:
        """Return the step that meets the linearised rows and keeps inequalities' prices >= 0.

        Which inequalities bind is found by pivoting: all wrong guesses at once while that reduces
        their number, else one at a time, which cannot cycle.
        """
        rows, prices = self.rows, point.prices
        active = ~rows.inequality | (prices > 0) | (residual > 0)
        if not rows.inequality.any():
            rows.normal.factor(point.compliance, active)
            return rows.normal.solve(residual)
        fewest = active.size + 1
        for _ in range(_MAX_PIVOTS):
            step = np.where(active, 0.0, -prices)
            rows.normal.factor(point.compliance, active)
            step += rows.normal.solve(residual - rows.matrix @ self._fall(point, step))
            fall = self._fall(point, step)
            noise = rows.absolute @ (point.noise + ROUNDING * np.abs(fall))
            violated = residual - rows.matrix @ fall > noise
            wrong = np.flatnonzero(np.where(active, rows.inequality & (step < -prices), violated))
            if not wrong.size:
                return step
            active[wrong if wrong.size < fewest else wrong[-1]] ^= True
            fewest = min(fewest, wrong.size)
        raise SolverError("Newton's method could not tell which inequalities bind")

    def _fall(self, point: Point, step: Vector) -> Vector:
        return point.compliance * (self.rows.transposed @ step)

    def _search(self, point: Point, step: Vector, change: Vector) -> Point:
        """Halve the step until the dual function surely rises, judged by its slope alone."""

        def at(length: float) -> Point:
            multipliers = self._moved(point, length * step)
            return self._point(point.cost, point.weights, multipliers, point.pegged)

        reach = np.abs(change) / point.weights
        if reach.max() <= _LINEAR and not self.pegs:
            return at(1.0)
        span = 1 + np.abs(point.reduced_cost / point.weights).max()
        length = min(1.0, span / reach.max())
        noise = np.abs(change) @ point.noise
        trial = at(length)
        for _ in range(_MAX_HALVINGS):
            slope = step @ trial.residual
            if slope >= -noise:
                return trial
            length /= 2
            half = at(length)
            if slope + step @ half.residual >= -noise:
                return trial
            trial = half
        raise SolverError("Newton's line search made no progress")

    def _moved(self, point: Point, step: Vector) -> tuple[Vector, Vector]:
        carry, fine = _split(point.multipliers[1] + step)
        kept = ~self.rows.inequality | (step > -point.prices)
        return (point.multipliers[0] + carry) * kept, fine * kept

    def _peg(self, point: Point) -> Point:
        beyond = ~point.pegged & (point.outside > PEG_MARGIN)
        return (
            self._with_pegs(point, point.pegged | beyond) if self.pegs and beyond.any() else point
        )

    def _with_pegs(self, point: Point, pegged: Mask) -> Point:
        return self._point(point.cost, point.weights, point.multipliers, pegged)

    def _point(
        self, cost: Vector, weights: Vector, multipliers: tuple[Vector, Vector], pegged: Mask
    ) -> Point:
        reduced_cost = self.rows.reduced_cost(cost, multipliers)
        x, rest, curvature = self._inverse(-reduced_cost / weights)
        compliance = 1 / curvature / weights
        outside = -np.minimum(x, rest)
        noise = ROUNDING * (np.abs(outside) + compliance * (np.abs(reduced_cost) + weights))
        if self.pegs:
            x, rest = np.where(pegged, x > rest, x), np.where(pegged, x <= rest, rest)
            compliance, noise = compliance * ~pegged, noise * ~pegged
        residual = self.rows.residual(x, rest)
        return Point(
            *(cost, weights, multipliers, pegged, reduced_cost),
            *(x, rest, outside, compliance, noise, residual),
        )

    def _trusted(self, point: Point) -> Point:
        """Refuse a point at which the last step may be small only because of rounding.

        Coordinates near 1 that are linked by much smaller ones give pivots below the damping.
        """
        rows = self.rows
        if not rows.disjoint:
            tight = point.residual >= -NEARLY_TIGHT / ROUNDING * (rows.absolute @ point.noise)
            rows.normal.factor(point.compliance, ~rows.inequality | tight | (point.prices > 0))
            leak = np.abs(rows.transposed @ rows.normal.blind_direction())
            if not (leak[point.x > NEGLIGIBLE] < _LEAK).all():
                raise SolverError("the rows are too ill-conditioned at the solution")
        return point


def _split(values: Vector) -> tuple[Vector, Vector]:
    coarse = coarse_part(values)
    return coarse, values - coarse

"""Safeguarded Newton's method on the multipliers of a linear description.

For given multipliers each coordinate has its own minimiser, where psi' is minus the reduced cost
over the weight. Newton's method moves the multipliers until these satisfy the rows. So x is never
negative, and its small coordinates are as accurate, relatively, as its large ones.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ftrlcvx.solvers._accuracy import NEGLIGIBLE
from ftrlcvx.solvers._solution import SolverError
from ftrlcvx.solvers._tolerances import PEG_MARGIN, ROUNDING
from ftrlcvx.solvers.described._cuts import Cuts, is_flow
from ftrlcvx.solvers.described._equations import Equations, SparseEquations
from ftrlcvx.solvers.described._inverse import Inverse
from ftrlcvx.solvers.described._point import Point
from ftrlcvx.solvers.described._rows import Rows, coarse_part
from ftrlcvx.solvers.described._tableau import Tableau, fits_tableau
from polytopes.support import Vector

# The relative step at which to stop. Along an exponential, a step can understate the distance
# left by log(1 / TINY) = 345, and that must stay below the promised 1e-7.
_CONVERGED = 1e-10

# The same between the stages of a continuation, and the factor by which each stage scales the cost.
_ROUGHLY_CONVERGED = 0.1
_STAGE_FACTOR = 4.0

# A step within this share of the noise would change only the last digit, and is not taken.
_LAST_DIGIT = 1 / 16

# A step that changes no reduced cost by more than this share of its weight needs no line search.
_LINEAR = 0.25

# Down an exponential each step gains a factor of e, so 345 steps may be needed. Every so many
# steps, the equations are asked whether they can still see the way.
_MAX_STEPS = 500
_PATIENCE = 25
_MAX_HALVINGS = 80


class DualNewton:
    """Minimises <cost, x> + sum_i weights_i psi(x_i) subject to the rows and the unit cube.

    Attributes:
        may_peg: Whether a bound can bind. The inverse of psi' is continued past the bounds, and a
            coordinate that is still outside at convergence is pegged there.
    """

    def __init__(self, rows: Rows, inverse: Inverse) -> None:
        self.rows = rows
        self._inverse = inverse
        self.may_peg = inverse.finite_at_zero or (inverse.finite_at_one and not rows.capped)

    @property
    def applies(self) -> bool:
        """Whether pegging can be trusted.

        A coordinate that exceeds 1 by 1e-40 cannot be seen to. Where rows overlap, that can
        happen, and it changes the coordinates that are as small.
        """
        return self.rows.disjoint or not self.may_peg

    def refine(self, cost: Vector, weights: Vector, prices: Vector) -> Point:
        """Return the solution, starting from multipliers that are roughly right."""

        def run(equations: Equations) -> Point:
            multipliers = _split(self.rows.admissible(prices))
            point = self._point(cost, weights, multipliers, np.zeros(cost.size, dtype=np.int8))
            return self._settle(equations, self._repegged(point, settled=True), _CONVERGED)

        return self._with_any_equations(run)

    def solve(self, cost: Vector, weights: Vector) -> Point:
        """Return the solution from no start at all, by following it as the cost grows from 0."""

        def run(equations: Equations) -> Point:
            scale = 1 / max(1.0, float(np.abs(cost / weights).max()))
            zeros = _split(np.zeros(self.rows.sides.size))
            point = self._point(scale * cost, weights, zeros, np.zeros(cost.size, dtype=np.int8))
            while scale < 1:
                point = self._settle(equations, point, _ROUGHLY_CONVERGED)
                scale = min(1.0, scale * _STAGE_FACTOR)
                step = equations.direction(point, scale * cost - point.cost)
                point = self._point(scale * cost, weights, self._moved(point, step), point.pegs)
            return self._settle(equations, point, _CONVERGED)

        return self._with_any_equations(run)

    def _with_any_equations(self, run: Callable[[Equations], Point]) -> Point:
        """Try the rows as they are, and then in a basis that suits the point."""
        rows = self.rows
        with np.errstate(all="ignore"):
            try:
                return run(SparseEquations(rows))
            except SolverError:
                if rows.disjoint or not (is_flow(rows) or fits_tableau(rows)):
                    raise
            return run(Cuts(rows) if is_flow(rows) else Tableau(rows))

    def _settle(self, equations: Equations, point: Point, tolerance: float) -> Point:
        for count in range(1, _MAX_STEPS):
            step = equations.direction(point)
            change = self.rows.transposed @ step
            move = np.abs(point.compliance * change)
            if not np.isfinite(move).all():
                break
            enough = point.noise + tolerance * np.maximum(np.abs(point.x), NEGLIGIBLE)
            settled = bool((move <= enough).all())
            if not (move <= _LAST_DIGIT * point.noise).all():
                point = self._search(point, step, change)
            repegged = self._repegged(point, settled=settled)
            point, settled = repegged, settled and repegged is point
            if (settled or count % _PATIENCE == 0) and not equations.resolves(point):
                raise SolverError("the rows are too ill-conditioned near the solution")
            if settled:
                return point
        raise SolverError("Newton's method did not converge")

    def _search(self, point: Point, step: Vector, change: Vector) -> Point:
        """Halve the step until the dual function surely rises, judged by its slope alone."""

        def at(length: float) -> Point:
            multipliers = self._moved(point, length * step)
            return self._point(point.cost, point.weights, multipliers, point.pegs)

        reach = np.abs(change / point.weights).max()
        if reach <= _LINEAR:
            return at(1.0)
        length = min(1.0, (1 + np.abs(point.reduced_cost / point.weights).max()) / reach)
        # The second part is the rounding of the rows' sums, which a step may cancel between rows.
        noise = np.abs(change) @ point.noise
        noise += np.abs(step) @ (self.rows.absolute @ point.noise) * ROUNDING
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
        coarse = point.multipliers[0] + carry
        fine += carry - (coarse - point.multipliers[0])  # what a huge multiplier cannot hold
        kept = ~self.rows.inequality | (step > -point.prices)
        return coarse * kept, fine * kept

    def _repegged(self, point: Point, *, settled: bool) -> Point:
        """Let go of slack pegs; if there are none and the point has settled, set new ones."""
        if not self.may_peg:
            return point
        x, rest = point.unpegged
        pegs = point.pegs * (np.where(point.pegs > 0, rest, x) <= PEG_MARGIN)
        if settled and np.array_equal(pegs, point.pegs):
            pegs[rest < -PEG_MARGIN] = 1
            pegs[x < -PEG_MARGIN] = -1
        if np.array_equal(pegs, point.pegs):
            return point
        return self._point(point.cost, point.weights, point.multipliers, pegs)

    def _point(
        self,
        cost: Vector,
        weights: Vector,
        multipliers: tuple[Vector, Vector],
        pegs: NDArray[np.int8],
    ) -> Point:
        reduced_cost = self.rows.reduced_cost(cost, multipliers)
        x, rest, curvature = self._inverse(-reduced_cost / weights)
        unpegged = x, rest
        compliance = 1 / curvature / weights
        if self.may_peg:
            x, rest = np.where(pegs, pegs > 0, x), np.where(pegs, pegs < 0, rest)
            compliance *= pegs == 0
        noise = np.abs(np.minimum(x, rest)) + compliance * (np.abs(reduced_cost) + weights)
        return Point(
            *(cost, weights, multipliers, pegs, reduced_cost, unpegged),
            *(x, rest, compliance, ROUNDING * noise, self.rows.residual(x, rest)),
        )


def _split(values: Vector) -> tuple[Vector, Vector]:
    coarse = coarse_part(values)
    return coarse, values - coarse

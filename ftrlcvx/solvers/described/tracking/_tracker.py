"""The compiled Newton method that follows the solution from one round to the next.

It moves x and the multipliers together, so that a step costs one evaluation of the derivatives,
and it keeps the last evaluation, so that the first step of a round costs none. It has no line
search: when it does not converge it says so, and the safeguarded method takes over.
"""

from typing import NamedTuple

import numpy as np

from ftrlcvx.regularizers._standard import Terms
from ftrlcvx.solvers._accuracy import NEGLIGIBLE
from ftrlcvx.solvers._tolerances import MAX_WEIGHT_RATIO, PEG_MARGIN, TINY
from ftrlcvx.solvers.described._compressed import Places
from ftrlcvx.solvers.described.tracking._systems import CountRow, SparseRows
from polytopes.support import Mask, Vector, kernel

# After a step that is relatively this small, the error is about its square, 4e-10. The prices pass
# it on, magnified, from a stiff coordinate to a soft one; past this ratio the step must be smaller.
_LAST_STEP, _HARMLESS_RATIO = 2e-5, 4.0
_MAX_STEPS = 60

# A coordinate this near a bound stays 1e-10 of negligible even if it grows by a factor of e^40.
_ASLEEP, _WAKING = 1e-128, 40.0

# 1 - x may jump up to here along its exponential: no x of a power law is small enough to notice.
_UNNOTICED = 1e-30

# A step that goes further than this share of the way to a bound is bent.
_MOST_OF = 0.9

# Past 1, psi' may never reach the value sought. An x beyond this is pegged without waiting.
_RUNAWAY = 2.0

# Past this ratio of price to weight, rounding the prices changes x by more than 1e-9.
_MAX_PRICE = 1e7


@kernel
def _shrunk(value: float, fall: float, exponential: bool) -> float:
    """Follow an exponential or a power law towards 0, where a straight step would cross it."""
    if value == TINY:
        return TINY
    factor = np.exp(-fall / value) if exponential else value / (value + fall)
    # At most square the value: a wild step must not take it out of reach.
    return max(value * max(min(factor, 1 - _MOST_OF), 0.01 * value), TINY)


@kernel
def _moved(terms: Terms, x: float, rest: float, rise: float) -> tuple[float, float]:
    """Return x + rise and rest - rise, with the step bent so as to stay where psi is defined."""
    if -rise > _MOST_OF * x:
        x = _shrunk(x, -rise, not (terms.root or terms.power or terms.barrier))
        return x, 1.0 - x
    if terms.complement and rise > _MOST_OF * rest:
        rest = _shrunk(rest, rise, True)
        return 1.0 - rest, rest
    if terms.complement and rest < _UNNOTICED and -rise > rest:
        rest = max(rest - rise, min(rest * np.exp(-rise / rest), _UNNOTICED))
        return 1.0 - rest, rest
    x, rest = max(x + rise, TINY), rest - rise
    if terms.complement:
        rest = max(rest, TINY)
    return (1.0 - rest, rest) if rest < x else (x, 1.0 - x)


@kernel
class Tracker(NamedTuple):
    """Newton's method on the free coordinates, with its warm start.

    Attributes:
        free_places: Where the free coordinates are in a full vector.
        fixed_point: A full vector with the fixed coordinates' values.
        stiffness_ratio: How many times as large x psi'' is at 1/2 as at its least below there.
        may_peg: Whether x <= 1 can bind. The formula for psi is then followed past 1 until
            convergence, and what is still beyond gets pegged.
        anchor: The x at which `anchor_slope` and `anchor_curvature` were evaluated.
        answer: The solution, one linear step from the anchor.
    """

    terms: Terms
    system: CountRow | SparseRows
    free_places: Places
    fixed_point: Vector
    stiffness_ratio: float
    may_peg: bool
    is_pegged: Mask
    anchor: Vector
    anchor_rest: Vector
    anchor_slope: Vector
    anchor_curvature: Vector
    answer: Vector
    answer_rest: Vector
    free_cost: Vector
    free_weights: Vector
    free_gradient: Vector
    compliance: Vector

    def solve(self, cost: Vector, weights: Vector, x: Vector) -> bool:
        """Write the solution into x, or return False."""
        lightest, heaviest = np.inf, 0.0
        for i in range(self.anchor.size):
            self.free_cost[i] = cost[self.free_places[i]]
            self.free_weights[i] = weight = weights[self.free_places[i]]
            lightest, heaviest = min(lightest, weight), max(heaviest, weight)
        ratio = self.stiffness_ratio * heaviest / lightest
        if not ratio <= MAX_WEIGHT_RATIO:
            return False
        last_step = _LAST_STEP * np.sqrt(min(_HARMLESS_RATIO / ratio, 1.0))
        for _ in range(_MAX_STEPS):
            self.linearise()
            if not self.system.project(
                self.anchor, self.anchor_rest, self.compliance, self.free_gradient
            ):
                return False
            if self.may_peg and self.release_pegs():
                continue
            if not self.take_linear_step(last_step):
                self.move_anchor(last_step)
            elif not (self.may_peg and self.set_pegs()) and self.system.all_hold(
                self.answer, self.answer_rest, self.compliance, self.free_weights
            ):
                return self.report_answer(x, lightest)
        return False

    def linearise(self) -> None:
        for i in range(self.anchor.size):
            weight = self.free_weights[i]
            reduced_cost = self.free_cost[i] + self.system.price_of(i)
            self.free_gradient[i] = reduced_cost + weight * self.anchor_slope[i]
            stiffness = weight * self.anchor_curvature[i]
            self.compliance[i] = 0.0 if self.is_pegged[i] else 1.0 / stiffness

    def take_linear_step(self, last_step: float) -> bool:
        """Write the Newton step into the answer, and say whether it was small enough to trust."""
        small_enough = True
        for i in range(self.anchor.size):
            x, rest = self.anchor[i], self.anchor_rest[i]
            rise = -self.compliance[i] * self.free_gradient[i]
            self.answer[i], self.answer_rest[i] = x + rise, rest - rise
            distance, growth = (rest, -rise) if self.terms.complement and rest < x else (x, rise)
            asleep = (distance < _ASLEEP) & (growth < _WAKING * distance)
            small_enough &= asleep | (abs(rise) <= last_step * distance)
        return small_enough

    def move_anchor(self, last_step: float) -> None:
        """Take the step, except where it is so small that the old evaluation still serves."""
        for i in range(self.anchor.size):
            x, rest = self.anchor[i], self.anchor_rest[i]
            rise = -self.compliance[i] * self.free_gradient[i]
            if abs(rise) <= last_step / 2 * min(x, abs(rest)):
                continue
            x, rest = _moved(self.terms, x, rest, rise)
            if self.may_peg and x > _RUNAWAY:
                self.is_pegged[i], x, rest = True, 1.0, 0.0
            self.place_anchor(i, x, rest)

    def place_anchor(self, i: int, x: float, rest: float) -> None:
        if x != self.anchor[i] or rest != self.anchor_rest[i]:
            self.anchor[i], self.anchor_rest[i] = x, rest
            self.anchor_slope[i], self.anchor_curvature[i] = self.terms.derivatives(x, rest)

    def release_pegs(self) -> bool:
        released = False
        for i in range(self.anchor.size):
            if self.is_pegged[i] and self.free_gradient[i] > PEG_MARGIN * self.free_weights[i]:
                self.is_pegged[i], released = False, True
        return released

    def set_pegs(self) -> bool:
        pegged = False
        for i in range(self.anchor.size):
            if self.answer_rest[i] < -PEG_MARGIN:
                self.is_pegged[i], pegged = True, True
                self.place_anchor(i, 1.0, 0.0)
        return pegged

    def report_answer(self, x: Vector, lightest: float) -> bool:
        for i in range(x.size):
            x[i] = self.fixed_point[i]
        for i in range(self.anchor.size):
            x[self.free_places[i]] = min(self.answer[i], 1.0) * (self.answer[i] >= NEGLIGIBLE)
        precise = True
        for j in range(self.system.prices.size):
            precise &= abs(self.system.prices[j]) <= _MAX_PRICE * lightest
        return precise

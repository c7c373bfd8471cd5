"""Certifying a point by the optimality conditions, whatever method found it."""

import numpy as np

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers._accuracy import ACCURACY, NEGLIGIBLE
from ftrlcvx.solvers._rows import Rows
from ftrlcvx.solvers._solution import SolverError
from ftrlcvx.solvers._tolerances import ROUNDING, TINY
from polytopes._arrays import Vector

# The relative error allowed in each condition. The errors of several rows add up in a coordinate.
_TOLERANCE = ACCURACY / 20

# Golden sections to shrink [0, 1] to 1e-15.
_SECTIONS = 72


def certify(
    rows: Rows,
    regularizer: Regularizer,
    cost: Vector,
    weights: Vector,
    x: Vector,
    rest: Vector,
    multipliers: tuple[Vector, Vector],
) -> float:
    """Check the optimality conditions at x, relative to each coordinate's size; return the gap.

    Raises:
        SolverError: Naming the condition that fails.
    """
    inner, inner_rest = np.maximum(x, TINY), np.maximum(rest, TINY)
    reduced_cost = rows.reduced_cost(cost, multipliers)
    slope, curvature = regularizer._derivatives(np.minimum(inner, 1), np.minimum(inner_rest, 1))
    gradient = reduced_cost + weights * slope
    compliance = 1 / curvature / weights
    rounding = ROUNDING * (np.abs(reduced_cost) + weights)

    # Each coordinate minimises the Lagrangian: a Newton step of its own would not move it.
    size = np.maximum(x, NEGLIGIBLE)
    noise = np.minimum(compliance * rounding, ROUNDING / _TOLERANCE)
    move = np.minimum(np.maximum(gradient * compliance, -rest), x)
    _require(np.abs(move) <= _TOLERANCE * size + noise, "stationarity")
    _require(np.abs(x + rest - 1) <= ROUNDING * 4, "x + (1 - x) = 1")

    # Each row holds, relative to the distances of its coordinates from their bounds.
    prices = multipliers[0] + multipliers[1]
    residual = rows.residual(x, rest)
    distance = np.maximum(np.minimum(x, rest), NEGLIGIBLE)
    allowed = rows.absolute @ (_TOLERANCE * distance + noise)
    slack = rows.inequality & (prices == 0)
    _require(np.where(slack, residual, np.abs(residual)) <= allowed, "a constraint")
    _require(prices[rows.inequality] >= 0, "the sign of a multiplier")
    matrix, sides = rows.redundant
    if sides.size:
        _require(np.abs(matrix @ x - sides) <= _TOLERANCE * (1 + np.abs(sides)), "a constraint")

    # Weak duality, with the Lagrangian bounded below by its tangent at x.
    tangent = np.maximum((gradient + rounding) * inner, (rounding - gradient) * inner_rest)
    return float(tangent.sum() + abs(prices @ residual) + _rounding_of(cost, weights * slope, x))


def unrefined_gap(
    rows: Rows, regularizer: Regularizer, cost: Vector, weights: Vector, x: Vector, prices: Vector
) -> float:
    """Bound the objective's excess at x by weak duality, from values of psi alone."""
    prices = np.where(rows.inequality, np.maximum(prices, 0), prices)
    reduced_cost = cost + rows.transposed @ prices

    def lagrangian(at: Vector) -> Vector:
        return reduced_cost * at + weights * regularizer.value(at, 1 - at)

    low, high = np.zeros(x.size), np.ones(x.size)
    for _ in range(_SECTIONS):
        inset = (high - low) * (3 - np.sqrt(5)) / 2
        rises = lagrangian(low + inset) < lagrangian(high - inset)
        low, high = np.where(rises, low, low + inset), np.where(rises, high - inset, high)
    at_x = lagrangian(x)
    with np.errstate(all="ignore"):
        least = np.fmin.reduce([at_x, lagrangian(low), lagrangian(high)])
    rounding = ROUNDING * (np.abs(reduced_cost) + np.abs(at_x) + np.abs(cost)).sum()
    return float((at_x - least).sum() + abs(prices @ rows.residual(x, 1 - x)) + rounding)


def _rounding_of(cost: Vector, slope: Vector, x: Vector) -> float:
    """Bound what the objective changes by when x is rounded to floats."""
    return ROUNDING * float((np.abs(cost) + np.abs(slope)) @ x)


def _require(holds: np.typing.NDArray[np.bool_], condition: str) -> None:
    if not holds.all():
        raise SolverError(f"the certificate failed on {condition}")

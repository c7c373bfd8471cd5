"""A set's linear description, reduced to independent rows over its free coordinates."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ftrlcvx.solvers.described._normal import NormalEquations
from polytopes import Description, Polytope
from polytopes.interface import free_coordinates, hull_of
from polytopes.support import Indices, Mask, Matrix, Vector, kernel

# The normal equations take this many products at most, about 1 GB while they are set up.
# A denser description is left aside, and the set is solved from its oracle.
_MAX_PRODUCTS = 10_000_000

# Rows that depend on each other show in the null direction at about 1 / sqrt(their number);
# independent ones vanish from it.
_DEPENDENT = 1e-6

# Floats of this size are the multiples of 2^-20.
_SHIFT = 1.5 * 2.0**32


@kernel
def coarse_part(value: Any) -> Any:
    """Round to a multiple of 2^-20. Sums of whole multiples of such numbers are exact.

    Flows of 1e-13 must balance at a node that also carries flows of 0.5. So sums are taken in two
    parts: the coarse one exactly, and the fine one, below 1e-6, with errors of 1e-22.
    """
    return (value + _SHIFT) - _SHIFT


@kernel
def in_parts(x: float, rest: float) -> tuple[float, float]:
    """Return x as a coarse and a fine part, taking it from `rest` if it is near 1."""
    whole, small = (1.0, -rest) if rest < x else (0.0, x)
    coarse = coarse_part(small)
    return whole + coarse, small - coarse


def coarse_and_fine(x: Vector, rest: Vector) -> tuple[Vector, Vector]:
    """Do the same for arrays."""
    high = rest < x
    small = np.where(high, -rest, x)
    coarse = coarse_part(small)
    return high + coarse, small - coarse


class Rows:
    """The constraints `matrix @ x = sides` or, where `inequality` holds, `<= sides`.

    Attributes:
        redundant: The equalities that follow from the others, and their sides.
        capped: Whether the rows and x >= 0 imply x <= 1.
        disjoint: Whether the rows count disjoint groups of coordinates, as cardinality rows do.
        is_flow: Whether they are equalities in which each column leaves one row and enters one.
        headroom: Adding and subtracting this multiple of the largest multiplier rounds them all so
            that each column's sum is exact, if the matrix `is_whole`.
    """

    def __init__(self, description: Description, free: Indices, fixed: Vector) -> None:
        equal, equal_sides = _restricted(description.A_eq, description.b_eq, free, fixed)
        less, less_sides = _restricted(description.A_ub, description.b_ub, free, fixed)
        can_bind = less.maximum(0).sum(axis=1) > less_sides
        kept = _independent(equal, equal_sides)
        self.redundant = equal[~kept], equal_sides[~kept]
        self.matrix = sparse.csr_array(sparse.vstack([equal[kept], less[can_bind]]))
        self.sides = np.concatenate([equal_sides[kept], less_sides[can_bind]])
        self.inequality = np.arange(self.sides.size) >= kept.sum()
        self.transposed = self.matrix.T.tocsr()
        self.absolute = abs(self.matrix)
        self.normal = NormalEquations(self.matrix)

        self.capped = description.capped or _caps_every_coordinate(self.matrix, self.sides)
        self.disjoint = bool(
            np.diff(self.transposed.indptr).max() <= 1 and (self.matrix.data > 0).all()
        )
        ends = [(self.matrix == sign).sum(axis=0) for sign in (1, -1)]
        is_incidence = np.max(ends) <= 1 and np.sum(ends) == self.matrix.nnz
        self.is_flow = bool(is_incidence and not self.inequality.any())
        self.is_whole = bool((self.matrix.data % 1 == 0).all())
        self.headroom = 4.0 * float(self.absolute.sum(axis=0).max())

    def bounds_that_can_bind(self, growth: Matrix) -> Mask:
        """Say where x >= 0, and where x <= 1, may need a multiplier, given `Step.growth`."""
        return (growth == 0) & np.array([[True], [not self.capped]])

    def violation(self, x: Vector) -> float:
        """Return how far x is outside the unit cube, or a row relative to its entries."""
        excess = (self.matrix @ x - self.sides) / self.absolute.sum(axis=1)
        return float(np.concatenate([excess, -excess[~self.inequality], -x, x - 1]).max())

    def residual(self, x: Vector, rest: Vector) -> Vector:
        """Return matrix @ x - sides, with x near 1 taken from `rest`, and without cancellation."""
        coarse, fine = coarse_and_fine(x, rest)
        return (self.matrix @ coarse - self.sides) + self.matrix @ fine

    def admissible(self, prices: Vector) -> Vector:
        """Return rough multipliers with those of inequalities raised to at least 0."""
        return np.where(self.inequality, np.maximum(prices, 0), prices)

    def reduced_cost(self, cost: Vector, multipliers: tuple[Vector, Vector]) -> Vector:
        """Return cost + matrix' @ multipliers, from the multipliers' coarse and fine parts."""
        coarse, fine = multipliers
        return (cost + self.transposed @ coarse) + self.transposed @ fine


def rows_of(polytope: Polytope) -> Rows | None:
    """Return the rows of a set that has free coordinates, if it has a sparse description."""
    if hull_of(polytope) is None:
        return None
    description = polytope.description()
    assert description is not None
    counts = np.diff(sparse.vstack([description.A_eq, description.A_ub]).tocsc().indptr)
    if np.square(counts, dtype=np.float64).sum() / 2 > _MAX_PRODUCTS:
        return None
    return Rows(description, free_coordinates(polytope), polytope.bounds[0])


def _restricted(
    matrix: sparse.csr_array, sides: Vector, free: Indices, fixed: Vector
) -> tuple[sparse.csr_array, Vector]:
    """Substitute the fixed coordinates, drop empty rows, and make each row's least entry 1."""
    sides = sides - matrix @ fixed
    matrix = matrix[:, free]
    used = np.diff(matrix.indptr) > 0
    matrix, sides = matrix[used], sides[used]
    least = np.minimum.reduceat(np.abs(matrix.data), matrix.indptr[:-1])
    matrix.data = matrix.data / np.repeat(least, np.diff(matrix.indptr))
    return matrix, sides / least


def _independent(matrix: sparse.csr_array, sides: Vector) -> Mask:
    """Choose rows that span the rest.

    Rows with a non-zero side are the first to go. Dropping a row grounds the multipliers there,
    and a network is well conditioned only if it is grounded where much flows, as at its source.
    """
    kept = np.ones(sides.size, dtype=bool)
    if sides.size < 2:
        return kept
    normal = NormalEquations(matrix)
    _, group = connected_components(abs(matrix) @ abs(matrix).T, directed=False)
    while True:
        normal.factor(np.ones(matrix.shape[1]), kept)
        share = np.abs(normal.null_direction())
        dependent = np.flatnonzero(share > _DEPENDENT)
        if not dependent.size:
            return kept
        ranked = dependent[np.lexsort((-share[dependent], sides[dependent] == 0))]
        kept[ranked[np.unique(group[ranked], return_index=True)[1]]] = False


def _caps_every_coordinate(matrix: sparse.csr_array, sides: Vector) -> bool:
    """Say whether each coordinate is in a row of positive entries that keeps it at most 1."""
    entries = matrix.tocoo()
    positive = np.bincount(entries.row[entries.data < 0], minlength=sides.size) == 0
    caps = positive[entries.row] & (entries.data >= sides[entries.row])
    return np.unique(entries.col[caps]).size == matrix.shape[1]

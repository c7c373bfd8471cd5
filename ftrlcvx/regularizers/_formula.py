"""The derivatives of weighted sums of atoms, by the chain rule, as a kernel."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ftrlcvx.regularizers._atoms import Sum, atom_derivatives, atom_value
from polytopes.support import Matrix, Vector, kernel

# What an outermost atom is applied to. Any other argument, and any inner atom, is _GENERAL.
_X, _REST, _GENERAL = range(3)

# Over a step that changes an atom's slope by less than this share, two Taylor terms give its
# increase to 1e-10. Over a longer one, the difference of two values does.
_SHORT_STEP = 1e-5


class Formula:
    """The atoms of several terms in one list, inner ones first, with a column per coordinate.

    An argument is held as its value at the nearer end of [0, 1] plus its change from there. So
    1 - x^2 keeps its digits near 1, and exp(x) - 1 near 0. `scratch` is 0 between evaluations, and
    collects what inner atoms add to that change and to its derivatives.
    """

    def __init__(self, terms: Sequence[Sum], dim: int) -> None:
        def table(rows: Any) -> Matrix:
            return np.array([np.broadcast_to(row, dim) for row in rows], float).reshape(-1, dim)

        listed = [(k, *pair) for k, term in enumerate(terms) for pair in term.nested()]
        atoms = [atom for _, atom, _ in listed]
        self.terms = np.array([k for k, _, _ in listed], dtype=np.int64)
        self.kinds = np.array([atom.kind for atom in atoms], dtype=np.int64)
        self.exponents = np.array([atom.p for atom in atoms], dtype=np.float64)
        self.factors = table(atom.factor for atom in atoms)
        self.slopes = table(atom.argument.slope for atom in atoms)
        self.linear = table(term.slope for term in terms)
        self.weighted_factors, self.weighted_linear = self.factors.copy(), self.linear.sum(axis=0)
        self.scratch = np.zeros((len(atoms), 3))
        self.parents, self.sources = np.full(len(atoms), -1), np.full(len(atoms), _GENERAL)

        # Each argument and each atom at x = 0 and at x = 1. An infinite value counts as 0.
        constants = table(atom.argument.constant for atom in atoms)
        self.end_arguments = np.stack([constants, constants + self.slopes], axis=1)
        self.end_values = np.zeros_like(self.end_arguments)
        for at, (_, atom, parent) in enumerate(listed):
            with np.errstate(all="ignore"):
                values = atom_value(atom.kind, atom.p, self.end_arguments[at])
            self.end_values[at] = np.where(np.isfinite(values), values, 0.0)
            if parent:
                self.parents[at] = atoms.index(parent, at)
                self.end_arguments[self.parents[at]] += self.factors[at] * self.end_values[at]
            elif not atom.argument.atoms:
                for source, ends in ((_X, [0, 1]), (_REST, [1, 0])):
                    if (ends == self.end_arguments[at].T).all():
                        self.sources[at] = source

    def derivatives(self, x: Vector, rest: Vector) -> tuple[Vector, Vector]:
        """Return the sum's first and second derivative. The last axis of x is the coordinate."""
        i = slice(None) if self.weighted_linear.size > 1 else 0
        slope = self.weighted_linear[i] + 0.0 * x
        curvature, scratch = np.zeros_like(slope), np.zeros((self.kinds.size, 3, *np.shape(slope)))
        for at, factor in enumerate(self.weighted_factors[:, i]):
            first, second = self.of_atom(at, i, x, rest, scratch)
            slope, curvature = slope + factor * first, curvature + factor * second
        return slope, curvature

    @kernel
    def derivatives_at(self, i: int, x: float, rest: float) -> tuple[float, float]:
        """Do the same at one coordinate, leaving out terms that have no weight there."""
        slope, curvature = self.weighted_linear[i], 0.0
        for at in range(self.kinds.size):
            factor = self.weighted_factors[at, i]
            if factor != 0.0:
                first, second = self.of_atom(at, i, x, rest, self.scratch)
                slope, curvature = slope + factor * first, curvature + factor * second
        return slope, curvature

    @kernel
    def weigh(self, i: int, weights: Matrix) -> None:
        """Multiply each term, at one coordinate, by its weight in that column."""
        self.weighted_linear[i] = 0.0
        for term in range(len(weights)):
            self.weighted_linear[i] += weights[term, i] * self.linear[term, i]
        for at in range(self.kinds.size - 1, -1, -1):
            parent = self.parents[at]
            if parent < 0:
                self.weighted_factors[at, i] = weights[self.terms[at], i] * self.factors[at, i]
            else:  # An inner atom only needs to be left out along with its parent.
                self.weighted_factors[at, i] = self.weighted_factors[parent, i] != 0.0

    @kernel
    def of_atom(self, at: int, i: Any, x: Any, rest: Any, scratch: Any) -> tuple[Any, Any]:
        """Return an outermost atom's derivatives. An inner one passes them on, and returns 0."""
        kind, p, source = self.kinds[at], self.exponents[at], self.sources[at]
        if source != _GENERAL:
            first, second = atom_derivatives(kind, p, x if source == _X else rest)
            return first if source == _X else -first, second
        low, high, parent = x <= rest, x > rest, self.parents[at]
        change = self.slopes[at, i] * (low * x - high * rest) + scratch[at, 0]
        u = low * self.end_arguments[at, 0, i] + high * self.end_arguments[at, 1, i] + change
        du, ddu = self.slopes[at, i] + scratch[at, 1], scratch[at, 2]
        df, ddf = atom_derivatives(kind, p, u)
        first, second = df * du, ddf * du * du + df * ddu
        scratch[at, 0] = scratch[at, 1] = scratch[at, 2] = 0.0
        if parent < 0:
            return first, second
        end = low * self.end_values[at, 0, i] + high * self.end_values[at, 1, i]
        short = abs(ddf * change) < _SHORT_STEP * abs(df)
        increase = short * change * (df - ddf * change / 2)
        increase = increase + (1 - short) * (atom_value(kind, p, u) - end)
        scratch[parent, 0] += self.factors[at, i] * increase
        scratch[parent, 1] += self.factors[at, i] * first
        scratch[parent, 2] += self.factors[at, i] * second
        return 0.0, 0.0

"""The rows of a description as kernels: one multiplier for a count, or many for a sparse matrix.

Both kinds have the same three methods. `price_of` is an entry of A' prices. `project` moves
the prices, and the gradient with them, so that the Newton step -compliance * gradient meets the
rows. `all_hold` looks at the inequalities that were left out of that.
"""

from typing import NamedTuple

import numpy as np

from ftrlcvx.solvers._tolerances import NEARLY_TIGHT
from ftrlcvx.solvers.described._compressed import Compressed, compressed
from ftrlcvx.solvers.described._rows import Rows, in_parts
from ftrlcvx.solvers.described.tracking._ldl import Ldl, analyse
from polytopes.support import Indices, Mask, Vector, kernel


@kernel
class CountRow(NamedTuple):
    """The coordinates sum to `count_side`, or to at most that."""

    count_side: float
    at_most: bool
    prices: Vector

    def price_of(self, coordinate: int) -> float:
        return self.prices[0]

    def project(self, x: Vector, rest: Vector, compliance: Vector, gradient: Vector) -> bool:
        whole, small, fall, total = -self.count_side, 0.0, 0.0, 0.0
        for i in range(x.size):
            whole += 1.0 if rest[i] < x[i] else 0.0
            small += -rest[i] if rest[i] < x[i] else x[i]
            fall += compliance[i] * gradient[i]
            total += compliance[i]
        step = (whole + small - fall) / total
        if self.at_most and not step > -self.prices[0]:
            step = -self.prices[0]
        self.prices[0] += step
        for i in range(x.size):
            gradient[i] += step
        return True

    def all_hold(self, x: Vector, rest: Vector, compliance: Vector, weights: Vector) -> bool:
        return True


@kernel
class SparseRows(NamedTuple):
    """Any rows, such as the conservation of flow at each node.

    Attributes:
        binding: The equalities, and the inequalities that are taken as equalities for now.
    """

    by_row: Compressed
    by_column: Compressed
    row_sides: Vector
    is_inequality: Mask
    ldl: Ldl
    prices: Vector
    binding: Mask
    price_steps: Vector

    def price_of(self, coordinate: int) -> float:
        return self.by_column.row_times(coordinate, self.prices)

    def project(self, x: Vector, rest: Vector, compliance: Vector, gradient: Vector) -> bool:
        starts, columns, entries = self.by_row.arrays
        steps = self.price_steps
        while True:
            for j in range(steps.size):
                coarse, fine = -self.row_sides[j], 0.0
                for at in range(starts[j], starts[j + 1]):
                    i = columns[at]
                    parts = in_parts(x[i], rest[i])
                    coarse += entries[at] * parts[0]
                    fine += entries[at] * (parts[1] - compliance[i] * gradient[i])
                steps[j] = coarse + fine
            if not self.ldl.factorise(compliance, self.binding):
                return False
            self.ldl.substitute(steps)

            # Go only as far as the first inequality whose price reaches 0, and leave that one out.
            length, freed = 1.0, -1
            for j in range(steps.size):
                if self.is_inequality[j] and self.prices[j] + length * steps[j] < 0.0:
                    length, freed = -self.prices[j] / steps[j], j
            for j in range(steps.size):
                self.prices[j] += length * steps[j]
            for i in range(x.size):
                gradient[i] += length * self.by_column.row_times(i, steps)
            if freed < 0:
                return True
            self.prices[freed], self.binding[freed] = 0.0, False

    def all_hold(self, x: Vector, rest: Vector, compliance: Vector, weights: Vector) -> bool:
        """Make binding each inequality that x does not clearly satisfy."""
        starts, columns, entries = self.by_row.arrays
        hold = True
        for j in range(self.binding.size):
            if self.binding[j]:
                continue
            coarse, fine, size = -self.row_sides[j], 0.0, 0.0
            for at in range(starts[j], starts[j + 1]):
                i = columns[at]
                parts = in_parts(x[i], rest[i])
                coarse += entries[at] * parts[0]
                fine += entries[at] * parts[1]
                size += abs(entries[at]) * compliance[i] * weights[i]
            if coarse + fine > -NEARLY_TIGHT * size:
                self.binding[j], hold = True, False
        return hold


def system_of(rows: Rows) -> tuple[CountRow | SparseRows, Indices]:
    """Return the rows as a kernel, and which row each of its prices belongs to."""
    count, size = rows.matrix.shape
    if count == 0:
        return CountRow(np.inf, True, np.zeros(1)), np.arange(0)
    if count == 1 and rows.matrix.nnz == size and (rows.matrix.data == 1).all():
        return CountRow(float(rows.sides[0]), bool(rows.inequality[0]), np.zeros(1)), np.arange(1)
    ldl, order = analyse(rows.normal)
    matrix, inequality = rows.matrix[order], rows.inequality[order]
    system = SparseRows(
        *(compressed(matrix), compressed(matrix.T.tocsr()), rows.sides[order], inequality, ldl),
        *(np.zeros(count), ~inequality, np.zeros(count)),
    )
    return system, order

"""Rewriting rows with long coefficients as several rows with short ones.

HiGHS works to a tolerance relative to a row's largest coefficient. With amounts like 1e10 + 1 it
admits points over the budget, and a tighter tolerance makes it discard optimal ones. As in long
addition, write a = unit * high + low with `high` whole, and let a new integer carry between them:

    a x <= b    exactly when, for some whole carry,    high x + carry <= b_high
                                                       low x - unit * carry <= b_low

The same holds for equalities. `unit` is a power of two, so nothing is rounded.
"""

import numpy as np
from scipy import sparse

from polytopes.core._description import Description, row_sizes, stacked
from polytopes.programs._program import Program

# The binary digits of a short coefficient. At 14, HiGHS already disagrees with enumeration on some
# inequalities whose sums nearly tie.
_DIGITS = 10


def with_short_coefficients(program: Program) -> Program:
    """Return a program with the same points in its first columns, and carries after them."""
    matrix, sides = stacked(program.rows)
    equal = np.arange(sides.size) < program.rows.b_eq.size
    lower, upper, integer = program.lower, program.upper, program.integer

    # Give each row of integer variables two digits at least. Decimals are then met to about 1e-10,
    # and 0.1 + 0.2 is still at most 0.3.
    missing = np.maximum(2 * _DIGITS - np.frexp(row_sizes(matrix))[1], 0)
    shifts = np.where(abs(matrix) @ ~integer > 0, 0, missing)
    matrix.data = np.ldexp(matrix.data, np.repeat(shifts, np.diff(matrix.indptr)))
    sides = np.ldexp(sides, shifts)

    while True:
        whole = sparse.csr_array(matrix.multiply(integer))
        units = np.ldexp(1.0, np.frexp(row_sizes(whole))[1] - _DIGITS)
        high, high_sides = (sparse.diags_array(1 / units) @ whole).rint(), np.rint(sides / units)
        low, low_sides = matrix - sparse.diags_array(units) @ high, sides - units * high_sides
        long = (units > 1) & ((abs(low).sum(axis=1) > 0) | (low_sides != 0))
        if not long.any():
            rows = Description(
                A_eq=matrix[equal], b_eq=sides[equal], A_ub=matrix[~equal], b_ub=sides[~equal]
            )
            return Program(rows, lower, upper, integer)
        carries = (0, int(np.count_nonzero(long)))
        blocks = [
            [matrix[~long], None],
            [low[long], sparse.diags_array(-units[long])],
            [high[long], sparse.eye_array(carries[1])],
        ]
        matrix = sparse.block_array(blocks, format="csr")
        sides = np.concatenate([sides[~long], low_sides[long], high_sides[long]])
        equal = np.concatenate([equal[~long], equal[long], equal[long]])
        lower = np.pad(lower, carries, constant_values=-np.inf)
        upper = np.pad(upper, carries, constant_values=np.inf)
        integer = np.pad(integer, carries, constant_values=True)

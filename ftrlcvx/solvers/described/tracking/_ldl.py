"""The normal equations A D A' y = r as a kernel, on a pattern that was analysed once."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ftrlcvx.solvers.described._compressed import Compressed, Places, compressed
from ftrlcvx.solvers.described._normal import NormalEquations
from polytopes.support import Indices, Mask, Vector, kernel

# A pivot this small, relative to its diagonal entry, has six digits left. The last Newton step
# needs no more.
_LEAST_PIVOT = 1e-10


@kernel
class Ldl(NamedTuple):
    """A left-looking LDL factorisation.

    Attributes:
        triangle: L by columns, each with its pivot in the diagonal's place.
        pair_products: Maps the diagonal of D to the entries of A D A', laid out like L.
        earlier_starts: Where each row of L begins in the next two arrays.
        earlier_columns: The column of each entry left of the diagonal, row by row.
        earlier_places: The place of the same entry in `triangle`.
        inverse_pivots: One over each pivot, or 0 for a row that is left out.
    """

    triangle: Compressed
    pair_products: Compressed
    earlier_starts: Places
    earlier_columns: Places
    earlier_places: Places
    inverse_pivots: Vector
    dense_column: Vector

    def factorise(self, diagonal: Vector, active: Mask) -> bool:
        """Factor the active rows. Return False if they are nearly dependent."""
        starts, rows, entries = self.triangle.arrays
        dense = self.dense_column
        for j in range(active.size):
            for at in range(starts[j], starts[j + 1]):
                dense[rows[at]] = self.pair_products.row_times(at, diagonal)
            original = dense[j]
            for item in range(self.earlier_starts[j], self.earlier_starts[j + 1]):
                k, place = self.earlier_columns[item], self.earlier_places[item]
                multiple = entries[place] * entries[starts[k]]
                for at in range(place, starts[k + 1]):
                    dense[rows[at]] -= multiple * entries[at]
            pivot, inverse = dense[j], 0.0
            if active[j] and original > 0.0:
                if not pivot > _LEAST_PIVOT * original:
                    return False
                inverse = 1.0 / pivot
            for at in range(starts[j], starts[j + 1]):
                entries[at] = dense[rows[at]] * inverse
            entries[starts[j]], self.inverse_pivots[j] = pivot, inverse
        return True

    def substitute(self, vector: Vector) -> None:
        """Replace r by y."""
        starts, rows, entries = self.triangle.arrays
        for j in range(vector.size):
            value = vector[j]
            for at in range(starts[j] + 1, starts[j + 1]):
                vector[rows[at]] -= entries[at] * value
        for j in range(vector.size - 1, -1, -1):
            value = vector[j] * self.inverse_pivots[j]
            for at in range(starts[j] + 1, starts[j + 1]):
                value -= entries[at] * vector[rows[at]]
            vector[j] = value


def analyse(normal: NormalEquations) -> tuple[Ldl, Indices]:
    """Return the kernel, and the order in which it takes the rows."""
    order, below = normal.elimination()
    size = order.size
    columns = np.repeat(np.arange(size), np.diff(below.indptr))
    keys = np.sort(np.concatenate([columns * size + below.indices, np.arange(size) * (size + 1)]))
    columns, rows = np.divmod(keys, size)
    starts = np.searchsorted(columns, np.arange(size + 1))

    rank = np.argsort(order)
    ends = np.sort([rank[normal.entry_rows], rank[normal.entry_columns]], axis=0)
    products = normal.products.tocoo()
    places = np.searchsorted(keys, ends[0] * size + ends[1])[products.row]
    laid_out = sparse.csr_array(
        (products.data, (places, products.col)), shape=(keys.size, products.shape[1])
    )

    earlier = np.flatnonzero(rows > columns)
    earlier = earlier[np.argsort(rows[earlier], kind="stable")]
    ldl = Ldl(
        Compressed(starts.astype(np.uint32), rows.astype(np.uint32), np.zeros(keys.size)),
        compressed(laid_out),
        np.searchsorted(rows[earlier], np.arange(size + 1)).astype(np.uint32),
        columns[earlier].astype(np.uint32),
        earlier.astype(np.uint32),
        np.zeros(size),
        np.zeros(size),
    )
    return ldl, order

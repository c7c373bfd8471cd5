"""Sparse matrices in a form that kernels can read."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from polytopes.support import Vector, kernel

# Unsigned indices spare compiled code its test for negative ones.
Places = NDArray[np.uint32]


@kernel
class Compressed(NamedTuple):
    """A sparse matrix, row by row."""

    starts: Places
    targets: Places
    entries: Vector

    @property
    def arrays(self) -> tuple[Places, Places, Vector]:
        return self.starts, self.targets, self.entries

    def row_times(self, row: int, vector: Vector) -> float:
        total = 0.0
        for at in range(self.starts[row], self.starts[row + 1]):
            total += self.entries[at] * vector[self.targets[at]]
        return total


def compressed(matrix: sparse.csr_array) -> Compressed:
    """Return a matrix as a kernel."""
    return Compressed(
        matrix.indptr.astype(np.uint32), matrix.indices.astype(np.uint32), matrix.data.copy()
    )

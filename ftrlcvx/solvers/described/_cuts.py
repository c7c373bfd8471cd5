"""Newton's equations for a flow, stated on cuts, for when the nodes' rows lose it to rounding.

This does for networks what the tableau does for any rows, and stays sparse. Nodes that compliant
edges join form a cluster, and one node's row gives way to the whole cluster's, in which those
edges cancel. Clusters merge as less compliant edges are admitted, level by level.
"""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ftrlcvx.solvers.described._equations import Equations
from ftrlcvx.solvers.described._normal import NormalEquations
from ftrlcvx.solvers.described._point import Point
from ftrlcvx.solvers.described._rows import Rows, coarse_and_fine
from polytopes.support import Mask, Vector

# The compliances within one level differ by this many powers of ten at most.
_DIGITS = 4


def is_flow(rows: Rows) -> bool:
    """Say whether the rows are equalities in which each column leaves one row and enters one."""
    matrix = rows.matrix
    ends = [(matrix == sign).sum(axis=0) for sign in (1, -1)]
    return not rows.inequality.any() and np.max(ends) <= 1 and np.sum(ends) == matrix.nnz


class Cuts(Equations):
    """Solves the equations of a flow. Node 0 stands for the rows that were dropped as redundant."""

    def __init__(self, rows: Rows) -> None:
        super().__init__(rows)
        nodes = np.arange(1, rows.sides.size + 1)
        self._ends = np.array([nodes @ (rows.matrix == sign) for sign in (1, -1)], dtype=np.int32)

    def resolves(self, point: Point) -> bool:
        return True

    def _step(
        self, point: Point, drift: Vector | None, active: Mask, held: Vector
    ) -> tuple[Vector, Mask]:
        members = self._clusters(point.compliance)
        cuts = members @ self.rows.matrix
        cuts.eliminate_zeros()
        coarse, fine = coarse_and_fine(point.x, point.rest)
        if drift is not None:
            fine -= point.compliance * drift
        normal = NormalEquations(cuts)
        normal.factor(point.compliance, active)
        residual = (cuts @ coarse - members @ self.rows.sides) + cuts @ fine
        return normal.solve(residual) @ members, ~active

    def _clusters(self, compliance: Vector) -> sparse.csr_array:
        """Return, for each node, the members of the largest cluster whose first node it is."""
        size = self.rows.sides.size + 1
        levels = np.floor(-np.log10(compliance) / _DIGITS)
        nodes = np.arange(size)
        pairs = [nodes * (size + 1)]
        for level in np.unique(levels):
            tails, heads = self._ends[:, levels <= level]
            graph = sparse.csr_array((np.ones(tails.size), (tails, heads)), shape=(size, size))
            _, cluster = connected_components(graph, directed=False)
            firsts = np.unique(cluster, return_index=True)[1][cluster]
            pairs.append(firsts * size + nodes)
        places = np.divmod(np.unique(pairs), size)
        return sparse.csr_array((np.ones(places[0].size), places), shape=(size, size))[1:, 1:]

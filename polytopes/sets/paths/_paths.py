"""Paths through a network."""

import numbers
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from polytopes.core._compilable import Compilable
from polytopes.core._description import Description
from polytopes.sets._graphs import Edges, number_edges
from polytopes.sets.paths._kernel import PathsKernel
from polytopes.sets.paths._orientation import Arcs, Trip, candidates, is_series_parallel, orient
from polytopes.support import Mask, Vector
from polytopes.support.names import Graph


class Paths(Compilable):
    """The paths from one node to another, with one coordinate per edge.

        outflow - inflow = 1 at the source, -1 at the target, and 0 elsewhere

    An acyclic graph keeps every path. With cycles the hull of the simple paths is NP-hard, so the
    nodes are ranked by their distance to the target, and only edges that lead down the ranking are
    used. A shortest path is always among those kept. An edge that no path uses is fixed at 0.

    Args:
        graph: Any networkx graph. A node with `through=False` can only be an end of a path.
        source: The node at which paths start.
        target: The node at which they end.
        weight: The edge attribute that measures distance; `inf` closes an edge. Without it the
            ranking is by hops, and there is a warning if that loses paths.

    Attributes:
        dropped: The edges that the ranking took out of use.

    Examples:
        >>> import networkx as nx
        >>> paths = Paths(nx.DiGraph([("a", "b"), ("a", "c"), ("b", "c")]), "a", "c")
        >>> paths.labels
        (('a', 'b'), ('a', 'c'), ('b', 'c'))
        >>> paths.nodes(paths.minimize([1, 5, 2]))
        ('a', 'b', 'c')
    """

    def __init__(
        self, graph: Graph, source: Hashable, target: Hashable, *, weight: Hashable | None = None
    ) -> None:
        edges = number_edges(graph)
        super().__init__(len(edges.labels), edges.labels)
        self.source, self.target = source, target
        trip = _trip(graph, edges, source, target)
        lengths = np.ones(self.dim) if weight is None else _lengths(graph, edges, weight)
        through = _through(graph)

        arcs = _arcs(edges, graph.is_directed())
        usable = candidates(arcs.where(np.isfinite(lengths[arcs.edges])), trip, through)
        if not usable.edges.size:
            closed = not (through.all() and np.isfinite(lengths).all())
            raise ValueError(
                f"there is no path from {source!r} to {target!r}"
                + (" that avoids infinite weights and nodes with through=False" if closed else "")
            )
        kept, order = orient(usable, trip, lengths)
        self.dropped = tuple(self.labels[edge] for edge in np.setdiff1d(usable.edges, kept.edges))
        if weight is None and (
            self.dropped or not (graph.is_directed() or is_series_parallel(usable, trip))
        ):
            warnings.warn(
                f"the graph has cycles, so only paths that never move away from {target!r} are "
                f"kept (edges lost: {len(self.dropped)}, see .dropped). Distance was counted in "
                "hops: pass weight= to measure it by an edge attribute",
                stacklevel=2,
            )

        self._nodes = tuple(edges.nodes[node] for node in order)
        position = np.zeros(trip.size, dtype=np.int64)
        position[order] = np.arange(order.size)
        forward = Arcs(kept.edges, position[kept.tails], position[kept.heads])
        self._arcs = forward.where(np.argsort(forward.tails, kind="stable"))
        self._first = np.searchsorted(self._arcs.tails, np.arange(order.size + 1))

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} from {self.source!r} to {self.target!r} "
            f"on {self._arcs.edges.size} of {self.dim} edges>"
        )

    def minimize(self, cost: ArrayLike) -> Vector:
        """Return a shortest path. Costs may be negative."""
        target, *arrays = self._new_kernel()
        views: list[Any] = [np.asarray(array).data for array in arrays]
        return self._run(PathsKernel(target, *views).minimize, self._vector(cost, "cost"))

    def description(self) -> Description:
        """Return the conservation of flow at each node that a path can visit."""
        edges, tails, heads = self._arcs
        signs = np.repeat([1.0, -1.0], edges.size)
        entries = (np.concatenate([tails, heads]), np.tile(edges, 2))
        supply = np.zeros(len(self._nodes))
        supply[[0, -1]] = 1, -1
        incidence = sparse.csr_array((signs, entries), shape=(supply.size, self.dim))
        return Description(A_eq=incidence, b_eq=supply, capped=True)

    def nodes(self, action: ArrayLike) -> tuple[Hashable, ...]:
        """Return the nodes that a path, given as a 0/1 vector, visits from source to target."""
        vector = self._vector(action, "action")
        if not np.isin(vector, (0, 1)).all():
            raise ValueError("action must be a 0/1 vector, not a mixture of paths")
        visited = self._arcs.heads[self._point(vector)[self._arcs.edges] == 1]
        return tuple(self._nodes[node] for node in (0, *visited))

    def _row_name(self, equality: bool, row: int) -> str:
        return f"outflow less inflow at node {self._nodes[row]!r}"

    def _find_bounds(self) -> tuple[Vector, Vector]:
        """An arc is on every path if no other leads from its tail or before to a later node."""
        edges, tails, heads = self._arcs
        size = len(self._nodes)
        crossing = np.cumsum(np.bincount(tails, minlength=size) - np.bincount(heads))
        lower, upper = np.zeros(self.dim), np.zeros(self.dim)
        lower[edges[crossing[tails] == 1]] = 1
        upper[edges] = 1
        return lower, upper

    def _new_kernel(self) -> PathsKernel:
        size = len(self._nodes)
        scratch = np.empty(size), np.empty(size, dtype=np.int64)
        return PathsKernel(size - 1, self._first, self._arcs.edges, self._arcs.heads, *scratch)

    def _definition(self) -> list[ArrayLike]:
        """Return the arcs by edge, with nodes numbered as they first occur there."""
        arcs = self._arcs.where(np.argsort(self._arcs.edges))
        ends = np.concatenate([arcs.tails, arcs.heads])
        _, first, node = np.unique(ends, return_index=True, return_inverse=True)
        return [arcs.edges, first[node]]


def _trip(graph: Graph, edges: Edges, source: Hashable, target: Hashable) -> Trip:
    for role, node in (("source", source), ("target", target)):
        if node not in graph:
            examples = ", ".join(map(repr, edges.nodes[:3]))
            raise ValueError(f"the {role} {node!r} is not a node of the graph, such as {examples}")
    if source == target:
        raise ValueError(f"source and target must differ, but both are {source!r}")
    position = {node: number for number, node in enumerate(edges.nodes)}
    return Trip(position[source], position[target], len(position))


def _arcs(edges: Edges, directed: bool) -> Arcs:
    numbered = np.arange(len(edges.labels))
    if directed:
        return Arcs(numbered, edges.tails, edges.heads)
    ends = np.stack([edges.tails, edges.heads], axis=1)
    return Arcs(np.repeat(numbered, 2), ends.ravel(), ends[:, ::-1].ravel())


def _lengths(graph: Graph, edges: Edges, weight: Hashable) -> Vector:
    if callable(weight) or not isinstance(weight, Hashable):
        raise TypeError(f"weight must be the name of an edge attribute, not {weight!r}")
    lengths = np.empty(len(edges.labels))
    for number, (_, _, attributes) in enumerate(graph.edges(data=True)):
        edge = edges.labels[number]
        if weight not in attributes:
            known = ", ".join(map(repr, attributes)) or "none"
            raise ValueError(f"edge {edge!r} has no attribute {weight!r}; it has {known}")
        length = attributes[weight]
        if isinstance(length, bool) or not isinstance(length, numbers.Real):
            raise TypeError(f"the {weight!r} of edge {edge!r} must be a number, not {length!r}")
        if not float(length) >= 0:
            raise ValueError(f"the {weight!r} of edge {edge!r} must be at least 0, not {length}")
        lengths[number] = length
    return lengths


def _through(graph: Graph) -> Mask:
    flags = {node: data.get("through", True) for node, data in graph.nodes(data=True)}
    for node, flag in flags.items():
        if flag not in (True, False):
            raise TypeError(f"the 'through' of node {node!r} must be True or False, not {flag!r}")
    return np.array(list(flags.values()), dtype=np.bool_)

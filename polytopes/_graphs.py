"""What the sets on graphs share: a numbered copy of the user's graph."""

from collections.abc import Hashable
from typing import Any, NamedTuple, TypeAlias

import networkx as nx
import numpy as np

from polytopes._arrays import Indices

Graph: TypeAlias = "nx.Graph[Any]"


class Edges(NamedTuple):
    """A graph's edges in its own order. `tails` and `heads` are positions in `nodes`."""

    nodes: tuple[Hashable, ...]
    labels: tuple[Hashable, ...]
    tails: Indices
    heads: Indices


def number_edges(graph: Graph) -> Edges:
    """Copy a graph's structure, so that later changes to the graph do not reach the set."""
    if not isinstance(graph, nx.Graph):
        raise TypeError(f"graph must be a networkx graph, not a {type(graph).__name__}")
    labels = tuple(graph.edges)
    if not labels:
        raise ValueError("the graph has no edges")
    position = {node: number for number, node in enumerate(graph)}
    tails = np.array([position[edge[0]] for edge in labels], dtype=np.int64)
    heads = np.array([position[edge[1]] for edge in labels], dtype=np.int64)
    return Edges(tuple(graph), labels, tails, heads)

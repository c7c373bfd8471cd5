"""Parallel edges, which keep the keys that their file gives them."""

from collections.abc import Hashable, Iterable
from typing import Any

import networkx as nx


def add_edges(
    graph: "nx.MultiGraph[Hashable]", edges: Iterable[tuple[Hashable, Hashable, Any, Any]]
) -> None:
    """Add edges `(tail, head, key, data)`, never merging two.

    An edge whose key is None, or was taken by the opposite direction, gets a free one.
    """
    displaced = []
    for tail, head, key, data in edges:
        if key is not None and graph.has_edge(tail, head, key):
            displaced.append((tail, head, None, data))
        else:
            graph.edges[tail, head, graph.add_edge(tail, head, key)].update(data)
    if displaced:
        add_edges(graph, displaced)

"""From a network file and typed names to a set of paths."""

from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

from polytopes import Paths, read_graph
from polytopes.support.names import Graph, find_name, find_node, fold, listing
from polytopes.support.text import TABLE_SUFFIXES

HOPS = "hops"
_USUAL_WEIGHTS = (
    *("free_flow_time", "travel_time", "minutes", "time"),
    *("weight", "cost", "length", "distance"),
)


def read_network(path: Path, weight: str | None, **options: Any) -> Graph:
    """Call `read_graph`. Of an edge list, the columns beside a named weight are passed over."""
    if path.suffix.lower() not in TABLE_SUFFIXES:
        options["decimal"] = None  # It may be meant for a table of losses.
    elif weight is not None:
        options["attributes"] = [] if weight == HOPS else [weight]
    return read_graph(path, **options)


def find_weight(graph: Graph, weight: str | None, default: str | None = None) -> str:
    """Return the link attribute typed as `weight`, else one named like a time, else `default`."""
    names = list({name: None for *_, data in graph.edges(data=True) for name in data})
    usual = (name for word in _USUAL_WEIGHTS for name in reversed(names) if fold(name) == word)
    weight = weight or next(usual, default if names else HOPS)
    if weight is None:
        raise ValueError(f"choose a --weight: {HOPS}, or one of the links' {listing(names)}")
    if weight == HOPS:
        nx.set_edge_attributes(graph, 1, HOPS)
        return HOPS
    return str(find_name(names, weight, "link attribute", "the network"))


def find_paths(graph: Graph, source: str, target: str, weight: str) -> Paths:
    """Return the paths between two typed nodes."""
    return Paths(graph, find_node(graph, source), find_node(graph, target), weight=weight)


def describe_links(paths: Paths, weight: str) -> str:
    """Say how many links are usable, and how many were given up to break cycles."""
    text = f"{np.count_nonzero(paths.bounds[1]):,} of {paths.dim:,} links are usable."
    if paths.dropped:
        text += (
            f" To break cycles, routes never move away from {paths.target} by {weight}, "
            f"which drops {len(paths.dropped):,}."
        )
    return text

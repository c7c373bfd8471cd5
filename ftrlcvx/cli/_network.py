"""From a network file and typed names to a set of paths."""

from pathlib import Path

import networkx as nx
import numpy as np

from polytopes import Paths, read_graph
from polytopes.support.names import Graph, find_name, find_node, fold
from polytopes.support.text import TABLE_SUFFIXES

HOPS = "hops"
_USUAL_WEIGHTS = (
    *("free_flow_time", "travel_time", "minutes", "time"),
    *("weight", "cost", "length", "distance"),
)


def read_network(
    path: Path,
    weight: str | None,
    undirected: bool,
    columns: tuple[str, str] | None,
    decimal: str | None,
) -> Graph:
    """Read a graph. Of an edge list, the columns beside a named weight are passed over."""
    attributes = None
    if path.suffix.lower() not in TABLE_SUFFIXES:
        decimal = None  # It may be meant for a table of losses.
    elif weight is not None:
        attributes = [] if weight == HOPS else [weight]
    return read_graph(
        path, columns=columns, undirected=undirected, attributes=attributes, decimal=decimal
    )


def link_attributes(graph: Graph) -> list[str]:
    """Return the names of the attributes that any link has."""
    return list({name: None for *_, data in graph.edges(data=True) for name in data})


def usual_weight(graph: Graph) -> str | None:
    """Return the attribute that by its name is a travel time, or else a length."""
    names = {fold(name): name for name in link_attributes(graph)}
    return next((names[name] for name in _USUAL_WEIGHTS if name in names), None)


def find_weight(graph: Graph, weight: str) -> str:
    """Return the attribute that was typed as `weight`. For hops, give every link a 1."""
    if weight == HOPS:
        nx.set_edge_attributes(graph, 1, HOPS)
        return HOPS
    return str(find_name(link_attributes(graph), weight, "link attribute", "the network"))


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

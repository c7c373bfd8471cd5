"""GraphML files, also as OSMnx saves them: with every value a string."""

from collections.abc import Hashable, Iterable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import networkx as nx

from polytopes.support.names import node_ids
from polytopes.support.text import MAX_BYTES, MAX_EDGES, NUMBER, WHOLE_NUMBER, check_size

_TRUTH = {"True": True, "False": False}


def read_graphml(path: Path) -> "nx.MultiGraph[Hashable]":
    """Read the one graph in a GraphML file."""
    check_size(path, path.stat().st_size, MAX_BYTES, "bytes")
    try:
        names, edges = _survey(path)
        check_size(path, edges, MAX_EDGES, "edges")
        to_node: Any = node_ids(names).get  # Any function will do for the type that it asks for.
        graph: Any = nx.read_graphml(path, node_type=to_node, force_multigraph=True)
    except (ElementTree.ParseError, nx.NetworkXError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{path} cannot be read as GraphML: {error}") from None
    if graph.number_of_edges() != edges:
        raise ValueError(
            f"{path} lists {edges:,} edges, of which only {graph.number_of_edges():,} can be read. "
            "It must hold one flat graph, in which parallel edges have different ids"
        )
    _complete((data for _, data in graph.nodes(data=True)), graph.graph.pop("node_default"))
    _complete((data for *_, data in graph.edges(data=True)), graph.graph.pop("edge_default"))
    return graph


def _survey(path: Path) -> tuple[set[str], int]:
    """Return the nodes' names and the number of edges, some of which networkx may pass over."""
    names: set[str] = set()
    edges = 0
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            tag = element.tag.rpartition("}")[2]
            edges += tag == "edge"
            for attribute in {"node": ["id"], "edge": ["source", "target"]}.get(tag, []):
                if attribute not in element.attrib:
                    raise ValueError(f"one <{tag}> has no {attribute}")
                names.add(element.attrib[attribute])
            element.clear()
    return names, edges


def _complete(records: Iterable[dict[str, Any]], defaults: dict[str, Any]) -> None:
    """Fill in the file's default values, and read strings that spell numbers or truth values."""
    for data in records:
        for name, value in (defaults | data).items():
            data[name] = _typed(value) if isinstance(value, str) else value


def _typed(value: str) -> bool | int | float | str:
    text = value.strip()
    if text.isdecimal() or WHOLE_NUMBER.fullmatch(text):
        return int(text) if WHOLE_NUMBER.fullmatch(text) else value
    return float(text) if NUMBER.fullmatch(text) else _TRUTH.get(text, value)

"""Graphs from CSV files with one edge in each row."""

import re
import warnings
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import Any

import networkx as nx

from polytopes._files._csv import Table, is_number, read_table
from polytopes._files._limits import MAX_EDGES, check_size
from polytopes._files._names import fold, listing, node_ids
from polytopes._files._text import WHOLE_NUMBER

_END_NAMES = {
    "source": "target",
    "from": "to",
    "u": "v",
    "src": "dst",
    "tail": "head",
    "origin": "destination",
    "start": "end",
    "init_node": "term_node",
}
# What a spreadsheet makes of a long id, whose last digits are then lost.
_ROUNDED_ID = re.compile(r"\d[.,]\d+E\+\d+")


def read_edge_list(
    path: Path,
    source: str | None,
    target: str | None,
    attributes: Sequence[str] | None,
    decimal: str | None,
) -> "nx.MultiDiGraph[Hashable]":
    """Read an edge list. The arguments are those of `read_graph`."""
    table = read_table(path)
    check_size(path, len(table.rows), MAX_EDGES, "edges")
    if source is not None and target is not None:
        ends = table.find(source), table.find(target)
    elif source is None and target is None:
        ends = _recognise_ends(table)
    else:
        raise ValueError("name both the source column and the target column, or neither")
    if ends[0] == ends[1]:
        raise ValueError(f"the source and the target are both column {source!r}")
    if attributes is None:
        attributes = [name for at, name in enumerate(table.names) if name and at not in ends]
    columns = _attributes(table, {name: table.find(name) for name in attributes}, decimal)
    nodes = _nodes(table, ends)
    graph: nx.MultiDiGraph[Hashable] = nx.MultiDiGraph()
    for row, (tail, head) in enumerate(table.cells[:, ends]):
        data = {name: values[row] for name, values in columns.items() if values[row] != ""}
        key = graph.add_edge(nodes[tail], nodes[head])
        graph.edges[nodes[tail], nodes[head], key].update(data)
    return graph


def _recognise_ends(table: Table) -> tuple[int, int]:
    """Return the two columns whose names leave no doubt that they hold the edges' ends."""
    names = [fold(name) for name in table.names]
    usual = [(name, _END_NAMES.get(name)) for name in names]
    prefixed = [
        (name, _END_NAMES[word] + name.removeprefix(word))
        for name in names
        for word in ("source", "from")
        if name.startswith(word)
    ]
    # Such as station1 and station2, unless they are the first edge of a file without a header.
    is_edge = any(map(is_number, names)) or set(table.names[:2]) & set(table.cells[:, :2].flat)
    numbered = [(names[0], names[0][:-1] + "2")] if names[0].endswith("1") and not is_edge else []
    for pairs in (usual, prefixed, numbered):
        found = [(names.index(tail), names.index(head)) for tail, head in pairs if head in names]
        if len(found) == 1 and names.count(names[found[0][1]]) == 1:
            return found[0]
        if found:
            break
    raise ValueError(
        f"{table.path}: cannot tell which columns hold the ends of an edge. Its header, row "
        f"{table.header_row}, has {listing(table.names)}. Name the source and target columns"
    )


def _nodes(table: Table, ends: tuple[int, int]) -> dict[str, Hashable]:
    """Map the names in the two end columns to nodes."""
    spellings: dict[str, dict[str, None]] = {}
    for column in ends:
        for row, name in enumerate(table.text(column)):
            if _ROUNDED_ID.fullmatch(name):
                raise table.error(row, column, f"{name!r} is an id that a spreadsheet has rounded")
            if name == table.names[column] and table.cells[row].tolist() == table.names:
                raise table.error(row, column, "the header is repeated here")
            spellings.setdefault(fold(name).rstrip("."), {})[name] = None
    if alike := next((names for names in spellings.values() if len(names) > 1), None):
        warnings.warn(f"{table.path}: {listing(alike)} are read as different nodes", stacklevel=4)
    return node_ids(name for names in spellings.values() for name in names)


def _attributes(table: Table, columns: dict[str, int], decimal: str | None) -> dict[str, list[Any]]:
    """Return the values of some columns, as numbers where a column holds numbers.

    A column with numbers in at least half of its rows must have one in every row.
    """
    values = {name: table.cells[:, column].tolist() for name, column in columns.items()}
    numeric = {}
    for name, cells in values.items():
        count = sum(map(is_number, cells))
        mostly = 2 * count >= len(cells)
        if mostly and "" in cells:
            problem = "the value is missing. Fill it in, or ask only for the columns you need"
            raise table.error(cells.index(""), columns[name], problem)
        if mostly or count + cells.count("") == len(cells):
            numeric[name] = columns[name]
    numbers = table.numbers(list(numeric.values()), decimal)
    for name, column in zip(numeric, numbers.T.tolist(), strict=True):
        values[name] = [
            cell and (int(cell) if WHOLE_NUMBER.fullmatch(cell) else number)
            for cell, number in zip(values[name], column, strict=True)
        ]
    return values

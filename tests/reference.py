"""Seventy FTRL steps on fourteen action sets, solved in 500-bit arithmetic."""

import json
from pathlib import Path

import networkx as nx
import numpy as np

import polytopes

STEPS = json.loads((Path(__file__).parent / "data" / "ftrl_steps.json").read_text())


def build(entry):
    """Return an entry's polytope, and `order`: `cost[order]` lines up with its coordinates."""
    spec = entry["set"]
    kind = spec["kind"]
    if "edges" not in spec:
        polytope = {
            "mset": lambda: polytopes.MSet(spec["d"], spec["m"]),
            "at_most": lambda: polytopes.AtMost(spec["d"], spec["m"]),
            "hypercube": lambda: polytopes.Hypercube(spec["d"]),
            "constraints": lambda: polytopes.from_constraints(A_ub=spec["A_ub"], b_ub=spec["b_ub"]),
            "vertices": lambda: polytopes.from_vertices(spec["vertices"]),
        }[kind]()
        return polytope, np.arange(polytope.dim)

    graph = nx.DiGraph() if kind == "paths" else nx.Graph()
    graph.add_edges_from((u, v, {"index": i}) for i, (u, v) in enumerate(spec["edges"]))
    polytope = {
        "paths": lambda: polytopes.Paths(graph, spec["source"], spec["target"]),
        "matchings": lambda: polytopes.Matchings(graph, perfect=spec["perfect"]),
        "spanning_trees": lambda: polytopes.SpanningTrees(graph),
    }[kind]()
    return polytope, np.array([graph.edges[edge]["index"] for edge in polytope.labels])

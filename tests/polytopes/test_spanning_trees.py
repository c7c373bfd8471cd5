import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polytopes import SpanningTrees, read_graph
from tests.polytopes import zoo

EDGES = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=7)


@given(EDGES, st.sampled_from([nx.Graph, nx.MultiGraph, nx.DiGraph]))
def test_the_actions_are_the_spanning_trees_of_any_graph(edges, kind):
    graph = kind(edges)
    expected = zoo.subgraphs(graph, nx.is_tree)
    if len(expected):
        trees = SpanningTrees(graph)
        assert zoo.actions_of(trees) == zoo.as_set(expected)
        assert np.array_equal(trees.bounds, [expected.min(axis=0), expected.max(axis=0)])
    else:
        with pytest.raises(ValueError, match="not connected"):
            SpanningTrees(graph)


def test_a_disconnected_graph_is_refused_naming_two_nodes_apart():
    with pytest.raises(ValueError, match="2 parts, and nothing joins 'a' to 'c'"):
        SpanningTrees(nx.Graph(["ab", "cd"]))
    with pytest.raises(ValueError, match="no edges"):
        SpanningTrees(nx.empty_graph(2))


def test_abilene_has_251_spanning_trees(shared_data):
    trees = SpanningTrees(read_graph(shared_data / "graphs" / "Abilene.graphml"))
    costs = (np.isin(np.arange(14), out) for out in itertools.combinations(range(14), 4))
    assert len(zoo.as_set([trees.minimize(cost) for cost in costs])) == 251


def test_the_lightest_tree_of_the_london_underground_takes_660_minutes(shared_data):
    table = pd.read_csv(shared_data / "graphs" / "london.connections.csv")
    graph = nx.from_pandas_edgelist(table, "station1", "station2", "time", nx.MultiGraph)
    times = np.array([time for *_, time in graph.edges(data="time")])
    assert times @ SpanningTrees(graph).minimize(times) == 660

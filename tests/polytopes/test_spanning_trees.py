import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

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


@given(st.integers(0, 9999))
def test_a_direct_draw_is_a_tree_within_the_support_of_the_point(seed):
    rng = np.random.default_rng(seed)
    trees = SpanningTrees(nx.connected_watts_strogatz_graph(12, 4, 0.5, seed=seed))
    x = zoo.mixture(np.array([trees.minimize(cost) for cost in rng.normal(size=(9, 24))]), rng, 20)
    action = trees.sample(x, rng)
    assert nx.is_tree(nx.Graph(itertools.compress(trees.labels, action)))
    assert action.sum() == 11
    assert x[action == 1].all()
    assert trees._last_projection is None


def test_direct_draws_have_the_mean_x_also_where_sets_are_tight():
    rng, trees = np.random.default_rng(0), SpanningTrees(nx.grid_2d_graph(4, 4))
    costs = rng.integers(0, 2, 24) + rng.random((12, 24))
    x = rng.dirichlet(np.ones(12)) @ [trees.minimize(cost) for cost in costs]
    counts = sum(trees.sample(x, rng) for _ in range(4000))
    least, most = stats.binom.interval(1 - 1e-5, 4000, np.minimum(x, 1))
    assert ((least <= counts) & (counts <= most)).all()

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polytopes import Matchings, OutsideError, read_graph
from tests.polytopes import zoo

EDGES = st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=8)


@given(EDGES, st.sampled_from([nx.Graph, nx.MultiGraph, nx.DiGraph]), st.booleans())
def test_the_actions_are_the_matchings_of_any_graph(edges, kind, perfect):
    graph = kind(edges)
    expected = zoo.matchings(graph, perfect)
    if len(expected):
        matchings = Matchings(graph, perfect=perfect)
        assert zoo.actions_of(matchings) == zoo.as_set(expected)
        assert np.array_equal(matchings.bounds, [expected.min(axis=0), expected.max(axis=0)])
    else:
        with pytest.raises(ValueError, match="no perfect matching"):
            Matchings(graph, perfect=perfect)


@pytest.mark.parametrize("graph", [nx.star_graph(3), nx.cycle_graph(3), nx.Graph({0: [1], 2: []})])
def test_a_graph_without_a_perfect_matching_is_refused(graph):
    with pytest.raises(ValueError, match=f"the largest covers 2 of its {len(graph)} nodes"):
        Matchings(graph, perfect=True)


def test_half_of_each_edge_of_a_triangle_is_no_mixture_of_matchings():
    triangle = Matchings(nx.cycle_graph(3))
    assert triangle.description() is None
    assert not triangle.contains([0.5, 0.5, 0.5])


def test_an_overloaded_node_is_named():
    with pytest.raises(OutsideError, match="at node 'hub' must be at most 1"):
        Matchings(nx.Graph([("hub", "a"), ("hub", "b")])).decompose([0.6, 0.6])


def test_the_general_oracle_sees_a_difference_that_float_sums_would_lose():
    prism = Matchings(nx.circular_ladder_graph(3), perfect=True)
    for action in zoo.matchings(nx.circular_ladder_graph(3), perfect=True):
        cost = np.where(action, -1e-300, 0)
        cost[action.argmin()] = 1e300
        assert np.array_equal(prism.minimize(cost), action)


def test_graphs_past_the_size_limits_are_refused():
    with pytest.raises(ValueError, match="not bipartite and has 5,001 nodes"):
        Matchings(nx.cycle_graph(5001))
    with pytest.raises(ValueError, match="6,000 and 6,000 nodes"):
        Matchings(nx.path_graph(12_000))
    with pytest.raises(TypeError, match="True or False"):
        Matchings(nx.path_graph(2), perfect="no")


@pytest.mark.parametrize(("name", "largest"), [("Abilene", 5), ("Geant2012", 17)])
def test_real_networks_have_their_known_largest_matching(shared_data, name, largest):
    matchings = Matchings(read_graph(shared_data / "graphs" / f"{name}.graphml"))
    assert matchings.minimize(-np.ones(matchings.dim)).sum() == largest


@pytest.mark.parametrize("small", [1e-5, 1e-16, 1e-60])
def test_the_blossom_oracle_sees_a_small_cost_beside_large_ones(small):
    graph = nx.disjoint_union(nx.cycle_graph(3), nx.cycle_graph(3))
    cost = [-1, -1, -1.5, -small, -small * (1 + 1e-15), -small]
    assert Matchings(graph).minimize(cost).tolist() == [0, 0, 1, 0, 1, 0]

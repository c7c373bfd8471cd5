import warnings

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polytopes import OutsideError, Paths, read_graph
from tests.polytopes import zoo

KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]
WHEATSTONE = [("s", "a"), ("s", "b"), ("a", "b"), ("a", "t"), ("b", "t")]


def random_network(kind, seed, acyclic=False):
    """Six nodes with loops, parallel edges and lengths of 0, and a way from 0 to 5."""
    rng = np.random.default_rng(seed)
    way = [0, *rng.permutation([1, 2, 3, 4])[:2].tolist(), 5]
    pairs = [*nx.utils.pairwise(sorted(way) if acyclic else way), *rng.integers(6, size=(6, 2))]
    graph = kind()
    for pair in pairs:
        u, v = map(int, sorted(pair) if acyclic else pair)
        graph.add_edge(u, v, length=int(rng.integers(3)))
    return graph


@given(st.sampled_from(KINDS), st.integers(0, 9999))
def test_the_actions_are_simple_paths_and_include_a_shortest_one(kind, seed):
    graph = random_network(kind, seed)
    paths = Paths(graph, 0, 5, weight="length")
    actions, every = np.array(list(zoo.actions_of(paths))), zoo.simple_paths(graph, 0, 5)
    lengths = [length for *_, length in graph.edges(data="length")]
    assert paths.labels == tuple(graph.edges)
    assert zoo.as_set(actions) <= zoo.as_set(every)
    assert (actions @ lengths).min() == nx.shortest_path_length(graph, 0, 5, "length")
    assert np.array_equal(paths.bounds, [actions.min(axis=0), actions.max(axis=0)])
    lost = {paths.labels[i] for i in np.flatnonzero(every.any(axis=0) & ~actions.any(axis=0))}
    unused = {paths.labels[i] for i in np.flatnonzero(~actions.any(axis=0))}
    assert lost <= set(paths.dropped) <= (unused if graph.is_directed() else lost)
    x = zoo.mixture(actions, np.random.default_rng(seed), orders=12)
    np.testing.assert_allclose(paths.decompose(x).mean, x, rtol=1e-7)


@given(st.sampled_from([nx.DiGraph, nx.MultiDiGraph]), st.integers(0, 9999))
def test_an_acyclic_graph_keeps_every_path(kind, seed):
    graph = random_network(kind, seed, acyclic=True)
    paths = Paths(graph, 0, 5, weight="length")
    assert zoo.actions_of(paths) == zoo.as_set(zoo.simple_paths(graph, 0, 5))
    assert paths.dropped == ()


@given(st.sampled_from([nx.Graph, nx.MultiGraph]), st.integers(0, 9999))
def test_an_undirected_graph_warns_exactly_when_paths_are_lost(kind, seed):
    graph = random_network(kind, seed)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        paths = Paths(graph, 0, 5)
    assert bool(caught) == (zoo.actions_of(paths) != zoo.as_set(zoo.simple_paths(graph, 0, 5)))


@pytest.mark.filterwarnings("error")
def test_only_a_ranking_by_hops_that_loses_something_warns():
    graph = nx.DiGraph([*WHEATSTONE, ("b", "a")])
    with pytest.warns(UserWarning, match="pass weight="):
        assert len(Paths(graph, "s", "t").dropped) == 1
    nx.set_edge_attributes(graph, 1, "minutes")
    Paths(graph, "s", "t", weight="minutes")
    harmless = [("t", "s"), ("a", "s"), ("a", "a"), ("a", "yard"), ("yard", "a")]
    assert Paths(nx.DiGraph([*WHEATSTONE, *harmless]), "s", "t").dropped == ()


def test_a_node_as_far_from_the_target_as_the_source_stays_usable():
    graph = nx.cycle_graph(3)
    assert len(zoo.actions_of(Paths(graph, 0, 1))) == 2


def test_end_points_and_closed_edges_are_not_crossed():
    graph = nx.DiGraph(WHEATSTONE)
    nx.set_edge_attributes(graph, 1.0, "minutes")
    nx.set_node_attributes(graph, dict.fromkeys("sbt", False), "through")
    paths = Paths(graph, "s", "t", weight="minutes")
    assert [paths.nodes(action) for action in zoo.actions_of(paths)] == [("s", "a", "t")]
    graph.edges["a", "t"]["minutes"] = np.inf
    with pytest.raises(ValueError, match="no path from 's' to 't' that avoids"):
        Paths(graph, "s", "t", weight="minutes")


@pytest.mark.parametrize(
    ("attributes", "error", "cause"),
    [
        ({"MINUTES": 1}, ValueError, "has no attribute 'minutes'; it has 'MINUTES'"),
        ({"minutes": -1}, ValueError, "at least 0, not -1"),
        ({"minutes": np.nan}, ValueError, "not nan"),
        ({"minutes": "3"}, TypeError, "number, not '3'"),
        ({"minutes": None}, TypeError, "number, not None"),
    ],
)
def test_a_bad_weight_is_refused_naming_its_edge(attributes, error, cause):
    graph = nx.DiGraph([("s", "a", {"minutes": 1}), ("a", "t", attributes)])
    with pytest.raises(error, match=rf"\('a', 't'\).*{cause}"):
        Paths(graph, "s", "t", weight="minutes")


def test_impossible_trips_are_refused():
    graph = nx.DiGraph(WHEATSTONE)
    for source, target, cause in [
        ("t", "s", "no path from 't' to 's'"),
        ("s", "s", "must differ"),
        ("s", "z", "target 'z' is not a node"),
    ]:
        with pytest.raises(ValueError, match=cause):
            Paths(graph, source, target)
    with pytest.raises(TypeError, match="networkx graph"):
        Paths(WHEATSTONE, "s", "t")
    graph.nodes["a"]["through"] = "False"
    with pytest.raises(TypeError, match="node 'a' must be True or False"):
        Paths(graph, "s", "t")


def test_a_point_that_is_no_flow_is_refused_naming_the_node():
    paths = Paths(nx.DiGraph([*WHEATSTONE, ("t", "z")]), "s", "t")
    with pytest.raises(OutsideError, match=r"at node 'a' must be 0, but is -0\.3"):
        paths.decompose([0.6, 0.4, 0.15, 0.15, 0.7, 0])
    with pytest.raises(OutsideError, match=r"\('t', 'z'\) is 0 in every action"):
        paths.decompose([1, 0, 0, 1, 0, 0.5])
    with pytest.raises(ValueError, match="0/1 vector"):
        paths.nodes([0.5, 0.5, 0, 0.5, 0.5, 0])


def test_a_walk_that_noise_leads_into_a_dead_end_starts_again():
    class Tickets:
        values = iter([0.0, 0.5, 0.5])

        def random(self):
            return next(self.values)

    paths = Paths(nx.DiGraph(WHEATSTONE), "s", "t")
    assert paths.nodes(paths.sample([1e-9, 1, 0, 0, 1], Tickets())) == ("s", "b", "t")


def test_later_changes_to_the_graph_do_not_reach_the_set():
    graph = nx.DiGraph(WHEATSTONE)
    paths = Paths(graph, "s", "t")
    graph.clear()
    assert len(zoo.actions_of(paths)) == 3


@pytest.mark.parametrize(
    ("name", "target", "best"),
    [
        ("Braess", 2, 10.00000002),
        ("SiouxFalls", 20, 22),
        ("Anaheim", 38, 12.943780),
        ("ChicagoSketch", 387, 54.72),
        ("ChicagoRegional", 1790, 31.906),
    ],
)
def test_real_road_networks_keep_their_best_route(shared_data, name, target, best):
    graph = read_graph(shared_data / "roads" / f"{name}_net.tntp")
    paths = Paths(graph, 1, target, weight="free_flow_time")
    times = np.array([time for *_, time in graph.edges(data="free_flow_time")])
    assert times @ paths.minimize(times) == pytest.approx(best, abs=1e-6)

import math

import networkx as nx
import pytest

from polytopes.files._graphs import read_graph

A_TO_B = '<edge source="a" target="b"/>'


def document(body, default="", edges="directed"):
    return f"""<?xml version="1.0" encoding="utf-8"?>
    <graphml xmlns="http://graphml.graphdrawing.org/xmlns">
    <key id="w" for="edge" attr.name="km" attr.type="double">{default}</key>
    <graph edgedefault="{edges}">{body}</graph></graphml>"""


def test_strings_that_spell_numbers_or_truth_values_are_read_as_such(tmp_path):
    saved = nx.MultiDiGraph()
    saved.add_node("11036463561", x="-122.25", through="False", postcode="01234")
    saved.add_edge("11036463561", "5", length="230.124", lanes="['2', '3']", name="Rue café")
    saved.add_edge("11036463561", "5", length="inf", lanes="2")
    nx.write_graphml(saved, tmp_path / "a.graphml")
    graph = read_graph(tmp_path / "a.graphml")
    assert graph.nodes[11036463561] == {"x": -122.25, "through": False, "postcode": "01234"}
    assert list(graph.edges(keys=True, data=True)) == [
        (11036463561, 5, 0, {"length": 230.124, "lanes": "['2', '3']", "name": "Rue café"}),
        (11036463561, 5, 1, {"length": math.inf, "lanes": 2}),
    ]


def test_an_edge_without_a_value_takes_the_default(file):
    body = '<edge source="a" target="b"/><edge source="b" target="7"><data key="w">2</data></edge>'
    graph = read_graph(file("a.graphml", document(body, "<default>1.5</default>", "undirected")))
    assert type(graph) is nx.Graph
    assert list(graph.edges(data="km")) == [("a", "b", 1.5), ("b", "7", 2)]


def test_opposite_edges_stay_apart_when_read_as_undirected(file):
    body = '<edge source="a" target="b" id="0"/><edge source="b" target="a" id="0"/>'
    graph = read_graph(file("a.graphml", document(body)), undirected=True)
    assert list(graph.edges) == [("a", "b", 0), ("a", "b", 1)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (document('<edge source="a" target="b" id="0"/>' * 2), "2 edges, of which only 1"),
        (document('<node id="a"><graph><edge source="b" target="c"/></graph></node>'), "flat"),
        (document('<edge source="a"/>'), "one <edge> has no target"),
        (document('<edge source="a" target="b"><data key="w">1,5</data></edge>'), "'1,5'"),
        (document(A_TO_B + '<edge source="b" target="c" directed="false"/>'), "directed=false"),
        (document(A_TO_B + '<edge source="b" target="c" directed="0"/>'), "from 'b' to 'c'"),
        (document(A_TO_B + '<edge source="b" target="c" directed="no"/>'), "'no' does not say"),
        (document(A_TO_B, edges="mixed"), "'mixed' does not say"),
        (document('<node id="a"><graph><node id="b"/></graph></node>'), "2 nodes, of which only 1"),
        (document('<edge source="1" target="1.0"/>'), "2 nodes, of which only 1"),
        (document("")[:-20], "cannot be read as GraphML"),
        ("<html/>", "cannot be read as GraphML"),
    ],
)
def test_a_doubtful_file_is_refused_with_its_cause(file, text, message):
    with pytest.raises(ValueError, match=message):
        read_graph(file("a.graphml", text))


def test_parallel_edges_keep_their_keys_when_made_undirected(tmp_path):
    roads = nx.MultiDiGraph([(1, 2, 1, {"length": 5}), (1, 2, 0, {"length": 7})])
    nx.write_graphml(roads, tmp_path / "a.graphml")
    graph = read_graph(tmp_path / "a.graphml", undirected=True)
    assert nx.get_edge_attributes(graph, "length") == {(1, 2, 0): 7, (1, 2, 1): 5}

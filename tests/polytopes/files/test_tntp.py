import math

import networkx as nx
import pytest

from polytopes.files._graphs import read_graph

HEADER = (
    "~\tinit_node\tterm_node\tcapacity\tlength\tfree_flow_time\tb\tpower\tspeed\ttoll\tlink_type\t;"
)
FIRST = "\t1\t2\t900\t3\t4.5\t0.15\t4\t50\t0\t1\t;"
SECOND = "\t2\t3\t800\t6\t7.5\t0.15\t4\t60\t2\t1\t;"
LINK = {"capacity": 800, "length": 6, "free_flow_time": 7.5, "b": 0.15, "power": 4, "speed": 60}
LINK |= {"toll": 2, "link_type": 1}


def network(*rows, header=HEADER, metadata=""):
    return "\n".join(
        [f"<NUMBER OF LINKS> {len(rows)}\t", metadata, "<END OF METADATA>", header, *rows]
    )


@pytest.mark.parametrize(
    "text",
    [
        network(FIRST, SECOND),
        network(FIRST, SECOND).replace("\n", "\r\n"),
        network(FIRST, SECOND).replace("\t;", ""),
        network(FIRST, SECOND).replace("\t;", ";"),
        network(FIRST, SECOND).replace("\t", "  "),
        network(FIRST, SECOND).replace("\t", " \t "),
        network(FIRST, SECOND).replace("\t", "\t\t"),
        network(FIRST, SECOND.replace("\t6\t", " 6  ")),
        network(FIRST, SECOND + " ~ the bridge; closed on Sundays") + "\n\n~ end\n",
        network(FIRST, SECOND, header=""),
        network(FIRST, SECOND, header="~ from the survey of May"),
        network(
            FIRST,
            SECOND,
            header="~ Init node Term node Capacity (veh/h) Length Free Flow Time B Power "
            "Speed limit Toll Type ;",
        ),
        "\ufeff" + network(FIRST, SECOND),
        f"{FIRST}\n{SECOND}",
    ],
)
def test_links_read_the_same_however_they_are_spaced(file, text):
    graph = read_graph(file("a_net.tntp", text))
    assert type(graph) is nx.DiGraph
    assert list(graph.edges) == [(1, 2), (2, 3)]
    assert graph.edges[2, 3] == LINK


@pytest.mark.parametrize(
    ("value", "name"), [("\t800\t", "capacity"), ("\t6\t", "length"), ("\t1\t", "link_type")]
)
@pytest.mark.parametrize("others", [0, 2])
def test_an_empty_field_shifts_no_column(file, value, name, others):
    graph = read_graph(file("a.tntp", network(SECOND.replace(value, "\t\t"), *[FIRST] * others)))
    (data,) = [data for tail, _, data in graph.edges(data=True) if tail == 2]
    assert data == {key: number for key, number in LINK.items() if key != name}


def test_an_empty_field_shifts_no_column_beside_an_unnamed_one(file):
    rows = [row.replace(";", "9\t;") for row in (FIRST, FIRST, SECOND.replace("\t6\t", "\t\t"))]
    assert read_graph(file("a.tntp", network(*rows))).edges[2, 3, 0]["free_flow_time"] == 7.5


@pytest.mark.parametrize(
    ("header", "data"),
    [
        ("~ init_node term_node free_flow_time lanes", {"free_flow_time": 8, "lanes": 2}),
        ("~ Tail Head Free Flow Time Length", {"free_flow_time": 8, "length": 2}),
        ("~ From To Length Jam density", {"length": 8}),
    ],
)
def test_the_header_overrides_the_usual_order(file, header, data):
    assert read_graph(file("a.tntp", network("1 2 8 2 ;", header=header))).edges[1, 2] == data


def test_parallel_links_huge_ids_and_infinite_times_are_kept(file):
    rows = ["7 90000000000 1 1 inf", "7 90000000000 1 1 3"]
    graph = read_graph(file("a.tntp", network(*rows)))
    assert list(graph.edges(data="free_flow_time")) == [(7, 9e10, math.inf), (7, 9e10, 3)]


@pytest.mark.parametrize(("metadata", "ends"), [("<FIRST THRU NODE> 3", [1, 2]), ("", [])])
def test_nodes_below_the_first_through_node_are_end_points_only(file, metadata, ends):
    graph = read_graph(file("a.tntp", network(FIRST, SECOND, metadata=metadata)))
    assert nx.get_node_attributes(graph, "through") == dict.fromkeys(ends, False)


def test_the_node_file_beside_a_network_gives_positions(file):
    file("a_node.tntp", "Node\tX\tY\t;\n1\t-96.5\t43\t;\n2 5 6;\n99 0 0\n")
    graph = read_graph(file("a_net.tntp", network(FIRST, SECOND)))
    assert dict(graph.nodes(data=True)) == {1: {"x": -96.5, "y": 43}, 2: {"x": 5, "y": 6}, 3: {}}
    file("a_node.tntp", "1 5 ;\n")
    with pytest.raises(ValueError, match=r"a_node\.tntp, line 1"):
        read_graph(file("a_net.tntp", network(FIRST)))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (network(FIRST, SECOND).removesuffix(SECOND), "has 1 links, but <NUMBER OF LINKS> is 2"),
        (network(FIRST, SECOND)[:-18], "line 6 has 5 fields, where a link has 10"),
        (network(FIRST, SECOND.replace("\t6\t", " ")), "line 6 has 9 fields"),
        (network(FIRST, SECOND.replace("\t2\t3", "\t\t3")), "line 6 has 9 fields"),
        (network(FIRST, SECOND.replace("800", "8 00")), "line 6 has 11 fields"),
        (network(FIRST.replace("4.5", "4,5")), "line 5, column 'free_flow_time': '4,5' is not"),
        (network(FIRST.replace("4.5", "nan")), "'nan' is not a number"),
        (network(FIRST.replace("\t2\t", "\t2.5\t")), "'2.5' is not a node number"),
        (network(FIRST + SECOND), "follows the closing ';'"),
        (network(FIRST, metadata="<FIRST THRU NODE> few"), "must be a whole number"),
        (network(), "holds no links"),
        ("<TOTAL OD FLOW> 6\nOrigin 1\n 1 : 0.0; 2 : 6.0;\n", "ends in _net.tntp"),
        ("Node X Y ;\n1 5 6 ;\n", "'Node' is not a node number"),
    ],
)
def test_a_doubtful_network_is_refused_with_its_cause(file, text, message):
    with pytest.raises(ValueError, match=message):
        read_graph(file("a.tntp", text))

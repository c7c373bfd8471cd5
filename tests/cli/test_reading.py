"""The options that say how to read a file, and users' names in the commands' figures."""

from xml.etree import ElementTree

import networkx as nx
import numpy as np
import pytest

from ftrlcvx._output._figures import new_figure
from ftrlcvx.cli._map import Map
from polytopes import Paths

QUICK = "--learner combucb --no-progress"


def test_a_first_row_of_numbers_needs_a_word_from_the_user(command, refusal):
    files = {"a.csv": "700412,700388\n61.5,58\n60,55.5\n"}
    assert "--header" in refusal("run a.csv --choose 1", files)
    assert "2 rounds" in command(f"run a.csv --choose 1 --header {QUICK}").stdout
    assert "3 rounds" in command(f"run a.csv --choose 1 --no-header {QUICK}").stdout


def test_the_table_and_the_network_each_have_their_separator(command):
    files = {"a.txt": "a-b|b-c|a-c\n1|2|5\n", "roads.txt": "from to\na b\nb c\na c\n"}
    line = "run a.txt --separator '|' --graph roads.txt --graph-separator ' ' --from a --to c"
    assert "in the set: a > b > c" in command(f"{line} {QUICK}", files).stdout


def test_a_named_file_gives_the_positions_and_an_unused_link_needs_no_time(command, tmp_path):
    files = {"a.tntp": "1\t2\t9\t1\t2\t;\n2\t3\t9\t1\t2\t;\n4\t2\t0\t0\t\t;\n"}
    files["xy.txt"] = "1 0 0\n2 1 1\n3 2 0\n"
    line = "route a.tntp --from 1 --to 3 --nodes xy.txt --rounds 1 --traffic iid --out a.svg"
    assert command(line, files).exit_code == 0
    assert "schematic" not in (tmp_path / "a.svg").read_text()


def test_control_characters_in_a_network_leave_its_svg_well_formed(command, tmp_path):
    files = {"a.csv": "from,to,t\x02me\na,m\x01ll,1\nm\x01ll,b,1\n"}
    line = "route a.csv --from a --to b --weight t\x02me --rounds 1 --traffic iid --out a.svg"
    assert command(line, files).exit_code == 0
    assert ElementTree.parse(tmp_path / "a.svg").getroot().tag.endswith("svg")


@pytest.mark.parametrize(("first", "named"), [(1, 12), (11036463561, 0)])
def test_long_ids_stay_off_the_map_and_the_legend_names_the_ends(first, named):
    graph = nx.path_graph(range(first, first + 12), nx.DiGraph)
    ax = new_figure().add_subplot()
    Map(graph, Paths(graph, first, first + 11)).draw(ax, np.ones(11), np.ones(11), "")
    assert len(ax.texts) == named
    legend = {text.get_text() for text in ax.get_legend().get_texts()}
    assert ({f"from {first}", f"to {first + 11}"} <= legend) == (not named)

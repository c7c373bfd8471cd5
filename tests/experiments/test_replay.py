import networkx as nx
import numpy as np
import pandas as pd
import pytest

from ftrlcvx.experiments import Replay, simulate
from polytopes import MSet, Paths
from tests.experiments.helpers import Greedy, Scripted, draw


def test_a_frame_is_matched_by_label_in_any_order_and_beside_a_date():
    frame = pd.DataFrame({"date": ["Mon", "Tue"], "b": [3, 4], "a": [1, 2]})
    losses, means = draw(Replay(frame), [1, 1], ["a", "b"])
    assert losses.tolist() == means.tolist() == [[1, 3], [2, 4]]


def test_the_comparator_is_the_best_path_and_not_the_best_columns():
    paths = Paths(nx.DiGraph([(0, 1), (1, 2), (0, 2)]), 0, 2)
    frame = pd.DataFrame({"1-2": [2, 2], "0-2": [3, 4], "0-1": [2, 2]})
    run = simulate(Greedy(paths, seed=0), Replay(frame), 2)
    assert run.best_loss == 7
    assert [paths.labels[i] for i in np.flatnonzero(run.best_action)] == [(0, 2)]


def test_a_horizon_past_the_table_is_refused_before_any_round():
    learner = Scripted(MSet(2, 1), [[1, 0]])
    with pytest.raises(ValueError, match="horizon is 4, but the environment has only 3 rounds"):
        simulate(learner, Replay(np.zeros((3, 2))), 4)
    assert not learner.feedback


def test_drawing_past_the_end_is_refused():
    with pytest.raises(ValueError, match="end after 3 rounds"):
        draw(Replay(np.zeros((3, 2))), [2, 2])


def test_a_missing_value_is_named():
    with pytest.raises(ValueError, match=r"losses\[1, 0\] is nan"):
        Replay([[0, 0], [None, 0]])


@pytest.mark.parametrize("losses", [[1, 2], np.zeros((0, 2)), "losses.csv", [[1], [1, 2]]])
def test_what_is_not_a_table_is_refused(losses):
    with pytest.raises((TypeError, ValueError), match="losses must"):
        Replay(losses)


def test_the_best_five_seattle_links_are_the_known_ones(shared_data):
    frame = pd.read_csv(shared_data / "losses" / "seattle_rtt_20nodes.csv")
    links = MSet(380, 5, labels=sorted(name for name in frame.columns if "-" in name))
    run = simulate(Greedy(links, seed=0), Replay(frame), 688)
    assert run.best_loss == pytest.approx(209.38, abs=0.005)


@pytest.mark.parametrize("columns", [None, list("0123")])
def test_a_frame_whose_columns_are_positions_must_have_the_width_of_the_set(columns):
    replay = Replay(pd.DataFrame([[5, 6, 7, 0]] * 3, columns=columns))
    with pytest.raises(ValueError, match="covers 4 coordinates, but the action set has 3"):
        simulate(Greedy(MSet(3, 1), seed=0), replay, 3)
    assert simulate(Greedy(MSet(4, 1), seed=0), replay, 3).best_loss == 0

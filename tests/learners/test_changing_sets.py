"""Closed coordinates, and checkpoints that go on with another set."""

import copy
import itertools

import networkx as nx
import numpy as np
import pytest

from ftrlcvx import FTRL, CombUCB, ExactSolver, Thompson
from polytopes import MSet, Routes, SpanningTrees, from_vertices
from polytopes.interface import is_action
from tests.learners.cases import LEARNERS, ROOT, SETS, build, losses_of, memory, play


def actions_of(polytope):
    cube = np.array(list(itertools.product([0.0, 1.0], repeat=polytope.dim)))
    return cube[[is_action(polytope, vertex) for vertex in cube]]


@pytest.mark.parametrize("kind", SETS)
def test_a_step_with_closed_coordinates_is_the_step_over_the_actions_that_are_left(kind):
    learner = FTRL(SETS[kind](), seed=0)
    play(learner, 3)
    left = (actions := actions_of(learner.polytope))[actions[:, 1] == 0]
    expected = ExactSolver(from_vertices(left)).solve(learner.cumulative_estimate / 2).x
    closed, before = [learner.polytope.labels[1]], learner.cumulative_estimate
    np.testing.assert_allclose(learner.marginals(closed), expected, rtol=2e-7)
    action = learner.select(closed=closed)
    np.testing.assert_allclose(action.marginals, expected, rtol=2e-7)
    assert (left == action.vector).all(axis=1).any()
    learner.update(action, np.full(learner.polytope.dim, 0.5))
    played = action.vector == 1
    gained = (learner.cumulative_estimate - before)[played]
    np.testing.assert_allclose(gained, -1 + 1.5 / expected[played], rtol=1e-6)


@pytest.mark.parametrize("name", LEARNERS)
def test_every_learner_avoids_what_is_closed_or_raises_and_changes_nothing(name):
    routes = Routes(nx.complete_graph(4), 0, 3)
    learner = build(name, routes, loss_range=(0, 2), seed=0)
    for closed in itertools.combinations(routes.labels, 2):
        action = learner.select(closed=closed)
        assert is_action(routes, action.vector)
        assert not set(closed) & set(action.labels)
        learner.update(action, losses_of(action.round, learner))
    twin = copy.deepcopy(learner)
    with pytest.raises(ValueError, match=r"no action is left without the closed \(0, 1\), \(0, 2"):
        learner.select(closed=[(0, 1), (0, 2), (0, 3)])
    assert play(learner, 2) == play(twin, 2)


@pytest.mark.parametrize(
    ("closed", "message"),
    [("a", "list of labels"), (["z"], "'z', which is not a label"), ([True] * 5, "not be a mask")],
)
def test_what_is_no_list_of_labels_is_refused(closed, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Thompson(SETS["mset"]()).select(closed=closed)


def test_a_bad_arm_gains_nothing_by_being_closed_most_of_the_time():
    learner = FTRL(MSet(2, 1), loss_range=(0, 1), seed=0)
    for round in range(240):
        learner.update(learner.select(closed=[1] if round % 3 else []), [0.5, 0.9])
    assert learner.marginals()[1] < 0.1


def trained(polytope, losses, path, kind=FTRL):
    learner = kind(polytope, loss_range=(0, 10), seed=0)
    for _ in range(60):
        learner.update(learner.select(), losses)
    learner.save(path)
    return learner


@pytest.mark.parametrize("kind", [FTRL, CombUCB, Thompson])
def test_what_was_learned_follows_the_labels(kind, tmp_path):
    losses = {"a": 9, "b": 5, "c": 8, "d": 9}
    old = trained(MSet(4, 1, labels=list("abcd")), losses, tmp_path / "old", kind)
    new = kind(MSet(5, 1, labels=list("cxbya")), loss_range=(0, 10))
    with pytest.raises(ValueError, match="by_label"):
        new.restore(tmp_path / "old")
    new.restore(tmp_path / "old", by_label=True)
    assert new.round == 60
    for name, values in memory(new).items():
        np.testing.assert_array_equal(values[[4, 2, 0]], memory(old)[name][:3])
        assert name == "estimate" or not values[[1, 3]].any()
    if kind is FTRL:
        np.testing.assert_allclose(new.marginals()[[1, 3]], 0.2, rtol=0.25)


def test_an_edge_is_known_again_when_it_is_turned_round_or_gets_a_parallel(tmp_path):
    losses = {(0, 1): 1, (0, 2): 5, (1, 2): 9}
    old = trained(SpanningTrees(nx.complete_graph(3)), losses, tmp_path / "old", CombUCB)
    graph = nx.MultiGraph([(2, 1), (2, 0), (1, 0), (1, 0)])
    new = CombUCB(SpanningTrees(graph), loss_range=(0, 10))
    new.restore(tmp_path / "old", by_label=True)
    assert memory(new)["totals"].tolist() == [*memory(old)["totals"][::-1], 0]


def test_a_new_road_is_tried_and_outstanding_trips_stay_if_they_can(tmp_path):
    graph = nx.DiGraph([(0, 1), (1, 3), (0, 2), (2, 3)])
    old = trained(Routes(graph, 0, 3), dict.fromkeys(graph.edges, 5), tmp_path / "old")
    kept, lost = old.select(closed=[(0, 2)]), old.select(closed=[(0, 1)])
    old.save(tmp_path / "old")
    graph.remove_edge(0, 2)
    graph.add_edges_from([(0, 3), (1, 2)])
    new = FTRL(Routes(graph, 0, 3), loss_range=(0, 10))
    with pytest.warns(UserWarning, match=rf"rounds \[{lost.round}\] are not in the new set"):
        new.restore(tmp_path / "old", by_label=True)
    chances = dict(zip(new.polytope.labels, new.marginals(), strict=True))
    assert 0.15 < chances[0, 3] < 0.63
    (action,) = new.outstanding
    assert (action.round, action.labels) == (kept.round, kept.labels)
    new.update(action, [5, 5])


def test_restoring_by_label_still_refuses_another_method_or_part(tmp_path):
    trained(MSet(3, 1), [1, 2, 3], tmp_path / "old")
    for learner, cause in [
        (FTRL(MSet(4, 1), loss_range=(0, 10), learning_rate=lambda t: 1), "learning_rate"),
        (FTRL(MSet(4, 1), loss_range=(0, 10), estimator=lambda seen: seen.losses), "estimator"),
        (FTRL(MSet(4, 1), loss_range=(0, 20)), "loss_range"),
        (CombUCB(MSet(4, 1), loss_range=(0, 10)), "method"),
        (FTRL(MSet(2, 1, labels=["a", "b"]), loss_range=(0, 10)), "shares no usable label"),
    ]:
        with pytest.raises(ValueError, match=cause):
            learner.restore(tmp_path / "old", by_label=True)
        assert learner.round == 0
    FTRL(MSet(4, 1), loss_range=(0, 20)).restore(
        tmp_path / "old", by_label=True, ignore=["loss_range", "estimator"]
    )


def test_a_checkpoint_without_labels_says_how_to_get_them():
    sample = ROOT / "tests" / "data" / "checkpoints-1" / "Hybrid-mset.npz"
    FTRL(SETS["mset"](), loss_range=(-2, 5)).restore(sample, by_label=True)
    with pytest.raises(ValueError, match="save it again"):
        FTRL(MSet(6, 2), loss_range=(-2, 5)).restore(sample, by_label=True)

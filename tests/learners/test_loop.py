"""The compiled loop against the same rounds played step by step."""

import subprocess
import sys

import numpy as np
import pytest

from ftrlcvx.learners import FTRL, CombUCB, Thompson, running_mean
from ftrlcvx.solvers import FastSolver
from polytopes import MSet
from tests.learners.cases import LEARNERS, ROOT, SETS, build, losses_of, play, settle


def play_block(learner, losses):
    """Play as `simulate` does. Return actions, marginals and the rounds that were handed over."""
    played, marginals, handed = np.zeros(losses.shape), np.full(losses.shape, np.nan), []
    row = 0
    while (row := row + learner._play(losses[row:], played[row:], marginals[row:])) < len(losses):
        action = learner.select()
        learner.update(action, losses[row])
        played[row] = action.vector
        marginals[row] = np.nan if action.marginals is None else action.marginals
        handed.append(action.round)
        row += 1
    return played, marginals, handed


def block(learner, rounds):
    return np.array([losses_of(learner.round + 1 + row, learner) for row in range(rounds)])


def assert_same_run(compiled, stepwise, rounds):
    played, marginals, handed = play_block(compiled, block(compiled, rounds))
    actions = play(stepwise, rounds)
    np.testing.assert_array_equal(played, [action.vector for action in actions])
    if actions[0].marginals is not None:
        np.testing.assert_array_equal(marginals, [action.marginals for action in actions])
    np.testing.assert_equal(compiled._memory, stepwise._memory)
    return handed


@pytest.mark.parametrize("kind", ["mset", "at_most", "hypercube", "paths"])
@pytest.mark.parametrize("name", LEARNERS)
def test_both_routes_give_the_same_run_bit_for_bit(name, kind):
    compiled, stepwise = (
        build(name, SETS[kind](), solver=FastSolver, loss_range=(-2, 5), seed=3) for _ in range(2)
    )
    assert compiled._compiles
    assert compiled.select() == stepwise.select()
    assert len(assert_same_run(compiled, stepwise, 300)) < 30
    settle(compiled)
    settle(stepwise)
    assert play(compiled, 5) == play(stepwise, 5)
    assert_same_run(compiled, stepwise, 20)


@pytest.mark.parametrize("rate", [lambda t: 2 / t**0.6, lambda t: np.where(t < 9, 1, 0.1)])
def test_a_users_schedule_runs_compiled_with_the_built_in_prediction(rate):
    parts = {"learning_rate": rate, "prediction": running_mean}
    compiled, stepwise = (FTRL(MSet(5, 2), solver=FastSolver, seed=0, **parts) for _ in range(2))
    assert assert_same_run(compiled, stepwise, 100) == []


def test_audited_rounds_are_handed_over():
    audited, plain = (FTRL(MSet(5, 2), solver=FastSolver, seed=0, audit=n) for n in (40, None))
    assert assert_same_run(audited, plain, 120) == [40, 80, 120]
    assert audited.worst_audit_error <= 1e-7


@pytest.mark.parametrize("bad", [1.5, np.nan])
def test_a_bad_loss_reaches_update_and_its_error(bad):
    learner = Thompson(MSet(5, 2), seed=0)
    losses = block(learner, 10)
    losses[6] = bad
    with pytest.raises(ValueError, match="in round 7"):
        play_block(learner, losses)


def test_a_bad_rate_reaches_select_and_its_error():
    learner = FTRL(MSet(5, 2), solver=FastSolver, learning_rate=lambda t: (7 - t) / 7)
    with pytest.raises(ValueError, match="learning rate of round 7"):
        play_block(learner, block(learner, 10))


def test_the_loss_of_an_edge_on_no_path_is_never_read():
    learner = CombUCB(SETS["paths"](), seed=0)
    losses = block(learner, 20)
    losses[:, learner.polytope.labels.index(("b", "x"))] = np.nan
    assert play_block(learner, losses)[2] == []
    assert np.isfinite(learner._memory["totals"]).all()


def test_blocks_of_the_wrong_shape_are_refused():
    with pytest.raises(ValueError, match="5 columns"):
        Thompson(MSet(5, 2))._play(np.zeros((3, 5)), np.zeros((2, 5)))


def test_nothing_that_the_loop_would_bypass_is_compiled():
    class Logging(Thompson):
        def update(self, action, losses):
            super().update(action, losses)

    class Greedy(CombUCB):
        def _choose(self, round):
            return super()._choose(1)

    class Careful(FastSolver):
        def _solve(self, cost, weights):
            return super()._solve(cost / 2, weights)

    patched = Thompson(MSet(5, 2))
    patched.update = lambda action, losses: None
    fast = {"polytope": MSet(5, 2), "solver": FastSolver}
    learners = [
        Logging(MSet(5, 2)),
        Greedy(MSet(5, 2)),
        patched,
        FTRL(MSet(5, 2), solver=Careful),
        FTRL(**fast, learning_rate=lambda t: dict.fromkeys(range(5), 1.0)),
        CombUCB(SETS["oracle"]()),
        FTRL(MSet(5, 2)),
        FTRL(**fast, estimator=lambda feedback: feedback.losses),
        FTRL(**fast, prediction=lambda history: history.latest),
        FTRL(**fast, learning_rate=lambda t: np.ones(5)),
    ]
    assert [learner._compiles for learner in learners] == [False] * len(learners)


def test_playing_step_by_step_does_not_import_numba():
    script = """
import sys
from tests.learners.cases import LEARNERS, SETS, play
for make in LEARNERS.values():
    for kind in ("mset", "paths"):
        play(make(SETS[kind]()), 2)
sys.exit("numba" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True, cwd=ROOT)

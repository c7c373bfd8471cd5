import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftrlcvx.experiments import Adaptive, Corrupted, Replay, Stochastic, Uniform, simulate
from polytopes import MSet
from tests.experiments.helpers import Scripted, draw

HONEST = Stochastic([-0.5, 0.1, 0.5], Uniform(0.5))


@given(st.floats(0, 100))
def test_the_corruption_adds_up_to_the_budget_and_stays_in_range(budget):
    true_losses, true_means = draw(HONEST, [300])
    losses, means = draw(Corrupted(HONEST, budget), [7, 293])
    assert np.abs(losses - true_losses).max(axis=1).sum() == pytest.approx(budget, abs=1e-12)
    assert np.abs(losses).max() <= 1
    np.testing.assert_array_equal(means, true_means)


def test_an_attack_may_wait_and_answer_by_label():
    def attack(round, losses):
        return {"b": 1, "a": 0} if round >= 3 else losses

    losses, _ = draw(Corrupted(Stochastic([0, 0], None), 2.25, attack), [1, 5], "ab")
    assert losses.tolist() == [[0, 0], [0, 0], [0, 1], [0, 1], [0, 0.25], [0, 0]]


def test_an_attack_that_works_in_place_still_pays():
    def attack(round, losses):
        losses += 1
        return losses

    assert draw(Corrupted(Replay(np.zeros((5, 1))), 2, attack), [5])[0].sum() == 2


def test_the_learner_sees_the_lies_but_regret_goes_by_the_truth():
    learner = Scripted(MSet(2, 1), [[0, 1]])
    run = simulate(learner, Corrupted(Stochastic([-1, 1]), budget=6), 4)
    assert [losses[1] for losses in learner.feedback] == [-1, -1, -1, 1]
    assert run.regret.tolist() == [2, 4, 6, 8]


def test_a_corrupted_adaptive_adversary_still_sees_the_actions():
    counting = Adaptive(lambda round, actions, rng: actions.sum(axis=0))
    learner = Scripted(MSet(2, 1), [[1, 0]])
    simulate(learner, Corrupted(counting, budget=2), 4)
    assert [losses[0] for losses in learner.feedback] == [0, -1, 2, 3]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((HONEST, -1), "budget must not be negative"),
        ((HONEST, np.inf), "budget must be finite"),
        (([0, 0], 1), "must be an Environment"),
        ((HONEST, 1, "flip"), "attack must be a function"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Corrupted(*arguments)


def test_a_bad_answer_of_the_attack_names_its_round():
    with pytest.raises(ValueError, match="the attack's answer in round 1 must be finite"):
        draw(Corrupted(HONEST, 1, lambda round, losses: [0, np.nan, 0]), [1])

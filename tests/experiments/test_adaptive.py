import numpy as np
import pytest

from ftrlcvx.experiments import Adaptive, TwoPoint, simulate
from polytopes import MSet
from tests.experiments.helpers import Scripted, draw

SCRIPT = np.eye(3)[np.random.default_rng(0).integers(3, size=40)]


@pytest.mark.parametrize("memory", [None, 0, 1, 5])
def test_the_adversary_sees_exactly_the_past_actions_it_may_remember(memory):
    seen = {}

    def adversary(round, actions, rng):
        seen[round] = actions
        return np.zeros(3)

    simulate(Scripted(MSet(3, 1), SCRIPT), Adaptive(adversary, memory=memory), 40)
    assert list(seen) == list(range(1, 41))
    for round, actions in seen.items():
        first = 0 if memory is None else max(0, round - 1 - memory)
        np.testing.assert_array_equal(actions, SCRIPT[first : round - 1])
        assert not actions.flags.writeable


def test_punishing_the_last_action_gives_a_stubborn_learner_linear_regret():
    punisher = Adaptive(lambda round, actions, rng: actions.sum(axis=0), memory=1)
    run = simulate(Scripted(MSet(2, 1), [[1, 0]]), punisher, 30)
    assert run.regret.tolist() == list(range(30))


def test_an_adversary_that_reuses_its_array_is_recorded_round_by_round():
    buffer = np.zeros(1)

    def adversary(round, actions, rng):
        buffer[0] = round
        return buffer

    assert draw(Adaptive(adversary, memory=0), [3], "a")[0].ravel().tolist() == [1, 2, 3]


def test_a_mean_that_the_noise_cannot_have_names_its_round():
    growing = Adaptive(lambda round, actions, rng: [round / 2], TwoPoint(), memory=0)
    with pytest.raises(ValueError, match="answer in round 3 must lie between"):
        draw(growing, [5], "a")


def test_bad_arguments_are_refused():
    with pytest.raises(TypeError, match="adversary must be a function"):
        Adaptive([0, 0])
    with pytest.raises(ValueError, match="memory must be a whole number"):
        Adaptive(print, memory=-1)
    with pytest.raises(ValueError, match="needs the action set's labels"):
        draw(Adaptive(print), [1])

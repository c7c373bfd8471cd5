from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from ftrlcvx import FTRL, FastSolver, Replay, Stochastic, Thompson, compare, simulate
from polytopes import MSet
from tests.learners.cases import memory

NOISY = Stochastic([0.2, -0.2, 0.0, 0.1])


def random_delay(round, rng):
    return rng.geometric(0.05) - 1


class Listener:
    """Notes how many rounds had begun when each round's losses came."""

    def __init__(self):
        self.polytope, self.round, self.heard = MSet(1, 1), 0, []

    def select(self):
        self.round += 1
        return [1]

    def update(self, action, losses):
        self.heard.append((losses[0], self.round))


def test_the_losses_of_a_round_arrive_so_many_rounds_later_or_at_the_horizon():
    learner, delays = Listener(), [2, 0, 0, 9, 1, 0]
    simulate(learner, Replay(np.arange(1, 7)[:, None]), 6, delay=lambda t, rng: delays[t - 1])
    assert learner.heard == [(2, 2), (1, 3), (3, 3), (5, 6), (6, 6), (4, 6)]


@pytest.mark.parametrize("delay", [1, 37, 10**30, random_delay])
@pytest.mark.parametrize("make", [partial(FTRL, solver=FastSolver), Thompson])
def test_the_compiled_loop_is_as_late_as_single_steps(make, delay):
    compiled, stepwise = (make(MSet(4, 2), seed=1) for _ in range(2))
    run = simulate(compiled, NOISY, 400, seed=2, delay=delay)
    expected = simulate(stepwise, NOISY, 400, seed=2, delay=delay, on_round=lambda *seen: None)
    assert (run.compiled, compiled.outstanding, stepwise.outstanding) == (1, (), ())
    np.testing.assert_array_equal(run.regret, expected.regret)
    np.testing.assert_equal(memory(compiled), memory(stepwise))


@pytest.mark.parametrize("delay", [-1, 0.5, "3", lambda t, rng: 5 - t])
def test_a_bad_delay_is_refused_and_leaves_no_action_outstanding(delay):
    learner = FTRL(MSet(4, 2))
    with pytest.raises((TypeError, ValueError), match="delay"):
        simulate(learner, NOISY, 10, delay=delay)
    assert learner.outstanding == ()


def test_a_comparison_is_delayed_like_a_run_and_its_folder_knows_the_delay(tmp_path):
    factory = partial(Thompson, MSet(4, 2))
    with ThreadPoolExecutor(1) as executor:
        run = partial(
            compare, {"a": factory}, NOISY, 200, runs=1, executor=executor, output=tmp_path
        )
        last = run(delay=random_delay).frame().iloc[-1]
        again = simulate(factory(seed=last.seed), NOISY, 200, seed=last.seed, delay=random_delay)
        assert last.regret == again.regret[-1] == run(delay=random_delay).summary()["mean"].item()
        for other in (0, 5):
            with pytest.raises(ValueError, match="delay"):
                run(delay=other)

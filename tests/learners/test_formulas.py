"""Each learner's first rounds against its published formulas, worked out by root finding."""

import itertools
from math import log, sqrt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.optimize import brentq

from ftrlcvx.learners import (
    FTRL,
    LBINFV,
    AdaptiveRate,
    CombUCB,
    Feedback,
    Thompson,
    TsallisINF,
    importance_weighted,
)
from ftrlcvx.solvers import FastSolver
from polytopes import AtMost, Hypercube, MSet
from tests.learners.cases import LEADERS, LEARNERS, losses_of, memory, play, town

EDGE = 1e-15
SLOPES_AND_RATES = {
    "Hybrid": (lambda x: -0.5 / sqrt(x) - 1 - log(1 - x), lambda t: 1 / sqrt(t)),
    "Exp2": (lambda x: 1 + log(x), lambda t: 1 / (4 * sqrt(t))),
    "LogBarrierFTRL": (lambda x: -1 / x, lambda t: 4 * sqrt(log(1 + t) / t)),
    "TsallisINF": (lambda x: -0.5 / sqrt(x), lambda t: 1 / (4 * sqrt(t))),
}
SIZES = {"mset": (MSet(5, 2), 2), "hypercube": (Hypercube(3), None)}
RANGES = [(-1, 1), (2, 7), (-3, 0.5)]


def leader(cost, slope, size, weights=None):
    """Minimise <cost, x> + sum weights psi(x) over the unit box, with sum x = size if given."""

    def coordinate(target):
        if slope(1 - EDGE) <= target:
            return 1.0
        if slope(1e-90) >= target:
            return 0.0
        return np.exp(brentq(lambda y: slope(np.exp(y)) - target, log(1e-90), -EDGE, xtol=1e-15))

    def point(shift):
        return np.array(
            [coordinate(t) for t in (shift - cost) / (1 if weights is None else weights)]
        )

    if size is None:
        return point(0.0)
    return point(brentq(lambda shift: point(shift).sum() - size, -1e4, 1e4, xtol=1e-13))


@pytest.mark.parametrize("loss_range", RANGES)
@pytest.mark.parametrize("kind", SIZES)
@pytest.mark.parametrize("name", SLOPES_AND_RATES)
def test_first_rounds_follow_the_formulas(name, kind, loss_range):
    (slope, rate), (polytope, size), (low, high) = SLOPES_AND_RATES[name], SIZES[kind], loss_range
    learner = LEADERS[name](polytope, loss_range=loss_range, seed=1)
    total = np.zeros(polytope.dim)
    for t, action in enumerate(play(learner, 8), start=1):
        x = leader(rate(t) * total * 2 / (high - low), slope, size)
        np.testing.assert_allclose(action.marginals, x, rtol=1e-7)
        total += low + (losses_of(t, learner) - low) * action.vector / x
    np.testing.assert_allclose(learner.cumulative_estimate, total, rtol=1e-7)


@pytest.mark.parametrize("loss_range", [(0, 1), *RANGES])
@pytest.mark.parametrize("kind", SIZES)
def test_lbinfv_follows_its_formulas(kind, loss_range):
    (polytope, size), (low, high), g = SIZES[kind], loss_range, log(60)
    learner = LBINFV(polytope, horizon=60, loss_range=loss_range, seed=1)
    total, seen, sums, variance = np.zeros((4, polytope.dim))
    for t, action in enumerate(play(learner, 10), start=1):
        q = (low / (high - low) + 1 / 2 + sums) / (1 + seen)
        b = np.sqrt(1.2**2 + variance / g)
        x = leader(total + q, lambda z: 1 - 1 / z - g * log(1 - z), size, b)
        np.testing.assert_allclose(action.marginals, x, rtol=1e-7)
        loss, played = losses_of(t, learner) / (high - low), action.vector
        total += q + played * (loss - q) / x
        variance += played * (loss - q) ** 2 * np.minimum(1, 2 * (1 - x) / (g * x**2))
        seen, sums = seen + played, sums + played * loss


def test_tsallis_inf_has_the_closed_form_of_its_paper():
    learner = TsallisINF(MSet(4, 1), loss_range=(0, 1), seed=0)
    total = np.zeros(4)
    for t, action in enumerate(play(learner, 10), start=1):
        # w = 4 / (eta (L - z))^2 with eta = 2 / sqrt t, for one z.
        z = total - 2 / (2 / sqrt(t) * np.sqrt(action.marginals))
        np.testing.assert_allclose(z, z[0], rtol=1e-7)
        total += action.vector * losses_of(t, learner) / action.marginals


@given(st.lists(st.floats(0, 1), min_size=8, max_size=8), st.sampled_from(RANGES))
def test_the_estimate_is_unbiased(shares, loss_range):
    low, high = loss_range
    losses = low + (high - low) * np.array(shares[:4])
    x = 10 ** (-8 * np.array(shares[4:])) / 2
    mean = np.zeros(4)
    for bits in itertools.product([False, True], repeat=4):
        played = np.array(bits)
        feedback = Feedback(
            round=1,
            played=played,
            losses=played * losses,
            marginals=x,
            baseline=np.full(4, low),
            loss_range=loss_range,
        )
        mean += np.where(played, x, 1 - x).prod() * importance_weighted(feedback)
    np.testing.assert_allclose(mean, losses, atol=1e-12)


@pytest.mark.parametrize("name", ["Hybrid", "LBINFV"])
def test_a_learners_own_draws_give_an_unbiased_estimate(name):
    # A constant rate and no feedback yet: all the actions share one x.
    options = {"learning_rate": lambda t: 1.0} if name == "Hybrid" else {}
    learner = LEADERS[name](town(), loss_range=(2, 7), seed=0, solver=FastSolver, **options)
    losses, count = losses_of(1, learner), 3000
    actions = [learner.select() for _ in range(count)]
    for action in actions:
        learner.update(action, losses)
    x = actions[0].marginals
    usable = x > 0
    baseline = 2 if name == "Hybrid" else 4.5
    deviation = np.abs(losses - baseline)[usable] * np.sqrt((1 / x[usable] - 1) / count)
    error = np.abs(learner.cumulative_estimate / count - losses)[usable]
    assert (error <= 4 * deviation + 1e-9).all()
    assert deviation.max() < 0.2


@pytest.mark.parametrize("name", LEARNERS)
def test_losses_are_never_shifted(name):
    # Every coordinate costs something, so the empty action is best; centred, none would be.
    learner = LEARNERS[name](AtMost(3, 2), loss_range=(4, 6), seed=0)
    sizes = []
    for _ in range(40):
        action = learner.select()
        learner.update(action, [4.0] * 3)
        sizes.append(len(action.labels))
    assert np.mean(sizes[20:]) < 0.5


def test_a_rate_per_coordinate_weights_the_regularizer():
    rates = np.array([0.5, 1.0, 2.0, 4.0, 8.0])
    learner = FTRL(MSet(5, 2), learning_rate=lambda t: rates / t, seed=0)
    play(learner, 3)
    expected = leader(learner.cumulative_estimate, SLOPES_AND_RATES["Hybrid"][0], 2, 4 / rates)
    np.testing.assert_allclose(learner.marginals(), expected, rtol=1e-7)


def test_a_users_estimator_rate_and_prediction_are_all_used():
    class Counting(AdaptiveRate):
        def statistic(self, feedback):
            return feedback.played

        def rate(self, round, total):
            return 1 / (round + total.max())

    def implicit(feedback):
        excess = feedback.played * (feedback.losses - feedback.baseline)
        return feedback.baseline + excess / (feedback.marginals + 0.1)

    learner = FTRL(
        MSet(5, 2),
        learning_rate=Counting(),
        estimator=implicit,
        prediction=lambda history: history.latest,
        loss_range=(0, 4),
        seed=0,
    )
    total, seen, last = np.zeros((3, 5))
    for t, action in enumerate(play(learner, 6), start=1):
        x = leader((total + last) / 2 / (t + seen.max()), SLOPES_AND_RATES["Hybrid"][0], 2)
        np.testing.assert_allclose(action.marginals, x, rtol=1e-7)
        total += last + action.vector * (losses_of(t, learner) - last) / (x + 0.1)
        seen, last = seen + action.vector, np.where(action.vector, losses_of(t, learner), last)


@pytest.mark.parametrize("loss_range", RANGES)
@pytest.mark.parametrize("polytope", [MSet(5, 2), AtMost(4, 2), town()], ids=repr)
def test_combucb_covers_the_set_and_then_minimises_its_bound(polytope, loss_range):
    corners = itertools.product([0.0, 1.0], repeat=polytope.dim)
    actions = np.array([corner for corner in corners if polytope.contains(corner)])
    usable, width = actions.any(axis=0), loss_range[1] - loss_range[0]
    learner = CombUCB(polytope, loss_range=loss_range, seed=0)
    seen, sums = np.zeros((2, polytope.dim))
    for t, action in enumerate(play(learner, 60), start=1):
        if seen[usable].all():
            times = np.maximum(seen, 1)
            cost = sums / times - width * np.sqrt(1.5 * log(t) / times)
        else:
            cost = -1.0 * (seen == 0)
        assert cost @ action.vector == pytest.approx((actions @ cost).min(), abs=1e-7)
        seen, sums = seen + action.vector, sums + action.vector * losses_of(t, learner)
    assert seen[usable].all()


def test_combucb_breaks_ties_at_random_while_covering_and_after():
    learner = CombUCB(MSet(4, 1), seed=0)
    covering = [learner.select() for _ in range(400)]
    for label in range(4):
        learner.update(next(action for action in covering if action.labels == (label,)), [0.5])
    tied = [learner.select() for _ in range(400)]
    for actions in (covering, tied):
        assert stats.chisquare(sum(action.vector for action in actions)).pvalue > 1e-3


def test_thompson_draws_from_the_beta_posterior():
    learner = Thompson(Hypercube(1), loss_range=(-1, 3), seed=0)
    first = [learner.select() for _ in range(2000)]
    played = [action for action in first if action.labels]
    for action, loss in zip(played, [3, -1, -1, -1], strict=False):
        learner.update(action, [loss])
    later = sum(len(learner.select().labels) for _ in range(2000))
    # The coordinate is played when -1 + 4 theta is negative.
    assert stats.binomtest(len(played), 2000, 0.25).pvalue > 1e-3
    assert stats.binomtest(later, 2000, stats.beta(2, 4).cdf(0.25)).pvalue > 1e-3


def test_thompson_rounds_losses_to_the_ends_without_bias():
    learner = Thompson(MSet(2, 2), loss_range=(2, 7), seed=0)
    for _ in range(2000):
        learner.update(learner.select(), [3.0, 6.5])
    for highs, share in zip(memory(learner)["highs"], [0.2, 0.9], strict=True):
        assert stats.binomtest(int(highs), 2000, share).pvalue > 1e-3

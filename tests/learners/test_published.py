"""The published learners against their formulas. Each comparison fails if a constant changes."""

import inspect
import itertools
from functools import partial
from math import ceil, e, log, sqrt

import numpy as np
import pytest
from scipy import integrate
from scipy.optimize import brentq

import ftrlcvx
from ftrlcvx import (
    BROAD,
    ESCB,
    FTPL,
    FTRL,
    SAO,
    SAPO,
    DelayedFTRL,
    EXP3PlusPlus,
    FastSolver,
    MirrorDescent,
    Replay,
    TsallisINF,
    simulate,
)
from ftrlcvx.learners import running_mean
from polytopes import AtMost, Hypercube, MSet
from polytopes.interface import all_actions
from tests.learners import published
from tests.learners.cases import SETS, in_python, losses_of, memory, play
from tests.learners.test_changing_sets import actions_of
from tests.learners.test_formulas import leader

UNIT = {"loss_range": (0, 1), "seed": 0}


def follows(learner, reference, losses):
    """Say whether a learner has the reference's marginals in every round."""
    x = next(reference)
    for row in losses:
        action = learner.select()
        if not np.allclose(action.marginals, x, rtol=2e-7, atol=0):
            return False
        learner.update(action, row)
        x = reference.send((action.vector, row))
    return True


def coins(means, rounds):
    return 1.0 * (np.random.default_rng(1).random((rounds, len(means))) < means)


def swapped(rounds, after):
    """Two arms, of which the first is right until they swap."""
    return np.where(np.arange(rounds)[:, None] < after, [0.0, 1.0], [1.0, 0.0])


def broad(polytope, **constants):
    return in_python(BROAD(polytope, horizon=3, solver=FastSolver, **UNIT | constants))


@pytest.mark.parametrize("m", [1, 3])
@pytest.mark.parametrize(("constants", "same"), [({}, True), ({"rate": 1 / 163}, False)])
def test_broad_follows_its_formulas(m, constants, same):
    losses = coins([0.1, 0.5, 0.9, 0.9], 20)
    assert follows(broad(MSet(4, m), **constants), published.broad(4, m, 3), losses) == same


@pytest.mark.parametrize("prediction", [None, running_mean])
@pytest.mark.parametrize("threshold", [3, 3.6])
def test_broad_restarts_with_half_its_rate_when_its_formulas_say_so(prediction, threshold):
    learner = broad(MSet(4, 3), rate=0.9, threshold=threshold, prediction=prediction)
    predict = prediction and (lambda plays, totals: (0.5 + totals) / (1 + plays))
    reference = published.broad(4, 3, 3, 0.9, predict)
    assert follows(learner, reference, coins([0.1, 0.5, 0.6, 0.9], 90)) == (threshold == 3)
    assert threshold != 3 or learner.restarts >= 2


@pytest.mark.parametrize("version", ["2017", "2014", "empirical"])
@pytest.mark.parametrize(
    "change", [{}, {"rate": 1.01}, {"exploration": 0.0101}, {"confidence": 3.1}]
)
def test_exp3_plus_plus_follows_its_formulas(version, change):
    # With the published constant, xi binds only after billions of rounds.
    options = {"version": version, "exploration": 0.01} | change
    reference = published.exp3_plus_plus(2, version, 0.01)
    same = not change or ("confidence" in change and version != "2017")
    learner = EXP3PlusPlus(MSet(2, 1), **UNIT | options)
    assert follows(learner, reference, coins([0.0, 1.0], 900)) == same


def test_the_default_constants_are_the_published_ones():
    def constants(kind, **options):
        return list(kind(MSet(2, 1), **options).fingerprint()["constants"])

    versions = ["2017", "2014", "empirical"]
    assert [constants(EXP3PlusPlus, version=v)[2] for v in versions] == [256, 18, 1 / 32]
    assert constants(SAO, horizon=100)[3:] == [pytest.approx(log(100**4)), 6, 10, 2]
    defaults = [inspect.signature(SAPO).parameters[name].default for name in SMALL]
    assert defaults == [16, 522, 100 / 9, 60, 1300, 1 / 10, 15]


@pytest.mark.parametrize(
    "change",
    [{}, {"beta": 3.1}, {"multiples": (6.1, 10, 2)}, {"multiples": (6, 10, 2.1)}, {"delta": 0.06}],
)
def test_sao_follows_its_formulas_through_a_drop_and_a_switch(change):
    learner = SAO(MSet(2, 1), horizon=1500, **UNIT | {"beta": 3} | change)
    assert follows(learner, published.sao(2, 1500, 3), swapped(1200, 500)) == (not change)
    assert change or 500 < learner.switched < 1100


@pytest.mark.parametrize("upper", [10, 10.1])
def test_sao_switches_when_a_dropped_arm_falls_too_far_behind(upper):
    learner = SAO(MSet(2, 1), horizon=2000, beta=1.5, multiples=(6, upper, 2), **UNIT)
    losses = np.where(np.arange(1700)[:, None] < 700, [0.6, 1.0], [0.0, 1.0])
    assert follows(learner, published.sao(2, 2000, 1.5), losses) == (upper == 10)
    assert upper != 10 or learner.switched > 700


@pytest.mark.parametrize("dropped", [0, 30])
@pytest.mark.parametrize("share", [0.999, 1.001])
def test_sao_switches_when_an_arm_s_two_means_differ_by_the_published_width(dropped, share):
    t, plays, big, s = 100, 20, log(3), dropped or 100
    variance = 2 * s / t**2 + (t - s) / (0.5 * s * t)
    width = sqrt(2 * big / plays) + sqrt(4 * big * variance + 5 * (2 * big / s) ** 2)
    learner = SAO(MSet(2, 1), horizon=1000, beta=3, multiples=(99, 99, 1e-9), **UNIT)
    state = memory(learner)
    state["t"][...], state["counts"][:], state["totals"][:] = t - 1, [79, plays], [8, plays * width]
    state["weighted"][:] = 10, t * width * (1 - share)
    state["dropped"][1], state["chance"][1] = dropped, 0.5 * bool(dropped)
    while (action := learner.select()).labels != (0,):
        learner.abandon(action)
    learner.update(action, [1, 1])
    assert learner.switched == (t if share > 1 else None)


SMALL = {
    "width": 1,
    "regret": 9,
    "plays": 1,
    "gap": 2,
    "phase": 9,
    "detection": 0.5,
    "detections": 0.3,
}


@pytest.mark.parametrize("name", [None, *(name for name in SMALL if name != "regret")])
def test_sapo_follows_its_formulas_through_its_phases_and_a_switch(name):
    changed = SMALL | ({name: SMALL[name] * (30 if name == "plays" else 1.5)} if name else {})
    learner = SAPO(MSet(2, 1), horizon=2000, **UNIT | changed)
    losses = swapped(1500, 500) * [0, 1] + [0.1, 0]  # Only the dropped arm changes.
    assert follows(learner, published.sapo(2, 2000, **SMALL), losses) == (name is None)
    assert name or learner.switched > 500


@pytest.mark.parametrize("regret", [0.01, 0.03])
def test_sapo_switches_when_its_rewards_fall_short_of_the_best_lower_bound(regret):
    constants = SMALL | {"regret": 0.01, "detections": 99, "detection": 99}
    learner = SAPO(MSet(2, 1), horizon=2000, **UNIT | constants | {"regret": regret})
    reference = published.sapo(2, 2000, **constants)
    assert follows(learner, reference, swapped(900, 500)) == (regret == 0.01)


def test_sao_with_its_published_constants_switches_after_a_swap_and_not_without():
    def run(losses):
        learner = SAO(MSet(2, 1), horizon=100_000, **UNIT)
        simulate(learner, Replay(losses), 100_000)
        return learner

    steady = run(swapped(100_000, 100_000))
    assert memory(steady)["dropped"][1] == pytest.approx(13_400, rel=0.05)
    assert memory(steady)["counts"][1] == pytest.approx(20_100, rel=0.05)
    assert steady.switched is run(coins([0.1, 0.9], 100_000)).switched is None
    assert run(swapped(100_000, 20_000)).switched == pytest.approx(30_000, rel=0.1)


def test_sapo_with_its_published_constants_switches_after_a_swap_and_not_without():
    def run(losses):
        learner = SAPO(MSet(2, 1), horizon=100_000, **UNIT)
        simulate(learner, Replay(losses), 100_000)
        return learner

    steady = run(coins([0.1, 0.9], 100_000))
    assert (steady.switched, steady.marginals().tolist()) == (None, [0.5, 0.5])
    assert 20_000 < run(swapped(100_000, 20_000)).switched < 40_000


@pytest.mark.parametrize("kind", [EXP3PlusPlus, partial(SAO, horizon=9), partial(SAPO, horizon=9)])
@pytest.mark.parametrize("polytope", [MSet(4, 2), AtMost(3, 1)])
def test_a_method_for_arms_refuses_other_sets(kind, polytope):
    with pytest.raises(ValueError, match="only for one arm in each round"):
        kind(polytope)


@pytest.mark.parametrize("horizon", [None, 50])
@pytest.mark.parametrize("change", [{}, {"rate": 2.5}, {"cap": 1}, {"repeats": 2}])
def test_ftpl_follows_its_formulas(horizon, change):
    learner = FTPL(MSet(4, 2), horizon=horizon, loss_range=(2, 7), seed=0, **change)
    rng, estimate, a, same = np.random.default_rng(0), np.zeros(4), log(4 / 2) + 1, True
    for t in range(1, 40):
        eta = sqrt(a / (2 * 4 * horizon)) if horizon else 2 / sqrt(t)
        cap = ceil(sqrt(4 * horizon) / (e * 2 * sqrt(2 * a))) if horizon else 10**9

        def draw(eta=eta, estimate=estimate):
            noise = -np.log(rng.random(4))
            cost = eta * estimate / 5 - (noise if horizon else noise**-0.5)
            return cost <= np.sort(cost)[1]

        waiting = vector = draw()
        counts = np.zeros(4)
        while waiting.any() and counts.max() < cap:
            counts, waiting = counts + waiting, waiting & ~draw()
        estimate += 2 + (losses_of(t, learner) - 2) * counts
        same &= (play(learner, 1)[0].vector == vector).all()
    assert (same and np.allclose(memory(learner)["estimate"], estimate)) == (not change)


def test_ftpl_with_a_horizon_has_the_published_rate_and_cap():
    learner, a = FTPL(MSet(10, 5), horizon=10**8), log(2) + 1
    assert learner.rate == pytest.approx(sqrt(a / 2e9))
    assert learner.cap == ceil(sqrt(1e9) / (e * 5 * sqrt(2 * a)))


def test_ftpl_has_the_chance_that_frechet_perturbations_give():
    def density(z):
        return 2 / z**3 * np.exp(-1 / z**2) * np.exp(-1 / (z + 1) ** 2)

    chance, learner = integrate.quad(density, 0, np.inf)[0], FTPL(MSet(2, 1), rate=1, **UNIT)
    assert chance == pytest.approx(0.8155, abs=1e-4)
    firsts = []
    for t in range(1, 2001):
        memory(learner)["estimate"][1] = sqrt(t)
        firsts.append(learner.select().vector[0])
    assert np.mean(firsts) == pytest.approx(chance, abs=4 * sqrt(chance * (1 - chance) / 2000))


@pytest.mark.parametrize("change", [{}, {"loglog": 3.8}])
def test_escb_plays_the_action_of_least_index(change):
    learner = ESCB(MSet(6, 2), loss_range=(2, 7), seed=0, **change)
    actions, (counts, totals), same = actions_of(learner.polytope), np.zeros((2, 6)), True
    for t in range(1, 120):
        (action,) = play(learner, 1)
        if t > 3:
            f = log(t) + 4 * 2 * log(log(t))
            indices = actions @ (totals / counts) - 5 * np.sqrt(f / 2 * actions @ (1 / counts))
            same &= indices[(actions == action.vector).all(axis=1)].item() < indices.min() + 1e-7
        counts, totals = counts + action.vector, totals + action.vector * losses_of(t, learner)
    assert same == (not change)


@pytest.mark.parametrize("kind", SETS)
def test_the_oracle_alone_lists_every_action_of_a_small_set(kind):
    listed, expected = all_actions(SETS[kind](), 2000), actions_of(SETS[kind]())
    assert sorted(listed.tolist()) == sorted(expected.tolist())


def test_escb_says_when_it_is_not_exact_and_still_learns():
    assert ESCB(Hypercube(10)).is_exact
    with pytest.warns(UserWarning, match="only roughly"):
        learner = ESCB(MSet(30, 6), loglog=0, **UNIT)
    assert not learner.is_exact
    for _ in range(150):
        learner.update(learner.select(), 1.0 * (np.arange(30) >= 6))
    assert memory(learner)["counts"][:6].min() > 100


@pytest.mark.parametrize("change", [{}, {"root": 2.01}, {"entropy": 2.01}])
def test_delayed_ftrl_follows_its_formula(change):
    learner = in_python(DelayedFTRL(MSet(3, 1), solver=FastSolver, **UNIT | change))
    estimate, delays, waiting, same = np.zeros(3), 0, [], True
    for t, losses in enumerate(coins([0.2, 0.5, 0.8], 25), 1):
        delays += len(waiting)
        omega = sqrt(2 * delays / log(3))
        x = leader(estimate, lambda x, t=t, w=omega: -sqrt(t / x) + w * (1 + log(x)), 1)
        waiting.append((learner.select(), losses))
        same &= np.allclose(waiting[-1][0].marginals, x, rtol=2e-7, atol=0)
        if len(waiting) > 4:
            action, seen = waiting.pop(0)
            learner.update(action, seen)
            estimate += action.vector * seen / action.marginals
    assert same == (not change)


def test_delayed_ftrl_has_the_worked_value_and_without_delay_is_tsallis_inf():
    learner = DelayedFTRL(MSet(2, 1), **UNIT)
    for _ in range(99):
        learner.select()
        if len(learner.outstanding) > 10:
            learner.abandon(learner.outstanding[0])
    memory(learner)["estimate"][1] = 20
    assert learner.marginals()[0] == pytest.approx(0.583461, abs=1e-6)
    runs = [play(kind(MSet(3, 1), **UNIT), 6) for kind in (DelayedFTRL, TsallisINF)]
    np.testing.assert_allclose(*([action.marginals for action in run] for run in runs), rtol=2e-7)


def test_each_term_may_have_its_own_rate():
    rates = [lambda t: 1 / t, lambda t: np.array([1, 2, 3.0])]
    learner = FTRL(MSet(3, 1), learning_rate=rates, seed=0)
    play(learner, 3)

    def chance(shift, i):
        def slope(x):
            return learner.cumulative_estimate[i] + shift - 2 / sqrt(x) - (1 + log(1 - x)) / (i + 1)

        return brentq(slope, 1e-30, 1 - 1e-16) if slope(1 - 1e-16) > 0 else 1

    shift = brentq(lambda shift: sum(chance(shift, i) for i in range(3)) - 1, -99, 99)
    np.testing.assert_allclose(learner.marginals(), [chance(shift, i) for i in range(3)], rtol=2e-7)
    with pytest.raises(ValueError, match="one rate for each of the terms"):
        FTRL(MSet(3, 1), learning_rate=rates[:1])


def test_mirror_descent_with_the_entropy_multiplies_the_weights_at_any_rate():
    def rate(t):
        return 0.3 / sqrt(t)

    learner = MirrorDescent(MSet(3, 1), ftrlcvx.NegativeEntropy(), learning_rate=rate, **UNIT)
    x = np.full(3, 1 / 3)
    for t in range(1, 12):
        (action,) = play(learner, 1)
        np.testing.assert_allclose(action.marginals, x, rtol=2e-7)
        x = x * np.exp(-rate(t) * 2 * action.vector * losses_of(t, learner) / x)
        x /= x.sum()


def test_a_solver_that_returns_a_plain_array_drives_a_learner():
    class Plain:
        def __init__(self, polytope, regularizer):
            self.size = polytope.m

        def solve(self, cost):
            return leader(cost, lambda x: -0.5 / sqrt(x) - 1 - log(1 - x), self.size)

    runs = [play(FTRL(MSet(4, 2), seed=0, **each), 5) for each in ({"solver": Plain}, {})]
    np.testing.assert_allclose(*([action.marginals for action in run] for run in runs), rtol=2e-7)


def test_chances_sum_to_one_whatever_is_closed():
    for closed, kind in itertools.product([[0], [1], [0, 2]], [SAO, SAPO]):
        constants = {"beta": 1.01} if kind is SAO else SMALL
        learner = kind(MSet(3, 1), horizon=500, **UNIT | constants)
        for _ in range(150):
            learner.update(learner.select(), [0, 1, 1])
        x = learner.marginals(closed)
        assert (x.sum(), x[closed].sum()) == (pytest.approx(1), 0)

import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment, linprog

from polytopes import from_oracle
from polytopes.core._errors import OutsideError

seeds = st.integers(0, 2**32 - 1)


def by_enumeration(actions, labels=None):
    return from_oracle(
        lambda cost: actions[(actions @ cost).argmin()], len(actions.T), labels=labels
    )


def cube(dim):
    return np.array(list(itertools.product([0.0, 1.0], repeat=dim)))


def random_actions(rng):
    dim = rng.integers(2, 13)
    return np.unique(rng.random((rng.integers(1, 40), dim)) < rng.uniform(0.15, 0.85), axis=0) * 1.0


def random_point(rng, actions, orders):
    chosen = actions[rng.integers(len(actions), size=rng.integers(1, 20))]
    weights = 10 ** rng.uniform(-orders, 0, len(chosen))
    return np.minimum(weights / weights.sum() @ chosen, 1)


def assert_made_of(decomposition, actions):
    assert len(decomposition.weights) <= actions.shape[1] + 1
    assert decomposition.weights.sum() == pytest.approx(1, abs=1e-14)
    assert {tuple(row) for row in decomposition.vertices} <= {tuple(row) for row in actions}


def distance(actions, x):
    """The largest error of the best mixture, by linear programming."""
    count, dim = actions.shape
    rows = np.block([[actions.T, -np.ones((dim, 1))], [-actions.T, -np.ones((dim, 1))]])
    cost = np.eye(count + 1)[-1]
    return linprog(cost, rows, np.concatenate([x, -x]), [1 - cost], [1]).fun


@pytest.mark.parametrize("orders", [0, 2, 10, 40])
@given(seed=seeds)
def test_a_mixture_is_rebuilt_to_relative_accuracy(seed, orders):
    rng = np.random.default_rng(seed)
    actions = random_actions(rng)
    x = random_point(rng, actions, orders)
    decomposition = by_enumeration(actions).decompose(x)
    assert_made_of(decomposition, actions)
    np.testing.assert_allclose(decomposition.mean, x, rtol=1e-8, atol=0)


@given(seed=seeds, noise=st.sampled_from([1e-12, 1e-9, 1e-7, 9e-7]))
def test_solver_noise_is_tolerated_and_never_revives_a_zero(seed, noise):
    rng = np.random.default_rng(seed)
    actions = random_actions(rng)
    x = random_point(rng, actions, 10) + rng.uniform(-noise, noise, actions.shape[1])
    decomposition = by_enumeration(actions).decompose(x)
    assert_made_of(decomposition, actions)
    np.testing.assert_allclose(decomposition.mean, x, rtol=0, atol=30 * noise)
    assert not decomposition.vertices[:, x <= 0].any()


@given(seed=seeds, noise=st.sampled_from([1e-4, 1e-2, 0.5]))
def test_membership_agrees_with_linear_programming(seed, noise):
    rng = np.random.default_rng(seed)
    actions = random_actions(rng)
    x = np.clip(random_point(rng, actions, 2) + rng.normal(0, noise, actions.shape[1]), 0, 1)
    away = distance(actions, x)
    if not 1e-6 < away < 1e-5:
        assert by_enumeration(actions).contains(x) == (away <= 1e-6)


def test_a_point_of_the_relaxation_is_refused_with_the_odd_cycle_that_it_breaks():
    stable = cube(5)[(cube(5) * np.roll(cube(5), 1, axis=1)).sum(axis=1) == 0]
    inequality = "x['a'] + x['b'] + x['c'] + x['d'] + x['e'] <= 2, but the point gives 2.5"
    with pytest.raises(OutsideError, match=re.escape(inequality)):
        by_enumeration(stable, list("abcde")).decompose(np.full(5, 0.5))


def test_the_inequality_may_have_unequal_and_negative_coefficients():
    actions = np.array([[0.0, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]])
    with pytest.raises(OutsideError, match=re.escape("x[0] - x[1] - x[2] <= 0, but")):
        by_enumeration(actions).decompose([0.6, 0.2, 0.3])
    knapsack = cube(4)[cube(4) @ [3, 1, 1, 1] <= 3]
    with pytest.raises(OutsideError, match=re.escape("x[0] + x[2] <= 1, but")):
        by_enumeration(knapsack).decompose([0.6, 0.2, 0.5, 0.2])


def test_a_long_inequality_is_cut_short():
    one_of_many = by_enumeration(np.eye(50))
    with pytest.raises(OutsideError, match=r"x\[39\] \+ \(10 more terms\) <= 1, but .* 1.5"):
        one_of_many.decompose(np.full(50, 0.03))


def test_a_coordinate_that_is_one_is_in_every_action():
    x = np.array([1, 0.1, 0.7, 1, 0.2, 0])
    decomposition = by_enumeration(cube(6)[cube(6).sum(axis=1) == 3]).decompose(x)
    assert decomposition.vertices[:, x == 1].all()


def test_a_doubly_stochastic_matrix_with_rounding_residue_is_a_mixture_of_permutations():
    def assignment(cost):
        action = np.zeros((7, 7))
        action[linear_sum_assignment(cost.reshape(7, 7))] = 1
        return action.ravel()

    matrix = np.random.default_rng(0).random((7, 7)) ** 6
    for _ in range(2000):
        matrix = (matrix / matrix.sum(axis=0)).T
    decomposition = from_oracle(assignment, 49).decompose(matrix.ravel())
    assert len(decomposition.weights) <= 6**2 + 1
    np.testing.assert_allclose(decomposition.mean, matrix.ravel(), rtol=1e-9)


def test_a_point_that_needs_too_many_long_actions_is_refused():
    wide = from_oracle(lambda cost: cost < 0, 100_000)
    with pytest.raises(RuntimeError, match="too large for a set that gives only an oracle"):
        wide.decompose(np.linspace(0, 1, 100_000))

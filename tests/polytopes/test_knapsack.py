import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polytopes import Knapsack
from tests.polytopes import zoo

CUBE = zoo.points(9)


@given(st.integers(0, 9999), st.sampled_from([1, 100, 1e-12]))
def test_the_oracle_agrees_with_enumeration_in_any_unit(seed, divisor):
    rng = np.random.default_rng(seed)
    weights, capacity, cost = rng.integers(0, 30, 9), rng.integers(0, 150), rng.normal(size=9)
    actions = CUBE[CUBE @ weights <= capacity]
    polytope = Knapsack(np.round(weights / divisor, 2), round(capacity / divisor, 2))
    assert np.array_equal(polytope.minimize(cost), actions[(actions @ cost).argmin()])
    assert np.array_equal(polytope.bounds[1], actions.max(axis=0))


@pytest.mark.parametrize("spread", [0, 1e-9, 0.05, 5])
def test_many_items_with_gains_near_their_weights_agree_with_the_full_recursion(spread):
    rng = np.random.default_rng(0)
    for capacity in rng.integers(1, 3000, 8):
        weights = 3 * rng.integers(1, 40, 80) + (rng.random(80) < 0.05)
        gains, best = weights + spread * rng.normal(size=80), np.zeros(capacity + 1)
        for weight, gain in zip(weights, gains, strict=True):
            best[weight:] = np.maximum(best[weight:], best[:-weight] + gain)
        action = Knapsack(weights, capacity).minimize(-gains)
        assert action @ weights <= capacity
        assert action @ gains == pytest.approx(best[-1], rel=1e-14)


def test_weights_with_too_many_digits_for_a_table_are_still_solved():
    rng = np.random.default_rng(0)
    weights, cost = rng.random(9), -rng.random(9)
    actions = CUBE[CUBE @ weights <= 2]
    assert np.array_equal(Knapsack(weights, 2).minimize(cost), actions[(actions @ cost).argmin()])


@pytest.mark.parametrize(
    ("weights", "capacity", "count"),
    [([0.1, 0.2], 0.3, 2), ([0.7] * 3, 3 * 0.7, 3), ([1e15, 1e15], 2e15 - 1, 1), ([1, 1], 1.99, 1)],
)
def test_a_capacity_forgives_rounding_and_nothing_more(weights, capacity, count):
    assert Knapsack(weights, capacity).minimize(-np.ones(len(weights))).sum() == count


@pytest.mark.parametrize(
    ("weights", "capacity", "cause"),
    [
        ([1, -2], 3, "item 1 weighs -2"),
        ([1, np.nan], 3, "entry 1 is nan"),
        ([1, 2], -1, "empty"),
        ([1, 2], np.inf, "capacity must be finite"),
        ([], 1, "at least 1"),
        ([[1, 2]], 1, "be a vector"),
    ],
)
def test_bad_input_is_refused_by_cause(weights, capacity, cause):
    with pytest.raises(ValueError, match=cause):
        Knapsack(weights, capacity)

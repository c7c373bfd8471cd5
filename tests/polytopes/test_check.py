import networkx as nx
import numpy as np
import pandas as pd
import pytest

from polytopes import (
    Decomposition,
    Description,
    Matchings,
    MSet,
    Polytope,
    check,
    from_oracle,
)

SIZES = np.array([5, 4, 3, 3, 2])


class Pairs(Polytope):
    """Two of four, done right. Each subclass breaks one promise."""

    def __init__(self):
        super().__init__(4)

    def minimize(self, cost):
        return np.isin(np.arange(4), np.argsort(cost)[:2])

    def description(self):
        return Description(A_eq=[[1, 1, 1, 1]], b_eq=[2])


class Fractional(Pairs):
    def minimize(self, cost):
        return np.full(4, 0.5)


class NoNegativeCosts(Pairs):
    def minimize(self, cost):
        assert cost.min() >= 0
        return super().minimize(cost)


class SinglePrecision(Pairs):
    def minimize(self, cost):
        return super().minimize(cost.astype(np.float32))


class WrongBounds(Pairs):
    bounds = np.zeros(4), np.array([1.0, 1, 1, 0])


class TooTight(Pairs):
    def description(self):
        return Description(A_eq=[[1, 1, 1, 1]], b_eq=[2], A_ub=[[1, 1, 0, 0]], b_ub=[1])


class TooLoose(Pairs):
    def description(self):
        return Description(A_ub=[[1, 1, 1, 1]], b_ub=[2])


class NotCapped(Pairs):
    def description(self):
        return Description(A_eq=[[1, 1, 1, 1]], b_eq=[2], capped=True)


class Rounding(Pairs):
    def decompose(self, x):
        return Decomposition([1], [self.minimize(-x)])


class CoinTosses(Pairs):
    def sample(self, x, rng):
        return (rng.random(4) < x).astype(float)


class Biased(Pairs):
    def sample(self, x, rng):
        return super().sample(0.5 * x + 0.5 * self.minimize(-x), rng)


def greedy_knapsack(cost):
    chosen = np.zeros(5)
    for item in np.argsort(cost / SIZES):
        chosen[item] = cost[item] < 0 and SIZES @ chosen + SIZES[item] <= 7
    return chosen


class DegreesOnly(Matchings):
    def description(self):
        return Description(A_ub=[[1, 1, 0], [1, 0, 1], [0, 1, 1]], b_ub=[1, 1, 1])


@pytest.mark.parametrize(
    ("polytope", "kind", "cause"),
    [
        (Fractional(), "oracle", "0/1"),
        (NoNegativeCosts(), "oracle", "AssertionError"),
        (SinglePrecision(), "oracle", "cheaper by"),
        (from_oracle(greedy_knapsack, 5), "oracle", "cheaper by"),
        (WrongBounds(), "bounds", "coordinate 3"),
        (TooTight(), "description", "excludes the action {0, 1}"),
        (TooLoose(), "description", "only a relaxation"),
        (DegreesOnly(nx.cycle_graph(3)), "description", "[0.5, 0.5, 0.5]"),
        (NotCapped(), "description", "2.0"),
        (Rounding(), "decompose", "has the mean"),
        (CoinTosses(), "sample", "not an action"),
        (Biased(), "sample", "chance explains"),
    ],
    ids=repr,
)
def test_a_broken_promise_is_found(polytope, kind, cause):
    report = check(polytope)
    assert not report
    assert [finding.kind for finding in report.findings] == [kind]
    assert cause in str(report)


def test_the_counterexample_can_be_run_again():
    cost = check(from_oracle(greedy_knapsack, 5)).findings[0].input
    subsets = (np.arange(32)[:, None] >> np.arange(5)) & 1
    assert cost @ greedy_knapsack(cost) > (subsets[subsets @ SIZES <= 7] @ cost).min()


def test_a_sound_set_passes_and_its_fixed_coordinates_are_listed():
    assert check(Pairs())
    assert str(check(MSet(2, 2))) == "MSet(2, 2) passed\n  fixed coordinates: 0 = 1, 1 = 1"


def test_a_draw_that_is_a_series_is_read_by_label():
    class Backwards(Pairs):
        def sample(self, x, rng):
            return pd.Series(super().sample(x, rng))[::-1]

    assert check(Backwards())


def test_a_generator_or_none_will_do_as_the_seed():
    knapsack = from_oracle(greedy_knapsack, 5)
    by_generator = check(knapsack, seed=np.random.default_rng(3))
    assert str(by_generator) == str(check(knapsack, seed=3)) != str(check(knapsack, seed=4))
    assert check(Pairs(), seed=None, trials=10, draws=10)


@pytest.mark.parametrize(("seed", "error"), [(-1, ValueError), (True, TypeError), ("1", TypeError)])
def test_a_bad_seed_is_refused(seed, error):
    with pytest.raises(error, match="seed must be"):
        check(Pairs(), seed=seed)

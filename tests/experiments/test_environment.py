"""What holds for every environment."""

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ftrlcvx.experiments import (
    Adaptive,
    Corrupted,
    Gaussian,
    Phased,
    Replay,
    Stochastic,
    TwoPoint,
    Uniform,
)
from tests.experiments.helpers import draw

MEANS = [-0.25, 0.0, 0.5]
LABELS = ("a", "b", "c")


def drifting(round, actions, rng):
    return rng.uniform(-1, 1, 3) / round


ENVIRONMENTS = {
    "signs": Stochastic(MEANS),
    "two points": Stochastic(MEANS, TwoPoint(-2, 5)),
    "uniform": Stochastic(MEANS, Uniform(0.5)),
    "gaussian": Stochastic(MEANS, Gaussian(0.1)),
    "noiseless": Stochastic(MEANS, None),
    "phased": Phased(MEANS),
    "replay": Replay(np.arange(1200).reshape(400, 3)),
    "corrupted": Corrupted(Phased(MEANS, Uniform(0.1)), 17.3),
    "function": Adaptive(drifting, TwoPoint(), memory=0),
}
every_environment = pytest.mark.parametrize("environment", ENVIRONMENTS.values(), ids=ENVIRONMENTS)


@every_environment
@given(cuts=st.lists(st.integers(1, 40), min_size=1, max_size=10))
def test_values_do_not_depend_on_how_rounds_are_cut_into_blocks(environment, cuts):
    whole = draw(environment, [sum(cuts)], LABELS)
    np.testing.assert_array_equal(draw(environment, cuts, LABELS), whole)


@every_environment
def test_a_used_environment_and_its_copies_start_afresh(environment):
    first = draw(environment, [50], LABELS)
    for again in (environment, copy.deepcopy(environment), pickle.loads(pickle.dumps(environment))):
        np.testing.assert_array_equal(draw(again, [50], LABELS), first)


@every_environment
def test_a_set_of_another_size_is_refused(environment):
    with pytest.raises(
        ValueError, match=r"covers 3 coordinates, but the .* has 4|4 in all, .* \(3,\)"
    ):
        draw(environment, [1], "abcd")


@pytest.mark.parametrize("container", [dict, pd.Series])
def test_means_by_label_are_put_in_the_order_of_the_set(container):
    means = container({("y", "z"): 0.5, ("x", "y"): -0.5})
    _, drawn = draw(Stochastic(means), [1], [("x", "y"), ("y", "z")])
    assert drawn.tolist() == [[-0.5, 0.5]]


def test_a_sorted_series_is_matched_by_its_index_and_not_by_position():
    _, drawn = draw(Stochastic(pd.Series([0.3, 0.1, 0.2]).sort_values()), [1], range(3))
    assert drawn.tolist() == [[0.3, 0.1, 0.2]]


@pytest.mark.parametrize(
    ("means", "message"),
    [
        ({"a": 0, "b": 0}, "no value for 'c'"),
        ({"a": 0, "b": 0, "c": 0, "d": 0}, "a value for 'd', which is not a label"),
        (pd.Series([0, 0, 0], list("aab")), "the label 'a' twice"),
    ],
)
def test_labels_that_do_not_match_the_set_are_named(means, message):
    with pytest.raises(ValueError, match=message):
        draw(Stochastic(means), [1], LABELS)


@pytest.mark.parametrize("kind", [Stochastic, Phased])
@pytest.mark.parametrize(
    "means",
    [[0, np.nan], [np.inf], ["0.1"], [1j], [[0, 0]], 0.5, None, np.ma.array([0, 0], mask=[0, 1])],
)
def test_means_that_are_not_a_vector_of_finite_numbers_are_refused(kind, means):
    with pytest.raises((TypeError, ValueError), match="means must"):
        kind(means)


def test_changing_the_callers_arrays_afterwards_changes_nothing():
    means, matrix, frame = np.zeros(2), np.zeros((1, 2)), pd.DataFrame({0: [0.0], 1: [0.0]})
    environments = [Stochastic(means), Phased(means, shift=means), Replay(matrix), Replay(frame)]
    means[:] = matrix[:] = frame.iloc[:, :] = 1.0
    for environment in environments:
        assert not draw(environment, [1], range(2))[1].any()

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from polytopes import OutsideError, Quotas
from tests.polytopes import zoo


def random_groups(members, rng):
    least = rng.integers(len(members) // 2 + 2)
    yield members.tolist(), least, least + rng.integers(3)
    for part in np.split(members, [rng.integers(len(members) + 1)]):
        if part.size and rng.random() < 0.6:
            yield from random_groups(part, rng)


@given(st.integers(0, 9999))
@settings(max_examples=80)
def test_random_nested_quotas_agree_with_their_enumerated_points(seed):
    rng = np.random.default_rng(seed)
    groups = list(random_groups(rng.permutation(7)[: rng.integers(5, 8)], rng))
    actions = zoo.within_quotas(7, groups)
    if not len(actions):
        with pytest.raises(ValueError, match="the set is empty: group"):
            Quotas(7, groups)
        return
    polytope, cost = Quotas(7, groups), rng.normal(size=7)
    assert np.array_equal(polytope.bounds, [actions.min(axis=0), actions.max(axis=0)])
    assert np.array_equal(polytope.minimize(cost), actions[(actions @ cost).argmin()])
    rows = polytope.description()
    relaxed = optimize.linprog(cost, rows.A_ub, rows.b_ub, rows.A_eq, rows.b_eq, (0, 1))
    assert relaxed.fun == pytest.approx((actions @ cost).min())
    x = zoo.mixture(actions, rng, orders=20)
    assert zoo.as_set([polytope.sample(x, rng) for _ in range(5)]) <= zoo.as_set(actions)


def test_without_groups_every_subset_is_an_action():
    assert zoo.actions_of(Quotas(3, [])) == zoo.as_set(zoo.points(3))


def test_a_point_outside_is_refused_by_the_number_of_its_group():
    with pytest.raises(OutsideError, match=r"sum over group 1 must be at most 1, but is 1\.5"):
        Quotas(3, [(range(3), 1, 2), ([0, 1], 0, 1)]).decompose([1, 0.5, 0])


@pytest.mark.parametrize(
    ("groups", "error", "cause"),
    [
        ([(range(4), 0, 4), ([0, 1], 0, 1), ([1, 2], 0, 1)], ValueError, "groups 1 and 2 overlap"),
        ([([0, 1], 3, 3)], ValueError, "group 0 must have at least 3"),
        ([([0, 1], 2, 1)], ValueError, "greatest count of group 0 .* at least 2"),
        ([([0, 4], 0, 1)], ValueError, "coordinate 4, but dim is 4"),
        ([([0, -1], 0, 1)], ValueError, "each coordinate of group 0"),
        ([([0, 0], 0, 1)], ValueError, "twice"),
        ([([True, False], 0, 1)], TypeError, "each coordinate of group 0"),
        ([([0, 1], 1)], TypeError, r"\(coordinates, least, most\)"),
    ],
)
def test_bad_groups_are_refused_by_cause(groups, error, cause):
    with pytest.raises(error, match=cause):
        Quotas(4, groups)

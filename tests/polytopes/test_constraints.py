import itertools
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from polytopes import (
    Knapsack,
    OracleError,
    OutsideError,
    from_constraints,
    from_vertices,
    read_model,
)
from tests.polytopes import zoo

TRIANGLE = {"A_ub": [[1, 1, 0], [0, 1, 1], [1, 0, 1]], "b_ub": [1, 1, 1]}


@given(st.integers(1, 6), st.integers(1, 3), st.integers(0, 1), st.integers(0, 9999))
def test_a_random_system_agrees_with_its_enumerated_points(dim, inequalities, equalities, seed):
    rng = np.random.default_rng(seed)
    A_ub, b_ub = rng.integers(-3, 5, (inequalities, dim)), rng.integers(-1, 6, inequalities)
    A_eq, b_eq = rng.integers(-1, 3, (equalities, dim)), rng.integers(0, 3, equalities)
    actions = zoo.points(dim, lambda x: (A_ub @ x <= b_ub).all() and (A_eq @ x == b_eq).all())
    system = {"A_ub": sparse.coo_array(A_ub), "b_ub": b_ub, "A_eq": A_eq, "b_eq": b_eq}
    if not len(actions):
        with pytest.raises(ValueError, match="empty"):
            from_constraints(**system)
        return
    ours, listed = from_constraints(**system), from_vertices(actions)
    assert np.array_equal(ours.bounds, listed.bounds)
    for cost in rng.normal(size=(4, dim)):
        assert np.array_equal(ours.minimize(cost), listed.minimize(cost))
    x = zoo.mixture(actions, rng)
    np.testing.assert_allclose(ours.decompose(x).mean, x, rtol=1e-9)
    x = 0.7 * x + 0.3 * rng.uniform(size=dim)
    assert ours.contains(x) == listed.contains(x)


@given(st.integers(4, 13), st.integers(0, 9999))
def test_long_whole_coefficients_are_met_to_the_unit(digits, seed):
    rng, cube = np.random.default_rng(seed), zoo.points(8)
    weights = rng.integers(-3, 9, (2, 8)) * 10**digits + rng.integers(-2, 3, (2, 8))
    budget = weights @ cube[rng.integers(len(cube))]
    actions, cost = cube[(cube @ weights.T <= budget).all(axis=1)], rng.normal(size=8)
    best = from_constraints(A_ub=weights, b_ub=budget).minimize(cost)
    assert np.array_equal(best, actions[(actions @ cost).argmin()])


@pytest.mark.parametrize(
    ("weights", "budget", "both_fit"),
    [
        ([0.1, 0.2], 0.3, True),
        ([0.5, 0.5000000000000001], 1, True),
        ([0.5, 0.5 + 1e-8], 1, False),
        ([1, 1], 2 - 1e-8, False),
        ([1e-12, 2e-12], 2.5e-12, False),
        ([1e12, 1], 1e12, False),
    ],
)
def test_a_budget_forgives_rounding_and_nothing_more(weights, budget, both_fit):
    best = from_constraints(A_ub=[weights], b_ub=[budget]).minimize([-1, -1])
    assert best.sum() == 1 + both_fit


def test_the_set_is_the_hull_and_not_the_relaxation():
    triangle = from_constraints(**TRIANGLE)
    assert triangle.description() is None
    assert triangle.contains([1 / 3] * 3)
    assert not triangle.contains([0.5] * 3)
    with pytest.raises(OutsideError, match="row 1 of A_ub @ x must be at most 1, but is 2"):
        triangle.decompose([0, 1, 1])


def test_a_false_promise_shows_the_fractional_vertex():
    triangle = from_constraints(**TRIANGLE, integral=True, labels=["a", "b", "c"])
    shown = r"fractional vertex \{'a': 0.5, 'b': 0.5, 'c': 0.5\}"
    with pytest.raises(ValueError, match=shown):
        triangle.minimize([-1, -1, -1])
    with pytest.raises(ValueError, match=shown):
        triangle.decompose([0.5, 0.5, 0.5])
    with pytest.raises(ValueError, match=shown):
        triangle.sample([0.5, 0.5, 0.5], np.random.default_rng(0))


def test_draws_from_a_point_that_a_false_promise_let_in_end_in_the_error():
    triangle, rng = from_constraints(**TRIANGLE, integral=True), np.random.default_rng(0)
    with pytest.raises(ValueError, match=r"fractional vertex|only a relaxation"):
        [triangle.sample([0.35, 0.35, 0.35], rng) for _ in range(500)]


@pytest.mark.parametrize("integral", [False, True])
def test_redundant_and_implied_equalities_are_fine(integral):
    polytope = from_constraints(
        A_eq=[[1, 1, 0, 0], [2, 2, 0, 0], [0, 0, 0, 0]],
        b_eq=[1, 2, 0],
        A_ub=[[0, 0, 1, -1], [0, 0, -1, 1]],
        b_ub=[0, 0],
        integral=integral,
    )
    x = [0.3, 0.7, 0.6, 0.6]
    np.testing.assert_allclose(polytope.decompose(x).mean, x, rtol=1e-12)


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ({}, ValueError, "no constraints"),
        ({"A_ub": [[1, 1]]}, ValueError, "given together"),
        ({"A_ub": [1, 1], "b_ub": [1]}, ValueError, "one row per constraint"),
        ({"A_ub": [[1, 1]], "b_ub": [1, 2]}, ValueError, "1 in all, not 2"),
        ({**TRIANGLE, "A_eq": [[1, 1]], "b_eq": [1]}, ValueError, "2 by A_eq, 3 by A_ub"),
        ({"A_ub": [[1, np.nan]], "b_ub": [1]}, ValueError, "row 0, column 1 is nan"),
        ({"A_eq": sparse.csr_array([[np.inf, 1]]), "b_eq": [1]}, ValueError, "column 0 is inf"),
        ({"A_ub": [[1, 1]], "b_ub": [np.nan]}, ValueError, "b_ub must be finite"),
        ({"A_ub": sparse.csr_array([[1j]]), "b_ub": [1]}, TypeError, "real numbers"),
        ({"A_ub": [[1, 1]], "b_ub": [-1]}, ValueError, "empty: .*constraints$"),
        ({"A_eq": [[2, 2]], "b_eq": [1]}, ValueError, "although fractional points do"),
        ({"A_eq": [[2, 2]], "b_eq": [1], "integral": True}, ValueError, "empty"),
        ({"A_eq": [[0, 0]], "b_eq": [1]}, ValueError, "empty"),
        ({**TRIANGLE, "integral": "no"}, TypeError, "True or False"),
        ({**TRIANGLE, "time_limit": 0}, ValueError, "positive"),
    ],
)
def test_bad_constraints_are_refused_naming_the_cause(arguments, error, cause):
    with pytest.raises(error, match=cause):
        from_constraints(**arguments)


def test_an_oracle_past_its_time_limit_says_so():
    # Market split (Cornuejols and Dawande): at this size branch and bound takes days.
    demands = np.random.default_rng(0).integers(100, size=(7, 60))
    with pytest.raises(OracleError, match=r"time limit of 0\.05 s"):
        from_constraints(A_eq=demands, b_eq=demands.sum(axis=1) // 2, time_limit=0.05)


def test_later_changes_to_the_matrix_do_not_reach_the_set():
    matrix = sparse.csr_array([[1.0, 1.0]])
    polytope = from_constraints(A_ub=matrix, b_ub=[1])
    matrix.data[:] = 0
    assert not polytope.contains([1, 1])


def test_threads_can_share_a_set():
    polytope, actions = zoo.build("knapsack")
    costs = np.random.default_rng(0).normal(size=(40, 5))
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(polytope.minimize, costs))
    assert np.array_equal(found, actions[(costs @ actions.T).argmin(axis=1)])


def test_only_an_equality_with_long_coefficients_gets_a_warning(recwarn):
    from_constraints(A_eq=[[0.1, 0.2, 0.3], [1 / 3, 1 / 7, 0], [1e12, 0, 3e12]], b_eq=[0, 0, 0])
    from_constraints(A_ub=[[123456789, 123456788]], b_ub=[123456788])
    assert not recwarn
    with pytest.warns(UserWarning, match="equality 1 has coefficients of more than six digits"):
        from_constraints(A_eq=[[1, 1], [123456789, 123456788]], b_eq=[1, 123456788])


@given(st.integers(0, 9999), st.sampled_from([1, 0.7]))
@settings(max_examples=80)
def test_a_description_that_is_found_is_exactly_the_hull(seed, factor):
    rng = np.random.default_rng(seed)
    rows = rng.choice([0, 1, -1], (rng.integers(2, 6), 5), p=[0.5, 0.4, 0.1])
    sides = rows @ rng.integers(0, 2, 5) + rng.choice([0, 0.5, 1], len(rows))
    found = from_constraints(A_ub=factor * rows, b_ub=factor * sides).description()
    if found is not None:
        actions, matrix = zoo.points(5, lambda x: (rows @ x <= sides).all()), found.A_ub.toarray()
        assert np.array_equal(zoo.points(5, lambda x: (matrix @ x <= found.b_ub).all()), actions)
        for size in range(2, len(rows) + 1):
            parts = (itertools.combinations(range(length), size) for length in rows.shape)
            minors = [matrix[np.ix_(*places)] for places in itertools.product(*parts)]
            assert np.abs(np.linalg.det(minors)).max() < 1.5


@pytest.mark.parametrize(
    "rows",
    [
        nx.incidence_matrix(nx.complete_graph(4, nx.DiGraph), oriented=True).toarray(),
        nx.incidence_matrix(nx.complete_bipartite_graph(3, 4)).toarray(),
        nx.incidence_matrix(nx.complete_bipartite_graph(3, 4)).toarray().T,
        np.array([np.roll([1, 1, 1, 0, 0, 0, 0], shift) for shift in range(5)]),
        np.array([np.arange(16) % 2**depth == at for depth in range(4) for at in range(2**depth)]),
    ],
    ids=["flows", "matchings", "covers", "intervals", "laminar"],
)
def test_a_unimodular_matrix_is_its_own_description_without_a_promise(rows):
    both_ways = np.vstack([rows, -1.0 * rows])
    assert from_constraints(A_ub=both_ways, b_ub=np.ones(len(both_ways))).description() is not None


@pytest.mark.parametrize(("name", "count"), [("p0033", 10_746), ("stein27", 367_525)])
def test_listing_finds_the_known_number_of_points_and_agrees_with_highs(shared_data, name, count):
    model = read_model(shared_data / "models" / f"{name}.mps")
    assert model._listing._heads.shape[1] == count
    cost = np.random.default_rng(0).normal(size=model.dim)
    assert np.array_equal(model.minimize(cost), model._optimizer.solve(cost))


def test_a_system_with_too_many_points_to_list_goes_to_highs():
    weights, cost = np.arange(1, 41), np.random.default_rng(0).normal(size=40)
    polytope = from_constraints(A_ub=[weights], b_ub=[200])
    assert np.array_equal(polytope.minimize(cost), Knapsack(weights, 200).minimize(cost))
    assert polytope._listing is None

"""Equal sets give equal steps, however their rows are written."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import polytopes
from ftrlcvx import ExactSolver, FastSolver, NegativeEntropy
from ftrlcvx.solvers.described._rows import rows_of
from polytopes.interface import NormalEquations
from tests.solvers.problems import REGULARIZERS, SETS, grid, known_step, worst_error

both = pytest.mark.parametrize("Solver", [ExactSolver, FastSolver])


def promised(**rows):
    return polytopes.from_constraints(**rows, integral=True)


@both
@pytest.mark.parametrize("build", [promised, polytopes.from_inequalities])
@pytest.mark.parametrize("kind", ["eq", "ub"])
def test_the_rounding_of_a_decimal_row_is_no_probability(Solver, build, kind):
    """Three coordinates share 3 - x_3 - x_4, at the price at which the entropy's slope is 1."""
    polytope = build(**{f"A_{kind}": [[0.7] * 5], f"b_{kind}": [2.1]})
    x = Solver(polytope, NegativeEntropy()).solve(np.array([0, 0, 0, 50, 60]) - 100).x
    assert worst_error(x, np.exp([0, 0, 0, -50, -60])) < 1e-7


@both
@settings(max_examples=15)
@given(
    seed=st.integers(0, 2**32),
    kind=st.sampled_from(["mset", "at most", "paths", "rankings", "matchings", "product"]),
    name=st.sampled_from(["hybrid", "entropy", "power"]),
)
def test_rows_that_are_scaled_and_mixed_by_decimals_give_the_same_steps(Solver, seed, kind, name):
    polytope, rng = SETS[kind](), np.random.default_rng(seed)
    rows = polytope.description()
    mix = np.triu(rng.integers(1, 100, (rows.b_eq.size,) * 2) / 10)
    mix *= np.tri(len(mix), k=rng.integers(2)) * 10.0 ** rng.integers(-3, 4, (len(mix), 1))
    scale = np.diag(rng.integers(1, 10_000, rows.b_ub.size) / 1000)
    decimal = promised(
        A_eq=mix @ rows.A_eq, b_eq=mix @ rows.b_eq, A_ub=scale @ rows.A_ub, b_ub=scale @ rows.b_ub
    )
    cost, weights, x = known_step(polytope, name, rng)
    assert worst_error(Solver(decimal, REGULARIZERS[name][0]).solve(cost, weights).x, x) < 1e-7


@both
@pytest.mark.parametrize(
    ("rows", "sides", "by_description"),
    [
        ([[np.pi] * 3 + [np.e] * 2, [0, 0, 0, 1, 1]], [2 * np.pi + np.e, 1], False),
        ([[np.pi] * 3 + [np.e] * 2, [0, 0, 0, 1, 1], [1] * 5], [2 * np.pi + np.e, 1, 3], True),
        (np.float32([[0.7] * 5, [0, 0, 0, 1, 1]]), np.float32([2.1, 1]), True),
    ],
)
def test_a_row_that_cannot_be_made_whole_is_not_solved_over(Solver, rows, sides, by_description):
    class Written(polytopes.Polytope):
        minimize = polytopes.Product(polytopes.MSet(3, 2), polytopes.MSet(2, 1)).minimize

        def description(self):
            return polytopes.Description(A_eq=rows, b_eq=sides)

    solution = Solver(Written(5), NegativeEntropy()).solve([0, 0, 50, 0, 0])
    assert (solution.decomposition is None) == by_description
    assert worst_error(solution.x, np.array([1, 1, np.exp(-50), 0.5, 0.5])) < 1e-7


@pytest.mark.parametrize(("side", "is_needed"), [(np.pi + np.e, True), (6, False)])
def test_an_inequality_that_is_not_whole_is_dropped_unless_an_action_meets_it(side, is_needed):
    polytope = promised(A_eq=[[1, 1, 1]], b_eq=[2], A_ub=[[np.pi, np.e, 1]], b_ub=[side])
    rows = rows_of(polytope)
    assert rows is None if is_needed else rows.matrix.shape == (1, 3)


@pytest.mark.filterwarnings("ignore:equality .* more than six digits")
@pytest.mark.parametrize("mixed", [1, 3, 36])
def test_600_redundant_equalities_take_few_factorisations(mixed, monkeypatch):
    paths, rng = grid(6), np.random.default_rng(0)
    rows, mix = paths.description(), np.zeros((600, 36))
    for row in mix:
        row[rng.choice(36, mixed, replace=False)] = rng.normal(size=mixed)
    mix = np.vstack([mix, np.eye(36)])
    polytope = promised(A_eq=mix @ rows.A_eq, b_eq=mix @ rows.b_eq)
    sizes, factor = [], NormalEquations.factor
    monkeypatch.setattr(
        NormalEquations,
        "factor",
        lambda self, diagonal, active: sizes.append(active.size) or factor(self, diagonal, active),
    )
    solver = ExactSolver(polytope, REGULARIZERS["hybrid"][0])
    assert len(sizes) <= 20
    cost, weights, x = known_step(paths, "hybrid", rng)
    solution = solver.solve(cost, weights)
    assert solution.method == "conic"
    assert worst_error(solution.x, x) < 1e-7


def test_one_wrong_side_among_many_redundant_equalities_leaves_the_set_empty():
    with pytest.raises(ValueError, match="the set is empty"):
        promised(A_eq=np.ones((50, 4)), b_eq=[2] * 30 + [3] + [2] * 19)

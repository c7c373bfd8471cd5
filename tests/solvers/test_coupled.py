"""Regularizers that couple coordinates, on steps built backwards from their gradient."""

import cvxpy as cp
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ftrlcvx
import polytopes
from ftrlcvx import (
    FTRL,
    Convex,
    ExactSolver,
    FastSolver,
    Hybrid,
    Mapped,
    NegativeEntropy,
    Separable,
    Tsallis,
)
from polytopes.interface import all_actions
from tests.solvers.problems import grid, worst_error

both = pytest.mark.parametrize("Solver", [ExactSolver, FastSolver])
ENTROPY = NegativeEntropy()
GROUPS = np.kron(np.eye(2), np.ones(3))


def through_nodes(polytope):
    """A row for each node, with 1 at the edges that enter it, or that meet it in a matching."""
    ends = slice(1, 2) if isinstance(polytope, polytopes.Paths) else slice(2)
    nodes = sorted({node for edge in polytope.labels for node in edge})
    return np.array([[node in edge[ends] for edge in polytope.labels] for node in nodes], float)


def mixture(polytope, rng, least):
    actions = all_actions(polytope, 10_000)
    shares = least ** rng.random(len(actions))
    shares[rng.random(len(actions)) < 0.6] *= least
    return shares @ actions / shares.sum()


def problem(kind):
    """Return a set, psi, the matrix, and psi's derivative."""
    if kind == "groups":
        return polytopes.MSet(6, 3), ENTROPY, GROUPS, lambda y: 1 + np.log(y)
    if kind == "signed":
        psi = Separable(lambda y: cp.multiply([1, 3], cp.square(y)))
        matrix = np.array([[0.3, -1.7, 0, 2, 0], [1, 1, -1, 0, 0.25]])
        return polytopes.AtMost(5, 3), psi, matrix, lambda y: 2 * np.array([1, 3]) * y
    polytope = grid(3) if kind == "nodes" else polytopes.Matchings(nx.complete_graph(4))
    return polytope, Tsallis(), through_nodes(polytope), lambda y: -0.5 / np.sqrt(y + (y == 0))


@both
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32), kind=st.sampled_from(["groups", "signed", "nodes", "oracle"]))
def test_a_sum_over_linear_maps_is_solved_exactly(Solver, seed, kind):
    (polytope, psi, matrix, slope), rng = problem(kind), np.random.default_rng(seed)
    x, weights = mixture(polytope, rng, 1e-5), np.exp(rng.normal(size=polytope.dim))
    cost = weights * 0.5 / np.sqrt(x) - 1.5 * 2 * slope(matrix @ x) @ matrix
    solver = Solver(polytope, Tsallis() + 2 * Mapped(psi, matrix))
    solution = solver.solve(cost, [weights, np.full(polytope.dim, 1.5)])
    assert solution.refined
    assert worst_error(solution.x, x) < 1e-7


@both
def test_maps_that_are_single_coordinates_need_no_other_term(Solver):
    """Within a group x is a softmax, and the groups' masses are a softmax of half the scale."""
    cost = np.array([0, 1, 40, 90, 91, 150.0])
    nested = Mapped(ENTROPY, np.vstack([GROUPS, np.eye(6)]))
    sums = GROUPS @ np.exp(-cost)
    expected = np.exp(-cost) * (sums**-0.5 @ GROUPS) / np.sqrt(sums).sum()
    assert worst_error(Solver(polytopes.MSet(6, 1), nested).solve(cost).x, expected) < 1e-7


@pytest.mark.parametrize(
    "polytope", [polytopes.MSet(6, 2), polytopes.SpanningTrees(nx.complete_graph(4)), grid(3)]
)
@pytest.mark.parametrize("with_entropy", [False, True])
def test_any_convex_expression_is_solved_to_the_conic_solvers_accuracy(polytope, with_entropy):
    rng, dim = np.random.default_rng(0), polytope.dim
    root, x = rng.normal(size=(dim + 2, dim)), mixture(polytope, rng, 0.3)
    regularizer = Convex(lambda x: cp.sum_squares(root @ x) + cp.log_sum_exp(x))
    cost = -2 * root.T @ root @ x - np.exp(x) / np.exp(x).sum() - with_entropy * (1 + np.log(x))
    solver = ExactSolver(polytope, regularizer + ENTROPY if with_entropy else regularizer)
    solution = solver.solve(cost)
    assert not solution.refined
    assert solution.x == pytest.approx(x, abs=1e-4)
    assert 0 < solution.gap < 1e-4

    def objective(z):
        entropy = with_entropy * -cp.sum(cp.entr(z)).value
        return cost @ z + np.sum((root @ z) ** 2) + np.log(np.exp(z).sum()) + entropy

    other = mixture(polytope, rng, 0.01)
    assert 0 <= solver.gap(cost, other) - (objective(other) - objective(x)) < 1e-4


def test_a_kink_is_solved_too():
    """Leaning to the first coordinate saves 1 per unit, and raises the maximum by 3."""
    regularizer = Convex(lambda x: 3 * cp.max(x) + cp.sum_squares(x))
    x = ExactSolver(polytopes.MSet(3, 1), regularizer).solve([-1, 0, 9]).x
    assert x == pytest.approx([0.5, 0.5, 0], abs=1e-6)


def test_masses_on_a_set_without_a_description_are_unrefined_and_say_so():
    trees = polytopes.SpanningTrees(nx.complete_graph(4))
    x, regularizer = (
        mixture(trees, np.random.default_rng(1), 0.3),
        ENTROPY + Mapped(ENTROPY, GROUPS),
    )
    solution = ExactSolver(trees, regularizer).solve(-np.log(x) - np.log(GROUPS @ x) @ GROUPS)
    assert not solution.refined
    assert solution.x == pytest.approx(x, abs=1e-4)
    with pytest.warns(UserWarning, match="not exact"):
        FTRL(trees, regularizer)
    with pytest.raises(ValueError, match="0 or 1 at every action"):
        FastSolver(trees, regularizer)


@pytest.mark.filterwarnings("ignore:.*not exact")
@pytest.mark.parametrize("polytope", [polytopes.Routes(nx.cycle_graph(6), 0, 3), grid(3)])
def test_learners_play_alike_with_maps_and_with_their_expression(polytope):
    matrix = np.random.default_rng(0).random((2, polytope.dim))
    terms = Mapped(Separable(cp.square), matrix), Convex(lambda x: cp.sum_squares(matrix @ x))
    exact, conic = (FTRL(polytope, Hybrid() + t, loss_range=(0, 1), seed=0) for t in terms)
    for learner in (exact, conic):
        for _ in range(3):
            learner.update(learner.select(), np.linspace(0, 1, polytope.dim))
    closed = polytope.labels[:1]
    assert exact.marginals() == pytest.approx(conic.marginals(), abs=1e-4)
    assert exact.marginals(closed) == pytest.approx(conic.marginals(closed), abs=1e-4)


def test_a_checkpoint_knows_its_maps(tmp_path):
    def learner(matrix):
        regularizer = Hybrid() + Mapped(ENTROPY, matrix)
        return FTRL(polytopes.MSet(6, 2), regularizer, solver=FastSolver, audit=5, seed=0)

    first, second = learner(GROUPS), learner(GROUPS)
    ftrlcvx.simulate(first, ftrlcvx.Stochastic(np.linspace(-0.5, 0.5, 6)), 20, seed=0)
    first.save(tmp_path / "saved")
    second.restore(tmp_path / "saved")
    assert second.select() == first.select()
    with pytest.raises(ValueError, match="regularizer"):
        learner(np.roll(GROUPS, 1, axis=1)).restore(tmp_path / "saved")


SIX, GROUPED = polytopes.MSet(6, 3), ENTROPY + Mapped(ENTROPY, GROUPS)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: ExactSolver(SIX, ENTROPY + Mapped(Hybrid(), GROUPS)), "row 0 .* from 0 to 3"),
        (lambda: ExactSolver(SIX, ENTROPY + Mapped(Tsallis(), -GROUPS)), "from -3 to 0"),
        (lambda: ExactSolver(SIX, Mapped(ENTROPY, GROUPS)), "no strictly convex term"),
        (lambda: ExactSolver(polytopes.MSet(5, 1), GROUPED), "6 coordinates, but the set has 5"),
        (lambda: ExactSolver(SIX, GROUPED).solve(np.ones(6), np.arange(1, 7)), "one weight for"),
        (lambda: ExactSolver(SIX, Convex(cp.square)), "one cvxpy number"),
        (lambda: ExactSolver(SIX, Convex(lambda x: cp.sum(cp.sqrt(x)))), "it is concave"),
        (lambda: ExactSolver(SIX, Convex(lambda x: cp.norm(x - cp.Variable()))), "no variable"),
        (lambda: FastSolver(SIX, Convex(cp.sum_squares)), "use ExactSolver"),
        (lambda: Mapped(ENTROPY, [[1, np.nan]]), "row 0, column 1"),
        (lambda: Mapped(ENTROPY, pd.DataFrame(GROUPS)), "by position"),
        (lambda: Mapped(GROUPED, GROUPS), "a regularizer of one number"),
        (lambda: ftrlcvx.MirrorDescent(SIX, GROUPED), "a sum over coordinates"),
        (lambda: ftrlcvx.verify(FastSolver, SIX, GROUPED), "a sum over coordinates"),
    ],
)
def test_what_cannot_be_solved_is_refused_by_cause(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()

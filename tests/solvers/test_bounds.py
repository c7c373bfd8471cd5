"""x <= 1 as a constraint that binds, on descriptions whose rows do not imply it."""

import numpy as np
import pytest

from ftrlcvx import ExactSolver, FastSolver, NegativeEntropy, Tsallis
from tests.solvers.bounded import SETS, actions_of, assignment, bounded_step, nested_quotas
from tests.solvers.problems import REGULARIZERS, worst_error

pytestmark = pytest.mark.parametrize("Solver", [ExactSolver, FastSolver])


@pytest.mark.parametrize("kind", SETS)
@pytest.mark.parametrize("name", ["hybrid", "root", "entropy", "barrier"])
def test_steps_built_backwards_are_found_over_the_description(Solver, name, kind):
    polytope, rng = SETS[kind](), np.random.default_rng(0)
    solver, actions = Solver(polytope, REGULARIZERS[name][0]), actions_of(polytope)
    for _ in range(4):
        cost, weights, x = bounded_step(polytope, actions, name, rng)
        solution = solver.solve(cost, weights)
        assert solution.decomposition is None
        assert worst_error(solution.x, x) < 1e-7


@pytest.mark.parametrize("name", ["root", "entropy"])
def test_a_30_by_30_assignment_with_a_full_diagonal_is_solved(Solver, name):
    """Each row and column has a 1, and two more spread over it by a circulant pattern."""
    (regularizer, derivative, _), rng = REGULARIZERS[name], np.random.default_rng(0)
    shares = rng.random(29) ** 6
    first = np.append(1, 2 * shares / shares.sum())
    x = np.array([np.roll(first, shift) for shift in range(30)])
    normal = rng.normal(0, 9, (30, 1)) + rng.normal(0, 9, 30) - np.diag(rng.uniform(0, 5, 30))
    cost = normal.ravel() - [float(derivative(value)) for value in x.ravel()]
    solution = Solver(assignment(30, 3), regularizer).solve(cost)
    assert solution.decomposition is None
    assert worst_error(solution.x, x.ravel()) < 1e-7


@pytest.mark.parametrize("regularizer", [Tsallis(), NegativeEntropy()], ids=repr)
def test_nested_quotas_on_256_coordinates_stay_on_the_description(Solver, regularizer):
    polytope, cost = nested_quotas(6), np.random.default_rng(0).normal(-3, 4, 256)
    solution = Solver(polytope, regularizer).solve(cost)
    assert solution.decomposition is None
    assert (solution.x == 1).any()
    # At the minimum, the gradient is a cost for which no action is cheaper than x.
    gradient = cost + regularizer.derivative(solution.x, 1 - solution.x)
    assert gradient @ solution.x == pytest.approx(gradient @ polytope.minimize(gradient), rel=1e-9)

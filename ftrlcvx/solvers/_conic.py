"""Running conic problems on cvxpy's back ends."""

import warnings
from typing import Any

import cvxpy as cp

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers._solution import SolverError

_DEFAULT_ORDER = ("CLARABEL", "ECOS", "SCS")
_WITH_POWER_CONES = {"CLARABEL", "SCS", "MOSEK"}

# A point that Newton's method will refine need only be near: past six digits, a conic solver
# spends its time on the large coordinates and leaves the small ones as wrong as before.
_ROUGH: dict[str, dict[str, Any]] = {
    "CLARABEL": {
        "tol_gap_abs": 1e-6,
        "tol_gap_rel": 1e-6,
        "tol_feas": 1e-6,
        "iterative_refinement_enable": False,
    },
    "ECOS": {"abstol": 1e-6, "reltol": 1e-6, "feastol": 1e-6},
    "SCS": {"eps": 1e-5, "max_iters": 2_500},
}

# A point that is the final answer gets what these back ends can reach in double precision.
_TIGHT: dict[str, dict[str, Any]] = {
    "CLARABEL": {"tol_gap_abs": 1e-11, "tol_gap_rel": 1e-11, "tol_feas": 1e-11},
    "ECOS": {"abstol": 1e-10, "reltol": 1e-10, "feastol": 1e-10, "max_iters": 200},
    "SCS": {"eps": 1e-9},
}


def backends(backend: str | None) -> tuple[str, ...]:
    """Return the back ends to try, in order: the one named, or else the installed defaults."""
    installed = cp.installed_solvers()
    if backend is None:
        return tuple(name for name in _DEFAULT_ORDER if name in installed)
    if not isinstance(backend, str):
        raise TypeError(f"backend must be the name of a cvxpy solver, not {backend!r}")
    if backend.upper() not in installed:
        raise ValueError(
            f"the back end {backend!r} is not installed; cvxpy has {', '.join(installed)}"
        )
    if not _has_exponential_cone(backend.upper()):
        raise ValueError(f"the back end {backend!r} has no exponential cone; try CLARABEL")
    return (backend.upper(),)


def _has_exponential_cone(backend: str) -> bool:
    try:
        cp.Problem(cp.Maximize(cp.entr(cp.Variable()))).get_problem_data(backend)
    except cp.SolverError:
        return False
    return True


def penalty(
    regularizer: Regularizer, x: cp.Expression, weights: Any, backend: str
) -> cp.Expression:
    """Return sum_i weights_i psi(x_i), in the cones that the back end has."""
    if backend in _WITH_POWER_CONES:
        return weights @ regularizer.expression(x)
    return weights @ regularizer._second_order_expression(x)


def run(problem: cp.Problem, backend: str, *, reuse: bool, tight: bool = False) -> None:
    """Solve a problem, leaving the point in its variables. A certificate judges it later.

    Args:
        problem: The problem.
        backend: The cvxpy solver's name.
        reuse: Compile once for all values of the parameters. That takes quadratic memory.
        tight: Whether the point is the final answer, or only a start for the refinement.
    """
    settings = (_TIGHT if tight else _ROUGH).get(backend, {})
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Solution may be inaccurate|Power atom with exponent")
        # cvxpy evaluates the objective at the point, which may lie a hair outside the domain.
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            # Without a warm start, the answer and the settings do not depend on earlier calls.
            problem.solve(solver=backend, warm_start=False, ignore_dpp=not reuse, **settings)
        except cp.SolverError as error:
            raise SolverError(" ".join(str(error).split(" Try another")[0].split())) from error
    if problem.status not in cp.settings.SOLUTION_PRESENT:
        raise SolverError(f"the conic solve ended with status {problem.status}")

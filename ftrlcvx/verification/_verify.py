"""Holding a candidate solver against the exact one."""

from collections.abc import Callable

from numpy.typing import ArrayLike

from ftrlcvx._output._progress import tracked
from ftrlcvx.regularizers import Regularizer
from ftrlcvx.regularizers._check import as_regularizer
from ftrlcvx.solvers import ExactSolver, Solution
from ftrlcvx.solvers._accuracy import ACCURACY, NEGLIGIBLE
from ftrlcvx.verification._calls import Caller, as_rows
from ftrlcvx.verification._diagnosis import diagnose
from ftrlcvx.verification._judge import Judge
from ftrlcvx.verification._records import Tolerances
from ftrlcvx.verification._replay import reproduce
from ftrlcvx.verification._report import Report
from ftrlcvx.verification._trials import LARGEST_COST, solve_exactly, standard_trials
from polytopes import Polytope
from polytopes.interface import as_polytope
from polytopes.support import Seed, as_count, as_flag, as_generator

# Errors of ACCURACY move the objective by about that share of its terms, and should not fail here.
MAX_EXCESS = 10 * ACCURACY
_TOO_STRICT = f"The exact solver promises {ACCURACY:g}: a smaller error may be its own."


def verify(
    candidate: Callable[..., ArrayLike | Solution],
    polytope: Polytope,
    regularizer: Regularizer | None = None,
    *,
    seed: Seed = 0,
    horizon: float = 1e7,
    costs: ArrayLike | None = None,
    max_error: float = ACCURACY,
    max_violation: float = ACCURACY,
    max_excess: float = MAX_EXCESS,
    negligible: float = NEGLIGIBLE,
    progress: bool = False,
) -> Report:
    """Hold a solver of the FTRL step against the exact one, on costs that expose real bugs.

    The step is x = argmin <cost, x> + sum_i psi(x_i) over the polytope. Whatever the candidate
    does wrong, raising included, is a finding in the report. After a finding it is called
    again, to learn whether the fault needs the calls that came before.

    Args:
        candidate: Maps a cost vector to x, or to a `Solution`. A mapping or a Series is read
            by label.
        polytope: The action set.
        regularizer: psi. The default is `Hybrid()`.
        seed: For the costs; anything that `numpy.random.default_rng` takes.
        horizon: The last round whose costs are tried. They are about its square root in size.
        costs: Costs of your own, one per row, to try in order instead of the standard ones.
            A DataFrame's columns are matched to the labels.
        max_error: The largest |x_i / exact_i - 1| allowed. `math.inf` turns a test off.
        max_violation: How far x may lie outside the polytope.
        max_excess: By how much the objective may exceed its minimum, over the size of its terms.
        negligible: A coordinate is right if both it and its exact value are no larger than this.
        progress: Whether to show a progress bar.

    Example:
        >>> import numpy as np
        >>> from polytopes import Hypercube
        >>> from ftrlcvx.regularizers import NegativeEntropy
        >>> def closed_form(cost):
        ...     return np.exp(np.minimum(0, -1 - cost))
        >>> verify(closed_form, Hypercube(2), NegativeEntropy(), horizon=100).passed
        True
    """
    caller = Caller(candidate, "candidate", as_polytope(polytope))
    tolerances = Tolerances(
        max_error=max_error,
        max_violation=max_violation,
        max_excess=max_excess,
        negligible=negligible,
    )
    rng, progress = as_generator(seed), as_flag(progress, "progress")
    horizon = as_count(horizon, "horizon", least=1)
    if horizon > LARGEST_COST**2:
        raise ValueError(f"horizon must be at most {LARGEST_COST**2:g}, not {horizon:g}")
    regularizer = as_regularizer(regularizer)
    solver = ExactSolver(polytope, regularizer)
    judge = Judge(polytope, regularizer, tolerances)

    if costs is None:
        source = standard_trials(solver, horizon, rng)
    else:
        rows = as_rows(costs, polytope, "costs")
        source = (solve_exactly(solver, "given", cost) for cost in rows)
    # Each solver makes all its calls in a row, so that each is timed with warm processor caches.
    trials = list(tracked(source, progress, desc="exact solver", unit=" costs", leave=False))
    calls = tracked(trials, progress, desc="candidate", total=len(trials), leave=False)
    replies = [caller(trial.cost) for trial in calls]
    checks = tuple(map(judge.check, trials, replies))

    reproduction, history = reproduce(caller, checks)
    return Report(
        subject=f"{polytope!r} with {regularizer!r}",
        findings=tuple(finding for check in checks for finding in check.findings),
        checks=checks,
        tolerances=tolerances,
        causes=(*diagnose(checks, polytope, regularizer), *history),
        doubts=tuple(judge.doubts(trials, checks)),
        notes=(*caller.side_effects, *[_TOO_STRICT] * (tolerances.max_error < ACCURACY)),
        reproduction=reproduction,
    )

"""Checking that a sampler draws true actions with the right marginals."""

import functools
import math
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx.solvers import ExactSolver
from ftrlcvx.verification._binomial import accepted_counts
from ftrlcvx.verification._calls import Caller
from ftrlcvx.verification._findings import Finding
from ftrlcvx.verification._inputs import as_rows
from ftrlcvx.verification._sampler_report import SamplerCheck, SamplerReport
from polytopes import Polytope
from polytopes._arrays import Vector, as_count, as_real, frozen

# Distinct draws whose membership is remembered, since asking may take an integer program.
REMEMBERED_ACTIONS = 4096


def verify_sampler(
    sampler: Callable[[Vector, np.random.Generator], ArrayLike],
    polytope: Polytope,
    *,
    seed: int = 0,
    points: ArrayLike | None = None,
    draws: int = 5000,
    false_alarm: float = 1e-6,
) -> SamplerReport:
    """Check that a sampler's draws are actions, and that their mean is x.

    Each coordinate's count of ones is held against Binomial(draws, x_i) by an exact two-sided
    test, and the tests share `false_alarm` equally. So the rate holds however small x_i is, and
    however the coordinates of one draw depend on each other.

    Args:
        sampler: `sampler(x, rng)` returns a 0/1 vector, drawn with a numpy Generator.
        polytope: The action set.
        seed: Decides the points and the generators.
        points: Points of the polytope, one per row, to try instead of the standard ones: FTRL
            steps from round 1 to round 1e7, a vertex, and a mixture of two vertices.
        draws: How many draws to take at each point. Four times as many show half the bias.
        false_alarm: The probability, at most, that a correct sampler fails.

    Example:
        >>> from polytopes import MSet
        >>> def toss(x, rng):
        ...     return rng.random(x.size) < x
        >>> verify_sampler(toss, MSet(4, 2), points=[[0.5] * 4]).findings[0].kind
        'not an action'
    """
    caller = Caller(sampler, "sampler")
    if not isinstance(polytope, Polytope):
        raise TypeError(f"polytope must be a Polytope, not a {type(polytope).__name__}")
    seed, draws = as_count(seed, "seed"), as_count(draws, "draws", least=1)
    false_alarm = as_real(false_alarm, "false_alarm")
    if not 0 < false_alarm < 1:
        raise ValueError(f"false_alarm must lie between 0 and 1, not {false_alarm}")
    named = _standard_points(polytope, seed) if points is None else _given_points(polytope, points)

    @functools.lru_cache(REMEMBERED_ACTIONS)
    def is_action(packed: bytes) -> bool:
        return polytope.contains(np.unpackbits(np.frombuffer(packed, np.uint8), count=polytope.dim))

    level = false_alarm / (len(named) * polytope.dim)
    checks = []
    for index, (name, x) in enumerate(named.items(), start=1):
        rng = np.random.default_rng((seed, index))
        counts, taken, finding = _draw(caller, x, rng, draws, is_action)
        finding = finding or _bias(polytope, x, counts, draws, level)
        checks.append(SamplerCheck(name, frozen(x), (seed, index), taken, frozen(counts), finding))
    notes = (_sensitivity(draws, level), *caller.side_effects())
    return SamplerReport(repr(polytope), tuple(checks), false_alarm, notes)


def _standard_points(polytope: Polytope, seed: int) -> dict[str, Vector]:
    rng = np.random.default_rng(seed)
    solver = ExactSolver(polytope)
    points = {
        f"round {t:,}": solver.solve(math.sqrt(t - 1) * rng.uniform(-1, 1, polytope.dim)).x
        for t in (1, 10, 1000, 10**7)
    }
    direction = rng.normal(size=polytope.dim)
    one, other = polytope._vertex(direction), polytope._vertex(-direction)
    return {**points, "a vertex": one, "between two vertices": (one + 3 * other) / 4}


def _given_points(polytope: Polytope, points: ArrayLike) -> dict[str, Vector]:
    named = {f"points[{i}]": x for i, x in enumerate(as_rows(points, polytope.dim, "points"))}
    for name, x in named.items():
        if not polytope.contains(x):
            raise ValueError(f"{name} lies outside the polytope, so no sampler has that mean")
    return named


def _draw(
    caller: Caller,
    x: Vector,
    rng: np.random.Generator,
    draws: int,
    is_action: Callable[[bytes], bool],
) -> tuple[Vector, int, Finding | None]:
    """Count each coordinate's ones. Stop at a draw that is no action, and say what it was."""
    counts = np.zeros(x.size)
    for taken in range(1, draws + 1):
        reply = caller(x, rng)
        if reply.x is None:
            return counts, taken, reply.finding
        ones = reply.x == 1
        if (reply.x != ones).any():
            index = (reply.x != ones).argmax()
            message = f"entry {index} is {reply.x[index]}, not 0 or 1"
            return counts, taken, Finding("not an action", message)
        if not is_action(np.packbits(ones).tobytes()):
            message = f"the set has no action with ones just at {np.flatnonzero(ones).tolist()}"
            return counts, taken, Finding("not an action", message)
        counts += ones
    return counts, draws, None


def _bias(
    polytope: Polytope, x: Vector, counts: Vector, draws: int, level: float
) -> Finding | None:
    least, most = accepted_counts(draws, x, level)
    beyond = np.maximum(least - counts, counts - most)
    i = beyond.argmax()
    if beyond[i] <= 0:
        return None
    return Finding(
        "biased",
        f"coordinate {polytope.labels[i]!r} came up {counts[i]:,.0f} times, while chance explains "
        f"{least[i]:,} to {most[i]:,} for its x of {x[i]:.4g}",
    )


def _sensitivity(draws: int, level: float) -> str:
    least, most = accepted_counts(draws, np.array([0.5, 1e-8]), level)
    return (
        f"A small bias goes unseen: for x = 0.5 any frequency from {least[0] / draws:.3f} "
        f"to {most[0] / draws:.3f} passes, and for x = 1e-08 one up to {most[1] / draws:.2g}."
    )

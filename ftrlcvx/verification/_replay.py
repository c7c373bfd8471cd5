"""Turning a wrong answer into code that reruns it, with the earlier calls it depends on."""

from collections.abc import Sequence

import numpy as np

from ftrlcvx.solvers._accuracy import ACCURACY, NEGLIGIBLE
from ftrlcvx.verification._calls import Caller
from ftrlcvx.verification._display import literal
from ftrlcvx.verification._records import Check
from ftrlcvx.verification._report import severity

# A rerun must repeat an answer this closely: above the rounding that a converged warm start
# leaves, and well below an error that counts.
SAME_ANSWER = 1e-9
# An answer that varies by less than this share of its error does not owe the error to its history.
SAME_FAULT = 1e-3


def reproduce(caller: Caller, checks: Sequence[Check]) -> tuple[str | None, list[str]]:
    """Return code that reruns the worst call, and sentences on the earlier calls it needs."""
    index = checks.index(max(checks, key=severity))
    if not checks[index].findings:
        return None, []
    calls, sentences = [index], []
    source = _call_with_same_answer(checks, index)
    if source is not None:
        calls = [source, index]
    # Different costs often round to one vertex, so that is no sign of a cache.
    if source is not None and not np.isin(np.asarray(checks[index].x), (0, 1)).all():
        sentences.append(
            f"A stale cache, or a fixed fallback: the answer to call {index} is, bit for bit, "
            f"the one that was right for call {source}, which had another cost."
        )
    if _history_matters(caller, checks):
        calls = _with_history(caller, checks, calls)
        sentences.append(
            "The same cost gets different answers at different times: look at the warm start, "
            "or at other state that is kept between calls."
        )
    return _source_code([checks[call] for call in calls], index), sentences


def _source_code(run: Sequence[Check], index: int) -> str:
    *earlier, last = run
    after = f", after {len(earlier)} of the calls before it" if earlier else ""
    lines = [
        f"# The worst case: call {index}{after}. Paste it after defining a fresh `candidate`.",
        "import numpy as np",
        "costs = [",
        *(literal(check.cost, "    ", ",") for check in run),
        "]",
    ]
    if last.exact is not None:
        lines.append(literal(last.exact, "exact = np.array(", ")"))
    lines += ["for cost in costs:", "    x = candidate(np.array(cost))"]
    lines.append("print(x)" if last.exact is None else 'print(x, exact, sep="\\n")')
    return "\n".join(lines)


def _call_with_same_answer(checks: Sequence[Check], index: int) -> int | None:
    """Return an earlier call whose right answer came back, bit for bit, at this one."""
    x = checks[index].x
    for earlier, check in enumerate(checks[:index]):
        if x is not None and check.x is not None and not check.findings and (check.x == x).all():
            return earlier
    return None


def _history_matters(caller: Caller, checks: Sequence[Check]) -> bool:
    """Return whether any answer changes, enough to count, when the calls are made backwards."""
    return not all(
        _repeats(caller, check, 2 * ACCURACY + SAME_FAULT * np.fmin(check.error, 1))
        for check in reversed(checks)
    )


def _with_history(caller: Caller, checks: Sequence[Check], calls: list[int]) -> list[int]:
    """Add a short stretch of the calls before the last one that brings back its answer.

    The candidate cannot be reset. So a stretch must begin with a call that it got right, as it
    may from a cold start, and must end the same way after each of two unrelated calls. Failing
    that, every call from the first one is needed.
    """
    index = calls[-1]
    unrelated = [extreme(checks, key=lambda check: check.size) for extreme in (min, max)]
    starts = [start for start in range(index, -1, -1) if not checks[min(start, calls[0])].findings]
    # Doubling keeps the number of extra calls proportional to the number of checks.
    for power in range(len(starts).bit_length()):
        stretch = sorted({*calls, *range(starts[2**power - 1], index)})
        run = [checks[call] for call in stretch]
        if all(_gives_same_ending(caller, [other, *run]) for other in unrelated):
            return stretch
    return list(range(index + 1))


def _gives_same_ending(caller: Caller, run: Sequence[Check]) -> bool:
    # Two answers must come back, or a candidate that is by now broken for good would pass.
    return all([_repeats(caller, check, SAME_ANSWER) for check in run][-2:])


def _repeats(caller: Caller, check: Check, tolerance: float) -> bool:
    x = caller(check.cost).x
    if x is None or check.x is None:
        return x is None and check.x is None
    with np.errstate(over="ignore"):
        return np.allclose(x, check.x, rtol=tolerance, atol=NEGLIGIBLE)

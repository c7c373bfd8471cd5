"""Python source that makes some calls of a candidate again."""

from collections.abc import Sequence

from ftrlcvx.verification._candidate import Candidate
from ftrlcvx.verification._display import literal
from ftrlcvx.verification._records import Check


def source_code(run: Sequence[Check], index: int, candidate: Candidate) -> str:
    """Return code that makes these calls. The last of them is call `index` of the report."""
    *earlier, last = run
    after = f", after {len(earlier)} of the calls before it" if earlier else ""
    lines = [f"# The worst case: call {index}{after}.", "import numpy as np"]
    if candidate.program:
        lines += [
            "from ftrlcvx.verification import ExternalSolver",
            f"candidate = {candidate.program!r}.solve",
        ]
    else:
        lines[0] += " Paste it after defining a fresh `candidate`."
    lines += ["costs = [", *(literal(check.cost, "    ", ",") for check in run), "]"]
    weights = [candidate.calling.given(check.cost, check.weights) for check in run]
    loop = ["for cost in costs:", "    x = candidate(np.array(cost))"]
    if any(each is not None for each in weights):
        rows = ("    None," if each is None else literal(each, "    ", ",") for each in weights)
        lines += ["weights = [", *rows, "]"]
        call = f"candidate(np.array(cost), {'weights=' * candidate.calling.by_keyword}np.array(w))"
        if any(each is None for each in weights):
            call += " if w else candidate(np.array(cost))"
        loop = ["for cost, w in zip(costs, weights):", f"    x = {call}"]
    if last.exact is not None:
        lines.append(literal(last.exact, "exact = np.array(", ")"))
    shown = "print(x)" if last.exact is None else 'print(x, exact, sep="\\n")'
    return "\n".join([*lines, *loop, shown])

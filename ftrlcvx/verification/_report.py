"""The report on a candidate solver."""

import math
import statistics
import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING

from ftrlcvx.verification._display import Page, printable
from ftrlcvx.verification._findings import Check, Finding
from ftrlcvx.verification._outcome import PagedOutcome
from ftrlcvx.verification._tolerances import Tolerances
from polytopes.support.reports import Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = {"inaccurate": "error", "infeasible": "violation", "suboptimal": "excess"}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Report(PagedOutcome):
    """What `verify` found. Print it, or leave it at the end of a notebook cell.

    Attributes:
        subject: The action set and the regularizer.
        checks: Every call of the candidate, in order.
        tolerances: What was allowed.
        causes: What the pattern of the wrong answers says about their cause.
        doubts: What the exact solver could not judge. A report with doubts never passes.
        notes: Remarks that do not bear on the verdict.
        reproduction: Python source that reruns the worst case, or None if nothing was wrong.
    """

    subject: str
    checks: tuple[Check, ...]
    tolerances: Tolerances
    causes: tuple[str, ...]
    doubts: tuple[str, ...]
    notes: tuple[str, ...]
    reproduction: str | None

    @property
    def verdict(self) -> Verdict:
        """One of "passed", "failed" and, if there are doubts but no findings, "inconclusive"."""
        if self.findings:
            return "failed"
        return "inconclusive" if self.doubts else "passed"

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Everything that was wrong, in the order of the calls."""
        return tuple(finding for check in self.checks for finding in check.findings)

    @property
    def worst(self) -> Check:
        """The first call without a usable answer, or else the one that was furthest off."""
        return self.checks[worst_index(self.checks)]

    @property
    def speedup(self) -> float:
        """The exact solver's median time over the candidate's, where both gave an answer."""
        candidate, exact = _median_times(self.checks)
        return exact / candidate if candidate else math.inf

    def plot(self) -> "Figure":
        """Return a matplotlib figure of each call's error against the size of its cost."""
        from ftrlcvx.verification._plot import plot_errors  # matplotlib is slow to import.

        title = textwrap.shorten(printable(f"{self.verdict.upper()}: {self.subject}"), 80)
        return plot_errors(self.checks, self.tolerances.max_error, title)

    def _page(self) -> Page:
        wrong, calls = sum(bool(check.findings) for check in self.checks), len(self.checks)
        return Page(
            self.verdict,
            f"faults found in {wrong or 'none'} of {calls} answers, on {self.subject}.",
            self._table(),
            {
                "Findings": self._summaries(),
                "Likely cause": self.causes,
                "Could not be judged": self.doubts,
                "Notes": [*self._speed(), *self.notes],
            },
            self.reproduction,
        )

    def _table(self) -> list[list[str]]:
        rows = [["costs", "calls", "wrong", *MEASURES.values(), "time", "exact time"]]
        for family in dict.fromkeys(check.family for check in self.checks):
            checks = [check for check in self.checks if check.family == family]
            rows.append(
                [
                    family,
                    str(len(checks)),
                    str(sum(bool(check.findings) for check in checks)),
                    *(_largest(map(attrgetter(name), checks)) for name in MEASURES.values()),
                    *map(_duration, _median_times(checks)),
                ]
            )
        allowed = self.tolerances
        limits = (allowed.max_error, allowed.max_violation, allowed.max_excess)
        return [*rows, ["allowed", "", "", *(f"{limit:.1e}" for limit in limits), "", ""]]

    def _summaries(self) -> list[str]:
        """Return, for each kind of finding, how often it came up and its worst example."""
        summaries = []
        for kind in dict.fromkeys(finding.kind for finding in self.findings):
            cases = [
                (number, check, finding)
                for number, check in enumerate(self.checks)
                for finding in check.findings
                if finding.kind == kind
            ]
            measure = MEASURES.get(kind)
            sizes = [getattr(check, measure) if measure else 0 for _, check, _ in cases]
            number, check, finding = cases[sizes.index(max(sizes))]
            summaries.append(
                f"{kind} in {len(cases)} of {len(self.checks)} calls. In call {number} "
                f"({check.family}, size {check.size:.2g}): {finding.message}"
            )
        return summaries

    def _speed(self) -> list[str]:
        candidate, exact = _median_times(self.checks)
        if math.isnan(candidate):
            return []
        return [
            f"The candidate has {self.speedup:,.{0 if self.speedup >= 10 else 2}f} times the "
            f"exact solver's speed: a median of {_duration(candidate)} against {_duration(exact)}."
        ]


def worst_index(checks: Sequence[Check]) -> int:
    """Return the position of the worst check, and among equals the first."""

    def severity(index: int) -> tuple[bool, bool, float]:
        check = checks[index]
        distance = next((d for d in (check.error, check.violation) if not math.isnan(d)), 0.0)
        return check.x is None, bool(check.findings), distance

    return max(range(len(checks)), key=severity)


def _median_times(checks: Sequence[Check]) -> tuple[float, float]:
    """Return the candidate's and the exact solver's. A median leaves compilation out."""
    answered = [check for check in checks if check.x is not None and check.exact is not None]
    if not answered:
        return math.nan, math.nan
    return (
        statistics.median(check.seconds for check in answered),
        statistics.median(check.exact_seconds for check in answered),
    )


def _largest(values: Iterable[float]) -> str:
    known = [value for value in values if not math.isnan(value)]
    return f"{max(known):.1e}" if known else "-"


def _duration(seconds: float) -> str:
    if math.isnan(seconds):
        return "-"
    for unit, length in (("us", 1e-6), ("ms", 1e-3)):
        if seconds < 999 * length:
            return f"{seconds / length:.3g} {unit}"
    return f"{seconds:.3g} s"

"""The report on a sampler."""

from dataclasses import dataclass

from ftrlcvx.verification._display import Page, literal
from ftrlcvx.verification._findings import Finding
from ftrlcvx.verification._outcome import PagedOutcome
from polytopes.support import Vector
from polytopes.support.reports import Verdict


@dataclass(frozen=True, kw_only=True, eq=False)
class SamplerCheck:
    """The draws at one point.

    Attributes:
        name: The sort of point, such as "a vertex".
        x: The point.
        seed: That of the generator. Each point has its own, so that it can be rerun alone.
        draws: How many draws were taken. One that is no action is the last.
        counts: How often each coordinate was 1.
        finding: What was wrong, if anything.
    """

    name: str
    x: Vector
    seed: int
    draws: int
    counts: Vector
    finding: Finding | None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SamplerReport(PagedOutcome):
    """What `verify_sampler` found. Print it, or leave it at the end of a notebook cell.

    Attributes:
        subject: The action set.
        checks: One for each point.
        false_alarm: The probability, at most, that a correct sampler fails.
        notes: Remarks that do not bear on the verdict.
    """

    subject: str
    checks: tuple[SamplerCheck, ...]
    false_alarm: float
    notes: tuple[str, ...]

    @property
    def verdict(self) -> Verdict:
        """Either "passed" or "failed"."""
        return "failed" if self.findings else "passed"

    @property
    def findings(self) -> tuple[Finding, ...]:
        """Everything that was wrong, at most one finding for each point."""
        return tuple(check.finding for check in self.checks if check.finding)

    @property
    def reproduction(self) -> str | None:
        """Python source that reruns the first point with a finding, or None if there is none."""
        for check in self.checks:
            if check.finding:
                return "\n".join(
                    [
                        f"# The draws at {check.name}. Paste this after defining `sampler`.",
                        "from copy import copy",
                        "import numpy as np",
                        "import pandas as pd",
                        literal(check.x, "x = np.array(", ")"),
                        f"rng = np.random.default_rng({check.seed})",
                        f"draws = [copy(sampler(x.copy(), rng)) for _ in range({check.draws})]",
                        "print(pd.DataFrame(draws).mean())"
                        if check.finding.kind == "biased"
                        else "print(draws[-1])",
                    ]
                )
        return None

    def _page(self) -> Page:
        table = [["point", "draws", "largest |frequency - x|", "result"]]
        findings = []
        for check in self.checks:
            counted = check.finding is None or check.finding.kind == "biased"
            deviation = f"{abs(check.counts / check.draws - check.x).max():.4f}" if counted else "-"
            result = check.finding.kind if check.finding else "ok"
            table.append([check.name, f"{check.draws:,}", deviation, result])
            if check.finding:
                where = check.name if counted else f"{check.name}, draw {check.draws:,}"
                findings.append(f"{result} ({where}): {check.finding.message}")
        rate = f"A correct sampler fails with probability at most {self.false_alarm:g}."
        return Page(
            self.verdict,
            f"faults found at {len(findings) or 'none'} of {len(self.checks)} points, "
            f"on {self.subject}.",
            table,
            {"Findings": findings, "Notes": [rate, *self.notes]},
            self.reproduction,
        )

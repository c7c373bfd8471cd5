"""What the reports on sets, on solvers and on samplers have in common."""

from abc import ABC, abstractmethod
from typing import Literal, TypeAlias

Verdict: TypeAlias = Literal["passed", "failed", "inconclusive"]


class Outcome(ABC):
    """A report that is true if it passed."""

    @property
    @abstractmethod
    def verdict(self) -> Verdict:
        """One of "passed", "failed" and "inconclusive"."""

    @property
    def passed(self) -> bool:
        """Whether everything could be judged, and nothing was wrong."""
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.passed

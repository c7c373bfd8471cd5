"""What the reports on solvers and on samplers have in common."""

from abc import ABC, abstractmethod

from ftrlcvx.verification._display import Page, Verdict


class Outcome(ABC):
    """A report that prints itself in a terminal and in a notebook, and is true if it passed."""

    @property
    @abstractmethod
    def verdict(self) -> Verdict:
        """One of "passed", "failed" and "inconclusive"."""

    @abstractmethod
    def _page(self) -> Page: ...

    @property
    def passed(self) -> bool:
        """Whether everything could be judged, and nothing was wrong."""
        return self.verdict == "passed"

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()


def assert_passed(report: Outcome) -> None:
    """Raise an AssertionError that holds the whole report, unless the report passed.

    Args:
        report: The result of `verify` or `verify_sampler`.

    Example:
        >>> from ftrlcvx.verification import verify_sampler
        >>> from polytopes import Hypercube
        >>> def toss(x, rng):
        ...     return rng.random(x.size) < x
        >>> assert_passed(verify_sampler(toss, Hypercube(3), points=[[0.1, 0.5, 1.0]]))
    """
    __tracebackhide__ = True  # pytest then points at the caller's line.
    if not isinstance(report, Outcome):
        raise TypeError(
            f"report must come from verify or verify_sampler, not be a {type(report).__name__}"
        )
    if not report.passed:
        raise AssertionError(str(report))

"""Showing a report, and asserting that it passed."""

from abc import abstractmethod

from ftrlcvx.verification._display import Page
from polytopes.support.reports import Outcome


class PagedOutcome(Outcome):
    """A report that prints itself in a terminal and in a notebook."""

    @abstractmethod
    def _page(self) -> Page: ...

    def __repr__(self) -> str:
        return self._page().text()

    def _repr_html_(self) -> str:
        return self._page().html()


def assert_passed(report: Outcome) -> None:
    """Raise an AssertionError that holds the whole report, unless the report passed.

    Args:
        report: The result of `verify`, `verify_sampler` or `polytopes.check`.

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
            "report must come from verify, verify_sampler or polytopes.check, "
            f"not be a {type(report).__name__}"
        )
    if not report.passed:
        raise AssertionError(str(report))

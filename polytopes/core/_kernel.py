"""The mark by which users offer their own code for compiling."""

from types import MethodType
from typing import Any, NamedTuple, TypeVar

from polytopes.core._tolerances import NOISE
from polytopes.support import Indices, Vector, mark_of
from polytopes.support import kernel as mark

_Code = TypeVar("_Code")


def kernel(code: _Code) -> _Code:
    """Mark a function, or each method in a class's body, as fit to compile with numba.

    It serves for an oracle, an estimator, a rate, a prediction or a learner. The code still runs
    as plain Python. It is opt-in because compiling freezes the globals that the code reads.

    Examples:
        >>> import numpy as np, polytopes
        >>> @kernel
        ... def below_zero(cost):
        ...     return cost < 0
        >>> polytopes.from_oracle(below_zero, 2).minimize([-1, 1])
        array([1., 0.])
    """
    return mark(code, checked=True)


def marked_oracle(oracle: Any) -> "_Oracle | None":
    """Return a user's oracle as a set's kernel, or None if it is not marked."""
    if isinstance(oracle, MethodType) and oracle.__name__ == "minimize":
        return _Oracle(_Method(oracle.__self__)) if mark_of(oracle.__func__) else None
    return _Oracle(oracle) if mark_of(oracle) or mark_of(type(oracle).__call__) else None


@mark
class _Method(NamedTuple):
    owner: Any

    def __call__(self, cost: Vector) -> Any:
        return self.owner.minimize(cost)


@mark
class _Oracle(NamedTuple):
    oracle: Any

    def minimize(self, cost: Vector, chosen: Indices) -> int:
        action, count = self.oracle(1.0 * cost), 0  # It gets a copy.
        if len(action) != len(cost):
            raise ValueError("the action that minimize returns must have one entry per coordinate")
        for i in range(len(cost)):
            if not min(abs(action[i] - 0.0), abs(action[i] - 1.0)) <= NOISE:
                raise ValueError("minimize must return a 0/1 vector")
            chosen[count] = i
            count += action[i] > 0.5
        return count

"""The mark by which users offer their own code for compiling."""

from typing import TypeVar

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

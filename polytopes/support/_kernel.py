"""Kernels: code that runs as plain Python, and that a compiled loop can call as it is.

A kernel is a function, or a named tuple of numbers, arrays and other kernels with its methods.
It keeps to the Python that numba compiles, allocates nothing, and raises nothing. Methods take
positional arguments only, and no method shares its name with a field of any kernel.
"""

from typing import Any, TypeVar

_Code = TypeVar("_Code")

KERNELS: list[Any] = []


def kernel(code: _Code) -> _Code:
    """Mark a function or a named tuple class as a kernel. This does not import numba."""
    KERNELS.append(code)
    return code

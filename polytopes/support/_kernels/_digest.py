"""Naming a function by all that compiling it would freeze, so that no cached code goes stale."""

import functools
import hashlib
from collections.abc import Iterator
from types import CodeType, FunctionType, ModuleType

import numpy as np

from polytopes.support._kernels._marks import mark_of


def digest(*parts: object) -> str:
    """Return a short name that stands for these values, as they print."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@functools.cache
def names_in(code: CodeType) -> frozenset[str]:
    """Return the globals and attributes that some code names."""
    inner = (names_in(value) for value in code.co_consts if isinstance(value, CodeType))
    return frozenset(code.co_names).union(*inner)


class Reach:
    """Follows functions to the constants and the other functions that they use.

    Attributes:
        names: Every global and attribute that the code met so far names.
    """

    def __init__(self) -> None:
        self.names: set[str] = set()
        self._digests: dict[FunctionType, str] = {}

    def digest_of(self, function: FunctionType) -> str:
        """Return a digest of a function and of all that it uses."""
        if function not in self._digests:
            self._digests[function] = function.__qualname__  # Ends a recursion.
            names = names_in(function.__code__)
            self.names |= names
            used = [function.__globals__.get(name) for name in sorted(names)]
            cells = [cell.cell_contents for cell in function.__closure__ or ()]
            values = (function.__code__, function.__defaults__, *cells, *used)
            self._digests[function] = digest(*self._spell(values, names))
        return self._digests[function]

    def _spell(self, value: object, names: frozenset[str]) -> Iterator[object]:
        """Yield what numba would read of a value. Of a module, that is the members in `names`."""
        if isinstance(value, type):
            value = (value.__qualname__, *getattr(value, "__annotations__", ()), *_members(value))
        elif isinstance(value, CodeType):
            value = (value.co_code, value.co_names, value.co_varnames, value.co_consts)
        if isinstance(value, tuple):
            yield getattr(value, "_fields", len(value))
            for item in value:
                yield from self._spell(item, names)
        elif isinstance(value, ModuleType):
            yield value.__name__
            for name in sorted(names & vars(value).keys()):
                yield from self._spell(vars(value)[name], names - {name})
        elif isinstance(value, np.ndarray):
            yield value.dtype.str, value.shape, hashlib.sha256(value.tobytes()).digest()
        elif mark := mark_of(value):
            yield mark.checked, mark.body and self.digest_of(mark.body)
        elif callable(value) and hasattr(value, "py_func"):  # It is marked `numba.njit`.
            yield self.digest_of(value.py_func)
        elif isinstance(value, int | float | complex | str | bytes | np.generic | frozenset):
            yield value
        else:
            yield getattr(value, "__name__", type(value).__name__)


def _members(kind: type) -> list[object]:
    """Return the marked properties of a class that compiled code may construct, or its values."""
    values = [member.value for member in getattr(kind, "__members__", {}).values()]
    return values + [m for m in vars(kind).values() if isinstance(m, property) and mark_of(m)]

"""A digest of how an object was built, which is the same in every process.

It follows data, and the code of the user's own functions and classes with the variables that it
reads. Installed code goes by its name. What cannot be looked into goes by its type.
"""

import copyreg
import hashlib
import numbers
import random
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from polytopes import Polytope

# Far deeper than any configuration, and well within Python's limit on recursion.
_DEPTH = 60
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)
# Attributes that differ between two objects built alike, or between two copies of a class.
_INCIDENTAL = {"_identity", "_abc_impl", "__networkx_cache__"}


def fingerprint(value: object) -> str:
    """Return a digest that changes with the data or the user's code behind `value`."""
    return _Walk().digest(value, _DEPTH).hex()


class _Walk:
    def __init__(self) -> None:
        # Holding on to each object keeps its id from being used again.
        self._seen: dict[int, tuple[object, bytes]] = {}

    def digest(self, value: Any, depth: int) -> bytes:
        if (plain := _plain(value)) is not None:
            return hashlib.sha256(plain).digest()
        if id(value) not in self._seen:
            self._seen[id(value)] = value, b"cycle"
            digests = [self.digest(part, depth - 1) for part in _parts(value)] if depth else []
            if isinstance(value, set | frozenset):
                digests.sort()
            self._seen[id(value)] = value, hashlib.sha256(b"".join(digests)).digest()
        return self._seen[id(value)][1]


def _plain(value: Any) -> bytes | None:
    """Return the bytes of a value without parts. Equal numbers agree, whatever their types."""
    if isinstance(value, bytes):
        return value
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype.str}{value.shape}".encode() + value.tobytes()
    if isinstance(value, float | np.floating) and not float(value).is_integer():
        return ascii(float(value)).encode()
    if isinstance(value, float | np.floating | numbers.Integral) and not isinstance(
        value, np.timedelta64
    ):
        return hex(int(value)).encode()
    if isinstance(value, str):
        return ascii(str(value)).encode()
    return b"None" if value is None else None


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, Polytope):
        yield value._signature()
    elif isinstance(value, pd.DataFrame | pd.Series):
        yield [axis.astype(str).tolist() for axis in map(pd.Index.to_flat_index, value.axes)]
        yield pd.util.hash_pandas_object(value, index=False).to_numpy()
    elif isinstance(value, Mapping):
        yield from value.items()
    elif isinstance(value, list | tuple | set | frozenset):
        yield from value
    elif isinstance(value, ModuleType):
        yield value.__name__
    elif isinstance(value, CodeType):
        yield from (value.co_code, value.co_consts, value.co_names)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, FunctionType):
        yield from _function_parts(value)
    elif isinstance(value, type):
        yield from _class_parts(value)
    else:
        yield from _instance_parts(value)


def _function_parts(function: FunctionType) -> Iterator[Any]:
    yield from (function.__defaults__, function.__kwdefaults__)
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # A variable that has no value yet.
            yield cell.cell_contents
    if _is_installed(function.__module__):
        yield function.__qualname__
    else:
        scope = function.__globals__
        yield function.__code__
        yield {name: scope[name] for name in _names(function.__code__) if name in scope}


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


def _class_parts(kind: type) -> Iterator[Any]:
    yield kind.__name__
    if not _is_installed(kind.__module__):
        yield kind.__bases__
        for name, member in vars(kind).items():
            if name not in _INCIDENTAL and (callable(member) or not name.startswith("__")):
                yield name, member


def _instance_parts(value: Any) -> Iterator[Any]:
    kind = type(value)
    yield kind
    if isinstance(value, _GENERATORS) or kind.__module__.startswith(("cvxpy.", "numba.")):
        yield getattr(value, "py_func", None)
    elif kind.__module__.startswith("ftrlcvx.solvers."):  # The rest of a solver is scratch space.
        yield getattr(value, "regularizer", None)
    else:
        yield getattr(value, "__wrapped__", None)
        yield from _pickled_parts(value)


def _pickled_parts(value: Any) -> Iterator[Any]:
    kind = type(value)
    try:
        reducer = copyreg.dispatch_table.get(kind)
        recipe = value.__reduce_ex__(4) if reducer is None else reducer(value)
    except Exception:  # Whatever refuses to be pickled, in whichever way, goes by its type.
        return
    for part in [recipe] if isinstance(recipe, str) else recipe[1:]:
        if isinstance(part, dict):
            yield {
                name: attribute
                for name, attribute in part.items()
                if name not in _INCIDENTAL
                and not isinstance(getattr(kind, str(name), None), cached_property)
            }
        else:
            yield list(part) if isinstance(part, Iterator) else part


def _is_installed(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    folders = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
    return package in ("ftrlcvx", "polytopes", *sys.builtin_module_names) or file.startswith(
        folders
    )

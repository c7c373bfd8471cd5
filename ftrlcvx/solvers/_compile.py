"""Compiling kernels. This is the only module that imports numba, and it does so on first use."""

import functools
import hashlib
import inspect
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from polytopes.support import KERNELS

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Without reference counts (_nrt) a kernel tuple costs nothing to pass around. Division by zero
# gives inf or NaN, as in numpy. There is no fastmath: compiled and plain runs must agree.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}
_INLINED = {**_OPTIONS, "forceinline": True, "no_cfunc_wrapper": True}


def compiled(function: _Function) -> _Function:
    """Return a kernel function as machine code, which is cached on disk."""
    return cast(_Function, _compile(function))


@functools.cache
def _compile(function: Callable[..., Any]) -> Any:
    import numba

    for code in KERNELS:
        _register(code)

    # numba notices changes to the function's own file only. So compile a copy, whose name in the
    # cache changes with any of our sources.
    entry = types.FunctionType(function.__code__, function.__globals__)
    entry.__qualname__ = f"{function.__name__}_{_source_digest()}"
    return numba.njit(cache=True, **_OPTIONS)(entry)


@functools.cache
def _register(code: Any) -> None:
    from numba.extending import register_jitable

    if not inspect.isclass(code):
        register_jitable(**_INLINED)(code)
        return
    for name, member in vars(code).items():
        if inspect.isfunction(member) and member.__module__ == code.__module__:
            _register(member)
            _register_method(name)


@functools.cache
def _register_method(name: str) -> None:
    """Let compiled code call the method of this name on whichever kernel tuple has one."""
    from numba.core.types import BaseNamedTuple
    from numba.extending import overload_method

    @overload_method(BaseNamedTuple, name, jit_options=_INLINED)  # type: ignore[untyped-decorator]
    def resolve(self: Any, *arguments: Any) -> Any:
        method = getattr(self.instance_class, name)

        def call(self: Any, *arguments: Any) -> Any:
            return method(self, *arguments)

        return call


@functools.cache
def _source_digest() -> str:
    root = Path(__file__).parents[2]
    files = [*root.glob("polytopes/**/*.py"), *root.glob("ftrlcvx/**/*.py")]
    return hashlib.sha256(b"".join(file.read_bytes() for file in sorted(files))).hexdigest()[:16]

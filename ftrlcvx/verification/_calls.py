"""Calling a user's function without trusting anything about it."""

import reprlib
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ftrlcvx.solvers import Solution
from ftrlcvx.verification._findings import Finding
from polytopes import Polytope
from polytopes.interface import per_coordinate
from polytopes.support import Vector, frozen


@dataclass(frozen=True, eq=False)
class Reply:
    """What one call gave: our own copy of a finite vector, or else a finding."""

    x: Vector | None
    finding: Finding | None
    seconds: float


class Caller:
    """Calls a function from vectors to vectors, and keeps track of its side effects."""

    def __init__(self, function: Callable[..., Any], name: str, polytope: Polytope) -> None:
        if isinstance(function, type) or not callable(function):
            raise TypeError(
                f"{name} must be a function or a bound method, not {reprlib.repr(function)}"
            )
        self._function = function
        self._name = name
        self._polytope = polytope
        self._last_result: Any = None
        self._last_x: Vector | None = None
        self._changes_argument = False
        self._reuses_result = False

    def __call__(self, vector: Vector, *others: Any) -> Reply:
        argument = vector.copy()
        start = time.perf_counter()
        try:
            result = self._function(argument, *others)
        except (Exception, SystemExit) as error:
            seconds = time.perf_counter() - start
            return Reply(None, Finding(kind="raised", message=_explain(error)), seconds)
        seconds = time.perf_counter() - start

        if isinstance(result, Solution):
            result = result.x
        if result is None:
            return Reply(None, Finding(kind="malformed", message="it returned None"), seconds)
        try:
            x = frozen(per_coordinate(self._polytope, result, "the answer"))
        except Exception as error:  # Converting a foreign array runs foreign code.
            return Reply(None, Finding(kind="malformed", message=str(error)), seconds)

        self._changes_argument |= not np.array_equal(argument, vector)
        if isinstance(self._last_result, np.ndarray) and self._last_x is not None:
            self._reuses_result |= not np.array_equal(self._last_result, self._last_x)
        self._last_result, self._last_x = result, x
        return Reply(x, None, seconds)

    def side_effects(self) -> list[str]:
        """Return a sentence on each habit that is no error here but may be one in other code."""
        sentences = []
        if self._changes_argument:
            sentences.append(
                f"The {self._name} changes its argument in place. It was given copies here."
            )
        if self._reuses_result:
            sentences.append(
                f"The {self._name} overwrites the array that it returned before. "
                "Its answers were copied here."
            )
        return sentences


def _explain(error: BaseException) -> str:
    summary = "".join(traceback.format_exception_only(error)).strip()
    _, *frames = traceback.extract_tb(error.__traceback__)
    if not frames:
        return summary
    return f"{Path(frames[-1].filename).name}, line {frames[-1].lineno}: {summary}"

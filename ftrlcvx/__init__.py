"""Exact hybrid-regularizer FTRL for combinatorial semi-bandits."""

import importlib
from typing import Any


def __getattr__(name: str) -> Any:
    for package in ("regularizers", "solvers", "learners", "verification", "experiments"):
        module = importlib.import_module(f"ftrlcvx.{package}")
        if name == package:
            return module
        if name in getattr(module, "__all__", ()):
            return getattr(module, name)
    raise AttributeError(name)

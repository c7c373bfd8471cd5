"""Turning a seed into a generator."""

from typing import TypeAlias

import numpy as np

Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None


def as_generator(seed: Seed) -> np.random.Generator:
    """Return `numpy.random.default_rng(seed)`. A Generator is used as it is, not copied."""
    problem = f"seed must be None, a whole number from 0 up, or a numpy Generator, not {seed!r}"
    if isinstance(seed, bool):
        raise TypeError(problem)
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError) as error:
        raise type(error)(problem) from None

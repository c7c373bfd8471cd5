"""The round loop that is compiled for long simulations."""

from typing import Any

import numpy as np

from polytopes.support import Indices, Matrix, Vector, kernel

HAND_OVER = -1
"""What a method's `choose` returns for a round that must go through `select`."""


@kernel
def play(
    method: Any,
    rng: np.random.Generator,
    clock: Indices,
    loss_range: tuple[float, float],
    usable: Indices,
    chosen: Indices,
    x: Vector,
    losses: Matrix,
    played: Matrix,
    marginals: Matrix,
) -> int:
    """Play a round per row of losses, up to the first that needs care; return how many.

    `method.choose(round, rng, x, chosen)` writes the action's coordinates into `chosen` and
    returns their number. `method.learn(vector, x, losses)` changes the learner's memory in place.
    """
    low, high = loss_range
    for row in range(len(losses)):
        for i in usable:
            if not low <= losses[row, i] <= high:
                return row
        count = method.choose(clock[0] + 1, rng, x, chosen)
        if count == HAND_OVER:
            return row
        for k in range(count):
            played[row, chosen[k]] = 1.0
        method.learn(played[row], x, losses[row])
        clock[0] += 1
        if len(marginals):
            for i in range(len(x)):
                marginals[row, i] = x[i]
    return len(losses)

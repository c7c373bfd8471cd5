"""A line search that resolves points as close as 1e-130 to either end of a segment."""

import math
from collections.abc import Callable

# The search runs over log(t / (1 - t)), between minus and plus this.
_LOG_ODDS = 300.0
# Newton's method needs no more: t is located within this share of its distance to the nearer end.
_PRECISION = 0.1


def search_line(
    derivatives: Callable[[float, float], tuple[float, float]], guess: float
) -> tuple[float, float]:
    """Return `(t, 1 - t)` near the minimum over [0, 1] of a convex function that falls at 0.

    Args:
        derivatives: Gives the first and second derivative from `t` and `1 - t`. A first
            derivative that is lost in rounding should be given as 0.
        guess: The `t` to try first, which is positive.
    """
    end_tried = guess >= 1 - 1e-9
    if end_tried and derivatives(1.0, 0.0)[0] <= 0:
        return 1.0, 0.0
    odds = 0.0 if end_tried else math.log(guess / (1 - guess))
    low, high, last_move = min(-_LOG_ODDS, odds - 1), _LOG_ODDS, math.inf
    while True:
        t, rest = 1 / (1 + math.exp(-odds)), 1 / (1 + math.exp(odds))
        first, second = derivatives(t, rest)
        rate = second * t * rest
        if abs(first) <= _PRECISION * rate or high - low <= _PRECISION:
            return t, rest
        if first > 0:
            high = odds
        else:
            if not end_tried and derivatives(1.0, 0.0)[0] <= 0:
                return 1.0, 0.0
            low, end_tried = odds, True
        move = -first / rate if rate > 0 else math.inf
        if not (low < odds + move < high and abs(move) <= last_move / 2):
            move = (low + high) / 2 - odds
        odds, last_move = odds + move, abs(move)

"""Inverting a regularizer's derivative: the x at which psi' has a given value."""

import numpy as np
from scipy.special import expit

from ftrlcvx.regularizers import Regularizer
from ftrlcvx.solvers._tolerances import TINY
from polytopes.support import Vector

# Interpolation at this spacing of logit(x) is right to 1e-4; two Newton steps make that 1e-16.
_SPACING = 1 / 32
_NEWTON_STEPS = 2

# A slope that changes by less than this between 1e-75 and 1e-150 from an end is finite there.
# The flattest infinite one in use, the entropy's, changes by 170 times its coefficient.
_FLAT = 1e-9


class Inverse:
    """The inverse of psi', continued as a straight line beyond both ends of [0, 1].

    Attributes:
        finite_at_zero: Whether the slope stays finite at 0, so that x >= 0 can bind.
        finite_at_one: The same for x <= 1.
    """

    def __init__(self, regularizer: Regularizer) -> None:
        self._regularizer = regularizer
        self._logits = np.arange(np.log(TINY), -np.log(TINY), _SPACING)
        with np.errstate(all="ignore"):
            slopes, _ = regularizer._derivatives(expit(self._logits), expit(-self._logits))
        if not np.isfinite(slopes).all():
            at = self._logits[~np.isfinite(slopes)]
            logit = at[np.abs(at).argmin()]
            raise ValueError(
                f"the derivative of {regularizer!r} is not finite at x = {expit(logit):.3g}, "
                f"rest = {expit(-logit):.3g}; write `rest` wherever the formula has 1 - x"
            )
        self._slopes = np.maximum.accumulate(slopes)
        quarter = slopes.size // 4
        self.finite_at_zero = bool(slopes[quarter] - slopes[0] < _FLAT)
        self.finite_at_one = bool(slopes[-1] - slopes[-quarter] < _FLAT)

    def __call__(self, slope: Vector) -> tuple[Vector, Vector, Vector]:
        """Return x, 1 - x and psi''(x) where psi'(x) = slope."""
        logit = np.interp(slope, self._slopes, self._logits)
        x, rest = expit(logit), expit(-logit)
        for _ in range(_NEWTON_STEPS):
            x, rest = np.maximum(x, TINY), np.maximum(rest, TINY)
            x, rest = np.minimum(x, 1.0), np.minimum(rest, 1.0)
            reached, curvature = self._regularizer._derivatives(x, rest)
            step = (slope - reached) / curvature
            x, rest = x + step, rest - step
        return x, rest, curvature

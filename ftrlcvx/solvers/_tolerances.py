"""The tolerances that the Newton methods and the certificate share."""

import numpy as np

# The least x or 1 - x at which a regularizer is evaluated. It is far below what is reported as 0,
# and the log barrier's curvature, 1 / x^2, still fits in a float.
TINY = 1e-150

# The relative error that a handful of floating-point operations can add up to.
ROUNDING = 16 * float(np.finfo(np.float64).eps)

# Within this share of its size, a coordinate's slope cannot tell whether a bound is active. The
# margin keeps rounding from fixing the coordinate at the bound and releasing it in turn.
BOUND_MARGIN = 1e-13

# An inequality with less slack than this, relative to its terms, may be the one that binds.
NEARLY_TIGHT = 1e-9

# Past this ratio of weights, rounding in a heavy coordinate's slope shows in a light one's digits.
MAX_WEIGHT_RATIO = 1e7

"""What a candidate is allowed."""

import math
from dataclasses import dataclass, fields

from ftrlcvx.solvers._accuracy import ACCURACY
from polytopes.support import as_real

# Errors of ACCURACY move the objective by about that share of its terms, and should not fail here.
MAX_EXCESS = 10 * ACCURACY


@dataclass(frozen=True, kw_only=True)
class Tolerances:
    """What a candidate was allowed: the arguments of `verify` that have these names.

    Attributes:
        max_error: The largest relative error of a coordinate.
        max_violation: How far x may lie outside the polytope.
        max_excess: By how much the objective may exceed its minimum, over the size of its terms.
        negligible: A coordinate is right if both it and its exact value are no larger than this.
    """

    max_error: float
    max_violation: float
    max_excess: float
    negligible: float

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            turned_off = (
                field.name != "negligible" and isinstance(value, float) and value == math.inf
            )
            if not turned_off:
                object.__setattr__(self, field.name, as_real(value, field.name, positive=True))
        if self.negligible >= 1:
            raise ValueError(f"negligible must be below 1, not {self.negligible}")

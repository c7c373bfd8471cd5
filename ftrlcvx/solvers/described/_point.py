"""The state of the safeguarded Newton method."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from polytopes.support import Vector


@dataclass(frozen=True)
class Point:
    """Multipliers, in a coarse and a fine part, and the x that they give for a cost.

    Attributes:
        pegs: 1 where x is held at 1, -1 where it is held at 0, and 0 elsewhere.
        unpegged: x and 1 - x as they would be if nothing were held.
        compliance: How fast x falls as its reduced cost rises; 0 where it is pegged.
        noise: The rounding error of x.
        residual: By how much x exceeds each row's side.
    """

    cost: Vector
    weights: Vector
    multipliers: tuple[Vector, Vector]
    pegs: NDArray[np.int8]
    reduced_cost: Vector
    unpegged: tuple[Vector, Vector]
    x: Vector
    rest: Vector
    compliance: Vector
    noise: Vector
    residual: Vector

    @property
    def prices(self) -> Vector:
        """The multipliers as single numbers."""
        return self.multipliers[0] + self.multipliers[1]

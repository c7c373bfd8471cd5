"""What a learner hands out in a round, and what it keeps of it."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from polytopes.support import Vector


@dataclass(frozen=True, eq=False, kw_only=True)
class Action:
    """One round's choice. A learner's `select` makes it, and its `update` takes it back.

    Attributes:
        vector: 1 at the chosen coordinates and 0 elsewhere.
        labels: The labels of the chosen coordinates, in coordinate order.
        marginals: The probability with which each coordinate was drawn, x_t. It is None for
            learners that do not know it.
        round: The round in which the action was selected, counted from 1.

    Examples:
        >>> import ftrlcvx, polytopes
        >>> both = polytopes.MSet(2, 2, labels=["north", "south"])
        >>> ftrlcvx.FTRL(both).select()
        Action(labels=('north', 'south'), round=1)
    """

    vector: Vector = field(repr=False)
    labels: tuple[Hashable, ...]
    marginals: Vector | None = field(repr=False)
    round: int
    _learner: str = field(default="", repr=False)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Action):
            return NotImplemented
        same_choice = (self.round, self.labels) == (other.round, other.labels)
        return same_choice and same_arrays(self, other)

    def __hash__(self) -> int:
        return hash((self.round, self.labels))


class Draw(NamedTuple):
    """A learner's own record of an outstanding action. Its arrays never reach the user.

    `context` is whatever else the update needs from the moment of the draw, per coordinate.
    """

    vector: Vector
    marginals: Vector | None = None
    context: Vector | None = None


def same_arrays(action: Action, other: Action | Draw) -> bool:
    """Say whether the vectors are equal, and the marginals too."""
    if action.marginals is None or other.marginals is None:
        same_marginals = action.marginals is other.marginals
    else:
        same_marginals = np.array_equal(action.marginals, other.marginals)
    return same_marginals and np.array_equal(action.vector, other.vector)

"""Optimism in the face of uncertainty, with the set's oracle."""

import math
from typing import Any, NamedTuple

import numpy as np

from ftrlcvx.learners._action import Draw
from ftrlcvx.learners._estimators import Values
from ftrlcvx.learners._learner import Learner, Memory
from polytopes.interface import best_action
from polytopes.support import Indices, Vector, kernel

# The random offset that breaks ties, as a share of the loss range: far above rounding, and far
# below any confidence radius, which is still 1e-4 after 1e9 observations.
TIE_BREAK = 1e-9


class CombUCB(Learner):
    """Play the action with the least lower confidence bound; meant for i.i.d. losses.

    A coordinate seen N times has the bound mean - (high - low) sqrt(1.5 log t / N). Until every
    usable coordinate has been seen, it plays an action with the most unseen ones. Ties break at
    random.

    Args:
        polytope: The action set.
        loss_range: (low, high), the least and greatest loss of one coordinate.
        seed: For breaking ties.

    Examples:
        >>> import polytopes
        >>> learner = CombUCB(polytopes.MSet(3, 1, labels=["a", "b", "c"]), seed=0)
        >>> for _ in range(3):
        ...     learner.update(learner.select(), {"a": 1, "b": -1, "c": 1})
        >>> learner.select().labels
        ('b',)
    """

    _METHOD = "CombUCB"
    _REMEMBERS = ("counts", "totals")

    def _choose(self, round: int) -> Draw:
        counts, totals = self._memory["counts"][self._usable], self._memory["totals"][self._usable]
        luck = self._rng.random(len(counts))
        cost = np.zeros(self.polytope.dim)
        if counts.all():
            cost[self._usable] = lower_bound(totals, counts, math.log(round), luck, self.loss_range)
        else:
            cost[self._usable] = covering_cost(counts, luck, len(counts))
        return Draw(best_action(self.polytope, cost))

    def _learn(self, round: int, draw: Draw, losses: Vector) -> Memory:
        return {
            "counts": self._memory["counts"] + draw.vector,
            "totals": self._memory["totals"] + losses,
        }

    def _kernel(self, rounds: int) -> "CombUCBKernel | None":
        if (actions := self.polytope._kernel()) is None:
            return None
        cost = np.zeros(self.polytope.dim)
        return CombUCBKernel(actions, self.loss_range, self._usable, cost, **self._memory)


@kernel
def lower_bound(
    total: Values, count: Values, log_round: float, luck: Values, loss_range: tuple[float, float]
) -> Values:
    low, high = loss_range
    radius = np.sqrt(1.5 * log_round / count)
    return total / count - (high - low) * (radius + TIE_BREAK * (luck - 0.5))


@kernel
def covering_cost(count: Values, luck: Values, usable: int) -> Values:
    """-1 if unseen, plus an offset so small that all of them together weigh less than 1."""
    return (luck - 0.5) / usable - (count == 0)


@kernel
class CombUCBKernel(NamedTuple):
    """CombUCB's round for the compiled loop."""

    actions: Any
    loss_range: tuple[float, float]
    usable: Indices
    cost: Vector
    counts: Vector
    totals: Vector

    def choose(self, round: int, rng: np.random.Generator, x: Vector, chosen: Indices) -> int:
        covered = True
        for i in self.usable:
            covered &= self.counts[i] > 0
        log_round = math.log(round)
        for i in self.usable:
            count, luck = self.counts[i], rng.random()
            if covered:
                self.cost[i] = lower_bound(self.totals[i], count, log_round, luck, self.loss_range)
            else:
                self.cost[i] = covering_cost(count, luck, len(self.usable))
        return self.actions.minimize(self.cost, chosen)

    def learn(self, vector: Vector, x: Vector, losses: Vector) -> None:
        for i in self.usable:
            self.counts[i] += vector[i]
            self.totals[i] += vector[i] * losses[i]

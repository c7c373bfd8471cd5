"""Posterior sampling, with the set's oracle."""

from typing import Any, NamedTuple

import numpy as np

from ftrlcvx.learners._action import Draw
from ftrlcvx.learners._estimators import Values
from ftrlcvx.learners._learner import Learner, Memory
from polytopes.interface import best_action
from polytopes.support import Indices, Vector, kernel


class Thompson(Learner):
    """Play the best action for mean losses drawn from their posterior; meant for i.i.d. losses.

    Each loss is rounded at random to an end of the range, keeping its mean. A coordinate's mean
    is then drawn as low + (high - low) Beta(1 + times high, 1 + times low).

    Args:
        polytope: The action set.
        loss_range: (low, high), the least and greatest loss of one coordinate.
        seed: For the draws and the rounding.

    Examples:
        >>> import polytopes
        >>> learner = Thompson(polytopes.MSet(3, 1, labels=["a", "b", "c"]), seed=0)
        >>> for _ in range(100):
        ...     learner.update(learner.select(), {"a": 1, "b": -1, "c": 1})
        >>> learner.select().labels
        ('b',)
    """

    _METHOD = "Thompson"
    _REMEMBERS = ("highs", "lows")
    _KEEPS = ("context",)

    def _choose(self, round: int) -> Draw:
        highs, lows = self._memory["highs"][self._usable], self._memory["lows"][self._usable]
        cost, luck = np.zeros((2, self.polytope.dim))
        cost[self._usable] = posterior_mean_loss(self._rng, highs, lows, self.loss_range)
        # The rounding is drawn now, so that it does not depend on when the losses come.
        luck[self._usable] = self._rng.random(len(self._usable))
        return Draw(best_action(self.polytope, cost), context=luck)

    def _learn(self, round: int, draw: Draw, losses: Vector) -> Memory:
        assert draw.context is not None
        high = draw.vector * rounds_up(losses, draw.context, self.loss_range)
        return {
            "highs": self._memory["highs"] + high,
            "lows": self._memory["lows"] + (draw.vector - high),
        }

    def _kernel(self, rounds: int) -> "ThompsonKernel | None":
        if (actions := self.polytope._kernel()) is None:
            return None
        cost, luck = np.zeros((2, self.polytope.dim))
        return ThompsonKernel(actions, self.loss_range, self._usable, cost, luck, **self._memory)


@kernel
def posterior_mean_loss(
    rng: np.random.Generator, highs: Values, lows: Values, loss_range: tuple[float, float]
) -> Values:
    low, high = loss_range
    return low + (high - low) * rng.beta(1 + highs, 1 + lows)


@kernel
def rounds_up(loss: Values, luck: Values, loss_range: tuple[float, float]) -> Any:
    low, high = loss_range
    return luck < (loss - low) / (high - low)


@kernel
class ThompsonKernel(NamedTuple):
    """Thompson sampling's round for the compiled loop."""

    actions: Any
    loss_range: tuple[float, float]
    usable: Indices
    cost: Vector
    luck: Vector
    highs: Vector
    lows: Vector

    def choose(self, round: int, rng: np.random.Generator, x: Vector, chosen: Indices) -> int:
        for i in self.usable:
            self.cost[i] = posterior_mean_loss(rng, self.highs[i], self.lows[i], self.loss_range)
        for i in self.usable:
            self.luck[i] = rng.random()
        return self.actions.minimize(self.cost, chosen)

    def learn(self, vector: Vector, x: Vector, losses: Vector) -> None:
        for i in self.usable:
            high = vector[i] * rounds_up(losses[i], self.luck[i], self.loss_range)
            self.highs[i] += high
            self.lows[i] += vector[i] - high

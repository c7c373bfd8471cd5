"""Playing a block of rounds: in the learner's compiled loop where it has one, else step by step."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, Protocol, TypeAlias

import numpy as np

from ftrlcvx.experiments._environment import Stream
from ftrlcvx.learners import Learner
from polytopes import Polytope
from polytopes._arrays import Matrix, Vector, as_vector, frozen

OnRound: TypeAlias = Callable[[Any, Vector], object]

# A learner repeats itself, so a short memory saves most of the oracle calls that check its actions.
_REMEMBERED_ACTIONS = 256


class SupportsPlay(Protocol):
    """The least that `simulate` needs of a learner."""

    @property
    def polytope(self) -> Polytope: ...

    def select(self) -> Any: ...

    def update(self, action: Any, losses: Any, /) -> object: ...


def check_learner(learner: SupportsPlay) -> Polytope:
    """Return the action set of something that is a learner."""
    polytope = getattr(learner, "polytope", None)
    methods = (getattr(learner, name, None) for name in ("select", "update"))
    if not isinstance(polytope, Polytope) or not all(map(callable, methods)):
        raise TypeError(
            "a learner must have a polytope, select() and update(action, losses), "
            f"as FTRL(polytope) has, but this is {learner!r}"
        )
    return polytope


class Player:
    """Takes a learner through the rounds of one run.

    Attributes:
        round: The number of rounds played.
    """

    def __init__(
        self,
        learner: Any,
        stream: Stream,
        on_round: OnRound | None,
        on_progress: Callable[[int], object],
    ) -> None:
        self._learner, self._stream = learner, stream
        self._on_round, self._on_progress = on_round, on_progress
        self._is_ours = isinstance(learner, Learner)
        self._is_action = lru_cache(_REMEMBERED_ACTIONS)(self._ask_oracle)
        self.round = 0
        watched = stream.adaptive or on_round is not None
        self._compiled: bool = self._is_ours and not watched and learner._compiles

    def play(self, losses: Matrix, marginals: Matrix | None) -> Matrix:
        """Play a round per row of `losses`, fill in any `marginals`, and return the actions."""
        actions = np.zeros(losses.shape)
        row = 0
        while row < len(losses):
            if self._compiled:
                rest = None if marginals is None else marginals[row:]
                row += self._advance(self._learner._play(losses[row:], actions[row:], rest))
            if row < len(losses):
                try:
                    slot = None if marginals is None else marginals[row]
                    actions[row] = self._step(losses[row], slot)
                except Exception as error:
                    error.add_note(f"This happened in round {self.round + 1} of the run.")
                    raise
                row += self._advance(1)
        return actions

    def _advance(self, count: int) -> int:
        self.round += count
        self._on_progress(count)
        return count

    def _step(self, losses: Vector, marginals: Vector | None) -> Vector:
        action = self._learner.select()
        vector = action.vector if self._is_ours else self._checked(action)
        if marginals is not None and getattr(action, "marginals", None) is not None:
            marginals[:] = action.marginals
        # Semi-bandit feedback: a learner that reads what it did not play gets NaN.
        self._learner.update(action, np.where(vector == 1, losses, np.nan))
        if self._stream.adaptive:
            self._stream.observe(vector)
        if self._on_round is not None:
            self._on_round(action, losses.copy())
        return vector

    def _checked(self, action: Any) -> Vector:
        """Return the vector of a user's learner's action: regret means nothing outside the set."""
        dim = self._learner.polytope.dim
        vector = as_vector(getattr(action, "vector", action), dim, "the learner's action")
        chosen = vector == 1
        if (vector != chosen).any() or not self._is_action(chosen.tobytes()):
            raise ValueError(f"the learner selected {vector}, which is not an action of its set")
        return frozen(vector)

    def _ask_oracle(self, packed: bytes) -> bool:
        """A 0/1 vector is an action exactly if it is the best one when only its entries gain."""
        chosen = np.frombuffer(packed, dtype=np.bool_)
        return np.array_equal(self._learner.polytope._vertex(np.where(chosen, -1.0, 1.0)), chosen)

"""What a method sees of a round."""

from typing import Any

import numpy as np

from ftrlcvx.learners.driving._actions import PlainActions
from ftrlcvx.learners.driving._vectors import Check, copy, equal, fill
from polytopes import Polytope
from polytopes.support import State, Vector, compiled_as, frozen, kernel, read_only


class Turn:
    """One round, as `Learner.choose` plays it, and as `Learner.learn` gets it back however late.

    Attributes:
        rng: The source of all randomness. Draw from it in `choose` alone, so that a run does not
            depend on when the losses come.
        usable: True at the coordinates that some action has.
        notes: The vectors that `Learner.notes` names. `choose` fills them in for `learn`.
    """

    def __init__(
        self,
        polytope: Polytope,
        notes: State,
        rng: np.random.Generator,
        actions: tuple[Any, Any],
        stepper: Any,
    ) -> None:
        self.notes, self.usable, self.rng = notes, frozen(polytope.bounds[1] > 0), rng
        (self._oracle, self._sampler), self._stepper = actions, stepper
        # A method with a solver seldom makes up an action, so that check is not worth compiling.
        self._judge = self._oracle if stepper is None else PlainActions(polytope, rng)
        self._check = Check(polytope, "the action")
        # The last actions that the set itself gave, which therefore need no check.
        self._known = State({"best": np.zeros(polytope.dim), "drawn": np.zeros(polytope.dim)})
        self._answer: Vector | None = None

    @property
    @kernel
    def round(self) -> int:
        """The round in which the action is selected, counted from 1."""
        return int(self.notes.round)

    @property
    @kernel
    def vector(self) -> Vector:
        """In `learn`: 1 at the coordinates that were played, and 0 elsewhere."""
        return read_only(self.notes.vector)

    @property
    @kernel
    def marginals(self) -> Vector:
        """In `learn`: each coordinate's chance of being played, if `sample` drew the action."""
        return read_only(self.notes.marginals)

    @kernel
    def minimize(self, cost: Vector) -> Vector:
        """Return an action of least cost."""
        self._known.best = action = self._oracle.minimize(cost)
        return action

    @kernel
    def solve(self, cost: Vector, weights: Any = 1.0) -> Vector:
        """Return the x of the hull that minimises <cost, x> + sum_i weights_i psi(x_i).

        It needs a `RegularizedLearner`. The weights are one number, one for each coordinate, or a
        row of those for each term of the regularizer. Compiled, the next call overwrites x.
        """
        self._stepper.solve(cost, weights, self.round)
        return self._hand_out()

    @kernel
    def sample(self, x: Vector) -> Vector:
        """Draw an action whose mean is x."""
        self._known.drawn = action = self._draw(x, self._stepper)
        copy(self.notes.marginals, self._check(x, self.round))
        return action

    @kernel
    def _begin(self, round: int) -> None:
        self.notes.round = round
        self._known.best[0] = self._known.drawn[0] = np.nan

    @kernel
    def _commit(self, action: Any) -> None:
        """Record what `choose` returned."""
        if equal(action, self._known.drawn):
            self.notes.vector = self._known.drawn
            return
        copy(self.notes.vector, self._check(action, self.round))
        fill(self.notes.marginals, np.nan)
        if not equal(self.notes.vector, self._known.best):
            self._judge.require_action(self.notes.vector)

    def _hand_out_compiled(self) -> Vector:
        return read_only(self._stepper.x)

    @compiled_as(_hand_out_compiled)
    def _hand_out(self) -> Vector:
        self._answer = read_only(self._stepper.x)
        return self._answer

    def _draw_compiled(self, x: Vector, stepper: Any) -> Vector:
        if stepper is not None:  # noqa: SIM102 (numba drops this branch for None)
            if x is read_only(stepper.x):
                return stepper.draw.sample_unchecked(stepper.x)
        return self._sampler.sample(x)

    @compiled_as(_draw_compiled)
    def _draw(self, x: Vector, stepper: Any) -> Vector:
        """A solver's own answer is known to be in the set, and may come with its mixture."""
        is_answer = stepper is not None and x is self._answer
        return stepper.sample(self._sampler, self.rng) if is_answer else self._sampler.sample(x)

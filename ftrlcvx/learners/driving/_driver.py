"""The one round of every method: choose, then learn. It runs as plain Python or compiled."""

from typing import Any, NamedTuple

import numpy as np

from ftrlcvx.learners.driving._actions import PlainActions, compiled_actions
from ftrlcvx.learners.driving._stepper import Stepper
from ftrlcvx.learners.driving._turn import Turn
from ftrlcvx.learners.driving._vectors import copy, is_within
from polytopes import Polytope
from polytopes.interface import kernel_of
from polytopes.support import Indices, Mask, Matrix, State, Vector, bound, compiled_as, kernel

CHOOSE, LEARN, PLAY = range(3)


@compiled_as(lambda values: is_within(values, len(values), -np.inf, np.inf))
def _is_finite(values: Vector) -> bool:
    return bool(np.isfinite(values).all())


@kernel
class _Loop(NamedTuple):
    """A method with all that its rounds work on.

    Attributes:
        clock: One number: how many actions have been selected.
        in_python: One number: the last round whose step needed Python.
        tally: One number: how many rounds needed none.
        backup: The state as it was before the round, in case the round raises.
        seen: The losses to learn from, 0 where not played.
    """

    method: Any
    state: State
    turn: Turn
    low: Vector
    high: Vector
    clock: Indices
    in_python: Indices
    tally: Indices
    backup: Vector
    seen: Vector

    def choose(self) -> None:
        self.turn._begin(int(self.clock[0]) + 1)
        self.turn._commit(self.method.choose(self.state, self.turn))

    def learn(self) -> None:
        self.method.learn(self.state, self.turn, self.seen)
        if not _is_finite(self.state._flat):
            raise ValueError("learn left NaN or infinity in the state")


@kernel
def _run(loop: _Loop, task: int, losses: Matrix, played: Matrix, marginals: Matrix) -> None:
    """Choose, learn, or for each row of losses do both. One function, so it compiles only once."""
    state, turn = loop.state, loop.turn
    for row in range(len(losses)):
        if task == PLAY:
            for i in range(len(loop.low)):
                if turn.usable[i] and not loop.low[i] <= losses[row, i] <= loop.high[i]:
                    return
        copy(loop.backup, state._flat)
        if task != LEARN:
            loop.choose()
        if task != CHOOSE:
            for i in range(len(loop.seen)):
                loop.seen[i] = losses[row, i] if turn.notes.vector[i] else 0.0
            loop.learn()
        if task == PLAY:
            loop.clock[0] += 1
            loop.tally[0] += loop.in_python[0] != loop.clock[0]
            copy(played[row], turn.notes.vector)
            if len(marginals):
                copy(marginals[row], turn.notes.marginals)


class Driver:
    """Runs a method's rounds on its state. A call that raises leaves that state as it was.

    Attributes:
        notes: The round at hand: its number, its action and marginals, and the method's notes.
        clock: One number: how many actions have been selected.
    """

    def __init__(
        self,
        method: Any,
        state: State,
        rng: np.random.Generator,
        stepper: Stepper | None,
        round: int = 0,
    ) -> None:
        self.state, self.rng, self.stepper = state, rng, stepper
        self._polytope: Polytope = method.polytope
        dim = self._polytope.dim
        vectors = dict.fromkeys(["vector", "marginals", *type(method).notes], np.zeros(dim))
        self.notes = State({"round": 0, **vectors})
        self.clock = np.array([round], dtype=np.int64)
        actions = PlainActions(self._polytope, rng)
        turn = Turn(self._polytope, self.notes, rng, (actions, actions), stepper)
        (low, high), (in_python, tally) = method._limits, np.zeros((2, 1), dtype=np.int64)
        scratch = state._flat.copy(), np.zeros(dim)
        self._plain = _Loop(method, state, turn, low, high, self.clock, in_python, tally, *scratch)
        self._certifies: Mask = np.ones(1, dtype=np.bool_)
        self._one_row, self._no_rows = np.zeros((1, dim)), np.zeros((0, dim))
        self.rebind()

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_compiled": None}

    def rebind(self) -> None:
        """Have the next compiled round read the attributes of the method and its parts afresh."""
        self._compiled: bound | str | None = None

    @property
    def obstacle(self) -> str | None:
        """Why rounds cannot run compiled, or None if they can."""
        if self._compiled is None:
            self._compiled = self._bind()
        return self._compiled if isinstance(self._compiled, str) else None

    def choose(self, *, keep: bool = True) -> None:
        """Start the next round, and leave it in `notes`. If not kept, nothing else changes."""
        generator = self.rng.bit_generator.state
        warm, state = self.stepper.warm_state() if self.stepper else {}, self.state._flat.copy()
        kept = False
        try:
            self._do(CHOOSE)
            self.clock[0] += keep
            kept = keep
        finally:
            if not kept:
                self.rng.bit_generator.state, self.state._flat[:] = generator, state
                if self.stepper:
                    self.stepper.rewind(warm)

    def learn(self, losses: Vector) -> None:
        """Learn from the losses, 0 where not played, of the round in `notes`."""
        self._one_row[0], state = losses, self.state._flat.copy()
        try:
            self._do(LEARN)
        except BaseException:
            self.state._flat[:] = state
            raise

    def play(self, losses: Matrix, played: Matrix, marginals: Matrix | None) -> int:
        """Play compiled rounds, up to a loss out of range. Return how many needed no Python.

        The actions go into the rows of `played`, and their marginals into `marginals`. These
        steps skip the solver's certificate.
        """
        assert isinstance(self._compiled, bound)
        loop, run = self._plain, self._compiled
        loop.tally[0], self._certifies[0] = 0, False
        copy(loop.backup, self.state._flat)
        try:
            run(PLAY, losses, played, self._no_rows if marginals is None else marginals)
        except Exception:
            copy(self.state._flat, loop.backup)
            raise
        finally:
            self._certifies[0] = True
        return int(loop.tally[0])

    def _do(self, task: int) -> None:
        # A learner without a compiled solver would not gain the seconds that compiling takes.
        if self.stepper and not self._is_patched(self.stepper) and not self.obstacle:
            assert isinstance(self._compiled, bound)
            self._compiled(task, self._one_row, self._one_row, self._no_rows)
        elif task == CHOOSE:
            self._plain.choose()
        else:
            self._plain._replace(seen=self._one_row[0].copy()).learn()

    def _is_patched(self, stepper: Stepper) -> bool:
        """Notice at little cost a method that was replaced on an instance between two rounds."""
        return "sample" in vars(self._polytope) or "solve" in getattr(
            stepper.solver, "__dict__", ()
        )

    def _bind(self) -> bound | str:
        polytope, stepper = self._polytope, self.stepper
        if stepper and stepper.kernel() is None:
            return f"{stepper.solver!r} has no compiled form, as FastSolver has on most sets"
        if not stepper and kernel_of(polytope) is None:
            return f"the oracle of {polytope!r} is not marked @kernel"
        actions = compiled_actions(polytope, self.rng)
        flags = self._certifies, self._plain.in_python
        steps = stepper and stepper.compiled(actions[1], self.rng, *flags)
        loop = self._plain._replace(turn=Turn(polytope, self.notes, self.rng, actions, steps))
        run = bound(_run, loop)
        return run.obstacle or run

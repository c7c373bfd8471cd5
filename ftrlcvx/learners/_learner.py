"""What all learners share: rounds, outstanding actions, checked feedback and checkpoints."""

import functools
import os
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Hashable, Mapping
from typing import Any, ClassVar, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx.learners import _checkpoint
from ftrlcvx.learners._action import Action, Draw, same_arrays
from ftrlcvx.learners._checkpoint import Arrays, Checkpoint
from ftrlcvx.learners._fingerprint import Fingerprint
from ftrlcvx.learners._loop import play
from ftrlcvx.learners._losses import as_loss_range, observed_losses
from polytopes import Polytope
from polytopes.interface import as_polytope, signature
from polytopes.support import Matrix, Seed, Vector, as_generator, bound, frozen

Memory: TypeAlias = dict[str, Vector]


class Learner(ABC):
    """A semi-bandit learner: `select` an action, then `update` with the losses it revealed.

    Any number of actions may be outstanding, and they may be updated in any order. A call that
    raises leaves the learner as it was.

    This class is exported for `isinstance` and annotations, not for subclassing. A learner of your
    own needs no base class: `simulate` and `compare` take any object with `polytope`, `select()`
    and `update(action, losses)`.

    Examples:
        >>> import ftrlcvx, polytopes
        >>> learner = ftrlcvx.Thompson(polytopes.MSet(4, 2), loss_range=(0, 1), seed=0)
        >>> first, second = learner.select(), learner.select()
        >>> learner.update(second, [0.25, 1.0])
        >>> learner.outstanding == (first,)
        True
    """

    _METHOD: ClassVar[str]
    """The method's name in checkpoints. It never changes."""

    _REMEMBERS: ClassVar[tuple[str, ...]]
    """The names of the vectors that hold all it has learned. They too appear in checkpoints."""

    _KEEPS: ClassVar[tuple[str, ...]] = ()
    """The optional fields of `Draw` that it fills."""

    def __init__(
        self, polytope: Polytope, *, loss_range: tuple[float, float] = (-1, 1), seed: Seed = None
    ) -> None:
        self._polytope = as_polytope(polytope)
        self._loss_range = as_loss_range(loss_range)
        self._rng = as_generator(seed)
        self._memory: Memory = {name: np.zeros(polytope.dim) for name in self._REMEMBERS}
        self._outstanding: dict[int, Draw] = {}
        # An array, so that the compiled loop advances it together with the rest of the state.
        self._clock = np.zeros(1, dtype=np.int64)
        # Tells this learner's actions from those of another, even one with the same seed.
        self._identity = uuid.uuid4().hex
        _, upper = polytope.bounds
        self._usable = np.flatnonzero(upper)

    def __repr__(self) -> str:
        return (
            f"<{type(self).__name__} on {self._polytope!r}: round {self.round}, "
            f"{len(self._outstanding)} outstanding>"
        )

    @property
    def polytope(self) -> Polytope:
        """The action set."""
        return self._polytope

    @property
    def loss_range(self) -> tuple[float, float]:
        """The least and the greatest loss that a coordinate can have."""
        return self._loss_range

    @property
    def round(self) -> int:
        """How many actions have been selected so far."""
        return int(self._clock[0])

    @property
    def outstanding(self) -> tuple[Action, ...]:
        """The actions that were selected but neither updated nor abandoned, oldest first."""
        return tuple(self._action(round, draw) for round, draw in self._outstanding.items())

    def select(self) -> Action:
        """Start the next round, and return the action to play in it."""
        round = self.round + 1
        generator, warm = self._rng.bit_generator.state, self._warm_state()
        try:
            draw = self._choose(round)
            action = self._action(round, draw)
        except BaseException:
            self._rng.bit_generator.state = generator
            self._rewind(warm)
            raise
        self._outstanding[round], self._clock[0] = draw, round
        return action

    def update(self, action: Action, losses: Mapping[Any, float] | ArrayLike) -> None:
        """Learn from the losses of an outstanding action.

        Args:
            action: What `select` returned, or an entry of `outstanding`.
            losses: A mapping (or pandas Series) by label, one value per chosen coordinate in
                the order of `action.labels`, or a full vector. Only the chosen coordinates'
                entries are read.
        """
        draw = self._draw_of(action)
        observed = observed_losses(action, losses, self._polytope.labels, self._loss_range)
        self._memory = self._learn(action.round, draw, observed)
        del self._outstanding[action.round]

    def abandon(self, action: Action) -> None:
        """Forget an outstanding action whose losses will never come. Nothing is learned."""
        self._draw_of(action)
        del self._outstanding[action.round]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a checkpoint. Whenever the process dies, `path` holds the old one or the new."""
        checkpoint = Checkpoint(
            fingerprint=self._fingerprint(),
            identity=self._identity,
            round=self.round,
            generator=self._rng,
            memory=self._memory,
            outstanding=self._outstanding,
            warm=self._warm_state(),
        )
        _checkpoint.write(checkpoint, path)

    def restore(self, path: str | os.PathLike[str], *, ignore: Collection[str] = ()) -> None:
        """Go on from a checkpoint of a learner that was built like this one, whatever its seed.

        Args:
            path: A file that `save` wrote.
            ignore: What may differ from the saved learner's: any of FTRL's "regularizer",
                "learning_rate", "estimator" and "prediction", and "polytope". The set must still
                have as many coordinates, and what was learned goes to them by position.

        Raises:
            ValueError: The file is damaged, of a newer format, or from another action set or
                configuration.
        """
        saved = _checkpoint.read(path)
        if difference := self._fingerprint().difference(saved.fingerprint, ignore):
            raise ValueError(f"{os.fspath(path)} is a checkpoint of another learner: {difference}")
        if flaw := saved.flaw(self._REMEMBERS, self._KEEPS):
            raise ValueError(f"{os.fspath(path)} is damaged: {flaw}")
        # A warm start holds a point of the set and values of the regularizer.
        self._resume({} if "polytope" in ignore or "regularizer" in ignore else saved.warm)
        self._identity, self._clock[0], self._rng = saved.identity, saved.round, saved.generator
        self._memory, self._outstanding = saved.memory, saved.outstanding

    # A method is these two steps. The hooks after them are optional.

    @abstractmethod
    def _choose(self, round: int) -> Draw:
        """Draw the action of a round, changing nothing but the generator and the warm start."""

    @abstractmethod
    def _learn(self, round: int, draw: Draw, losses: Vector) -> Memory:
        """Return the memory after an action's losses (0 where not chosen), changing nothing."""

    def _kernel(self, rounds: int) -> Any:
        """Return the same two steps as a kernel for `_loop.play`, good for so many rounds."""
        return None

    def _probes(self) -> Arrays:
        """Return how each pluggable part behaves on fixed inputs."""
        return {}

    def _warm_state(self) -> Arrays:
        """Return a copy of what only makes the next round faster."""
        return {}

    def _rewind(self, warm: Arrays) -> None:  # noqa: B027
        """Go back to what `_warm_state` returned."""

    def _resume(self, saved: Arrays) -> None:  # noqa: B027
        """Take up a checkpoint's warm state, or start cold if it is of no use."""

    def _rounds_to_compile(self, wanted: int) -> int:
        """Return how many of the next rounds the compiled loop may play in one go."""
        return wanted

    @property
    def _is_built_in(self) -> bool:
        """Whether it runs our code alone: it is of no user's subclass, and no method is patched."""
        patched = any(callable(getattr(type(self), name, None)) for name in vars(self))
        return type(self).__module__.startswith("ftrlcvx.learners.") and not patched

    @property
    def _is_probed_in_full(self) -> bool:
        """Whether the fingerprint leaves out no code of a user's."""
        return self._is_built_in

    @property
    def _compiles(self) -> bool:
        """Whether `_play` may be used, which calls none of the methods that play a round."""
        return self._is_built_in and self._kernel(1) is not None

    def _play(self, losses: Matrix, played: Matrix, marginals: Matrix | None = None) -> int:
        """Play whole rounds against rows of losses in the compiled loop; return how many.

        Each action goes into its row of `played`, which must be zeroed, and x_t into
        `marginals`. If rows are left, the next one needs `select` and `update`.
        """
        dim = self._polytope.dim
        if any(
            b is not None and b.shape != (len(losses), dim) for b in (losses, played, marginals)
        ):
            raise ValueError(f"every block must have one row per round and {dim} columns")
        rounds = self._rounds_to_compile(len(losses))
        if rounds == 0 or (method := self._kernel(rounds)) is None:
            return 0
        return bound(
            play,
            method,
            self._rng,
            self._clock,
            self._loss_range,
            self._usable,
            np.empty(dim, dtype=np.int64),
            np.full(dim, np.nan),
        )(
            losses[:rounds],
            played,
            np.empty((0, dim)) if marginals is None else marginals,
        )

    def _action(self, round: int, draw: Draw) -> Action:
        marginals = None if draw.marginals is None else frozen(draw.marginals.copy())
        vector = frozen(draw.vector.copy())
        return Action(
            vector=vector,
            labels=self._labels(draw),
            marginals=marginals,
            round=round,
            _learner=self._identity,
        )

    def _labels(self, draw: Draw) -> tuple[Hashable, ...]:
        labels = self._polytope.labels
        return tuple([labels[i] for i in draw.vector.nonzero()[0].tolist()])

    def _draw_of(self, action: Action) -> Draw:
        if not isinstance(action, Action):
            raise TypeError(f"action must be what select() returned, not {type(action).__name__}")
        name = f"the action of round {action.round}"
        if action._learner != self._identity:
            raise ValueError(f"{name} was selected by another learner")
        draw = self._outstanding.get(action.round)
        if draw is None and action.round <= self.round:
            raise ValueError(f"{name} was already updated or abandoned")
        if draw is None:
            raise ValueError(
                f"{name} is unknown to this learner, which is at round {self.round}: "
                "it may have been selected after the checkpoint was saved"
            )
        if action.labels != self._labels(draw) or not same_arrays(action, draw):
            raise ValueError(f"{name} differs from the one that this learner selected")
        return draw

    def _fingerprint(self) -> Fingerprint:
        dim, probes = self._polytope.dim, self._probes()
        return Fingerprint(self._METHOD, self._loss_range, dim, self._signature, probes)

    @functools.cached_property
    def _signature(self) -> str:
        return signature(self._polytope).hex()

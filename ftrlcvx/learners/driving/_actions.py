"""A set's oracle and draw as a round calls them: through its methods, or through its kernel."""

from typing import Any, NamedTuple

import numpy as np

from ftrlcvx.learners.driving._vectors import BELOW_ZERO, copy, equal, is_within
from polytopes import Polytope
from polytopes.interface import (
    best_action,
    hull_of,
    is_action,
    kernel_of,
    per_coordinate,
    relaxation_of,
)
from polytopes.support import Indices, Vector, callback, kernel


class PlainActions:
    """Calls the set's own methods, which check what they are given."""

    def __init__(self, polytope: Polytope, rng: np.random.Generator) -> None:
        self._polytope, self._rng, self._dim = polytope, rng, polytope.dim

    @kernel
    def minimize(self, cost: Any) -> Vector:
        action = np.zeros(self._dim)
        self._write_best(cost, action)
        return action

    @kernel
    def sample(self, x: Any) -> Vector:
        action = np.zeros(self._dim)
        self._write_draw(x, action)
        return action

    @kernel
    def sample_unchecked(self, x: Vector) -> Vector:
        return self.sample(x)

    @callback
    def note(self, x: Any, marginals: Vector, point: Vector) -> None:
        """Write the chances of a draw from x, and x itself if those lie below it."""
        marginals[:] = per_coordinate(self._polytope, x, "the point")
        if point.size:
            point[:], marginals[:] = marginals, self._polytope.marginals(x)  # type: ignore[attr-defined]

    @callback
    def require_action(self, vector: Vector) -> None:
        """Refuse a vector that is no action: regret means nothing outside the set."""
        if not is_action(self._polytope, per_coordinate(self._polytope, vector, "the action")):
            raise ValueError(f"the learner selected {vector}, which is not an action of its set")

    @callback
    def _write_best(self, cost: Any, action: Vector) -> None:
        action[:] = best_action(self._polytope, per_coordinate(self._polytope, cost, "cost"))

    @callback
    def _write_draw(self, x: Any, action: Vector) -> None:
        action[:] = self._polytope.sample(x, self._rng)


@kernel
class CompiledOracle(NamedTuple):
    """Calls the kernel's oracle. Bad input goes on to `plain`, which names the fault.

    Costs must lie above `floor`.
    """

    oracle: Any
    floor: float
    chosen: Indices
    plain: PlainActions

    def minimize(self, cost: Vector) -> Vector:
        if not is_within(cost, len(self.chosen), self.floor, np.inf):
            return self.plain.minimize(cost)
        return as_vector(self.chosen, self.oracle.minimize(cost, self.chosen))

    def require_action(self, vector: Vector) -> None:
        if not equal(vector, self.minimize(1.0 - (2.0 if self.floor < -1 else 1.0) * vector)):
            self.plain.require_action(vector)


@kernel
class CompiledDraw(NamedTuple):
    """Calls the kernel's draw. A point outside the rows goes on to `plain`, which names the row."""

    sampler: Any
    rows: Any
    rng: np.random.Generator
    chosen: Indices
    plain: PlainActions

    def sample(self, x: Vector) -> Vector:
        return self.sample_unchecked(x) if self.rows.admit(x) else self.plain.sample(x)

    def note(self, x: Vector, marginals: Vector, point: Vector) -> None:
        copy(marginals, x)

    def sample_unchecked(self, x: Vector) -> Vector:
        return as_vector(self.chosen, self.sampler.sample(x, self.rng, self.chosen))


@kernel
def as_vector(chosen: Indices, count: int) -> Vector:
    """Return the 0/1 vector of the first `count` coordinates in `chosen`."""
    action = np.zeros(len(chosen))
    for k in range(count):
        action[chosen[k]] = 1.0
    return action


def compiled_actions(polytope: Polytope, rng: np.random.Generator) -> tuple[Any, Any]:
    """Return the oracle and the draw for compiled rounds. What the set lacks calls Python."""
    plain, chosen = PlainActions(polytope, rng), np.empty(polytope.dim, dtype=np.int64)
    offered, hull = kernel_of(polytope), hull_of(polytope)
    floor = BELOW_ZERO if relaxation_of(polytope) else -np.inf
    oracle = plain if offered is None else CompiledOracle(offered, floor, chosen, plain)
    if hull is None or not hasattr(offered, "sample"):
        return oracle, plain
    return oracle, CompiledDraw(offered, hull.kernel(*polytope.bounds), rng, chosen, plain)

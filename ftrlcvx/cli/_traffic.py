"""Simulated traffic around the links' weights."""

from typing import NamedTuple

import numpy as np

from ftrlcvx.experiments import Environment, Phased, Stochastic, Uniform
from polytopes.support import Indices, Vector

# How far a link's time on one trip strays from its mean, as a fraction of that mean.
_SPREAD = 0.5


class Traffic(NamedTuple):
    """A kind of traffic.

    Attributes:
        title: Its name in output.
        swing: The fraction by which all means rise and fall together, in the paper's phases.
    """

    title: str
    swing: float

    def describe(self, weight: str) -> str:
        """Say how it is simulated."""
        if not self.swing:
            return f"on each trip, every link is uniform within {_SPREAD:.0%} of its {weight}"
        return (
            f"every link's mean is {self.swing:.0%} above its {weight}, then {self.swing:.0%} "
            f"below, in ever longer phases; trips are uniform within {_SPREAD:.0%} of that"
        )

    def environment(self, weights: Vector) -> Environment:
        """Return the traffic on links with these weights."""
        noise = Uniform(_SPREAD, relative=True)
        if self.swing:
            return Phased(weights, noise, shift=self.swing * weights)
        return Stochastic(weights, noise)

    def loss_range(self, weights: Vector) -> tuple[float, float]:
        """Return the least and greatest time of any such link, multiplied in the order drawn."""
        least, most = float(weights.min()), float(weights.max())
        return (
            (least - self.swing * least) * (1 - _SPREAD),
            (most + self.swing * most) * (1 + _SPREAD),
        )

    def totals(self, weight: float, rounds: Indices) -> Vector:
        """Return the mean time that this much weight has taken up to each of these rounds."""
        stream = self.environment(np.array([weight])).start(np.random.default_rng(0))
        return np.cumsum([stream.draw(count)[1].sum() for count in np.diff(rounds, prepend=0)])


TRAFFIC = {
    "iid": Traffic("I.i.d. traffic", 0.0),
    "adversarial": Traffic("Adversarial traffic", 0.5),
}

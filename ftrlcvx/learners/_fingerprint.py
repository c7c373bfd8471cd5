"""Telling whether a checkpoint belongs to a learner: same method, same set, same parts."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from polytopes.support import Vector

IGNORABLE = ("polytope", "regularizer", "learning_rate", "estimator", "prediction")

# Probes agree within this share of their size. Another machine or a rewritten formula moves the
# last few digits; any deliberate change of a parameter moves far more.
PROBE_TOLERANCE = 1e-9

# Below this share of a probe's largest entry, a difference is the rounding of terms that cancel.
PROBE_FLOOR = 1e-13


class Fingerprint(NamedTuple):
    """How a learner was built, leaving out what does not bear on its memory: seed and solver."""

    method: str
    loss_range: tuple[float, float]
    dim: int
    signature: str
    probes: dict[str, Vector]

    def difference(self, saved: "Fingerprint", ignore: Collection[str]) -> str | None:
        """Say how a saved learner differs from this one, if it does."""
        if isinstance(ignore, str) or not set(ignore) <= set(IGNORABLE):
            raise ValueError(f"ignore must be a list of names from {IGNORABLE}, not {ignore!r}")
        if saved.method != self.method:
            return f"its method is {saved.method}, not {self.method}"
        if saved.dim != self.dim:
            return f"its action set has {saved.dim} coordinates, not {self.dim}"
        if saved.signature != self.signature and "polytope" not in ignore:
            return (
                "its action set has other actions, other labels, or its labels in another order; "
                "if each coordinate still means the same, restore with ignore=['polytope']"
            )
        if saved.loss_range != self.loss_range:
            return f"its loss_range is {saved.loss_range}, not {self.loss_range}"
        changed = [
            part
            for part, probe in self.probes.items()
            if part not in ignore and not agree(probe, saved.probes.get(part))
        ]
        if changed:
            return (
                f"it has another {' and '.join(changed)}; "
                f"if that is meant, restore with ignore={changed}"
            )
        return None


def agree(probe: Vector, saved: Vector | None) -> bool:
    """Say whether two probes differ by rounding at most."""
    if saved is None or probe.shape != saved.shape:
        return False
    floor = PROBE_FLOOR * np.abs(saved[np.isfinite(saved)]).max(initial=0.0)
    return np.allclose(probe, saved, rtol=PROBE_TOLERANCE, atol=floor, equal_nan=True)

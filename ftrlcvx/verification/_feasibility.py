"""Measuring how far a point lies outside a polytope."""

import math

import numpy as np

from polytopes import Description, Polytope
from polytopes._arrays import Vector
from polytopes._mixtures._mixture import Mixture, StalledError
from polytopes._projection import nearest


class Feasibility:
    """Measures violations, each with words for it. They are NaN where measuring fails."""

    def __init__(self, polytope: Polytope, allowed: float) -> None:
        self._polytope = polytope
        self._allowed = allowed
        self._description = polytope.description()
        self._mixture: Mixture | None = None

    def violation(self, x: Vector, exact: Vector | None) -> tuple[float, str]:
        """Return the larger of the violations of the bounds and of the constraints."""
        lower, upper = self._polytope.bounds
        clipped = np.clip(x, lower, upper)
        i = abs(x - clipped).argmax()
        label = self._polytope.labels[i]
        bound = (
            float(abs(x[i] - clipped[i])),
            f"coordinate {label!r} must lie in [{lower[i]:g}, {upper[i]:g}], but is {x[i]:.10g}.",
        )
        if self._description is None:
            other = self._distance(clipped, exact)
        else:
            other = self._worst_row(self._description, clipped)
        return bound if bound[0] >= other[0] else other

    def _worst_row(self, description: Description, x: Vector) -> tuple[float, str]:
        """Rows are measured against their terms, so relative errors of e give at most e."""
        worst = (0.0, "")
        for equality, rows, sides in (
            (True, description.A_eq, description.b_eq),
            (False, description.A_ub, description.b_ub),
        ):
            if not sides.size:
                continue
            values = rows @ x
            sizes = np.maximum(abs(rows) @ x, abs(rows).max(axis=1).toarray().ravel())
            misses = abs(values - sides) if equality else values - sides
            misses /= np.where(sizes > 0, sizes, 1)
            row = int(misses.argmax())
            words = (
                f"{self._polytope._row_name(equality, row)} must be "
                f"{'' if equality else 'at most '}{sides[row]:.10g}, but is {values[row]:.10g}."
            )
            worst = max(worst, (float(misses[row]), words))
        return worst

    def _distance(self, x: Vector, exact: Vector | None) -> tuple[float, str]:
        """Projecting takes many oracle calls, which an x next to the exact answer can spare."""
        if exact is not None and abs(x - exact).max() <= self._allowed:
            return float(abs(x - exact).max()), ""
        start = self._mixture or Mixture.of(self._polytope._vertex(-x))
        try:
            self._mixture = nearest(self._polytope, x, start)
        except StalledError:
            return math.nan, ""
        inside = self._mixture.x
        i = abs(x - inside).argmax()
        return float(abs(x[i] - inside[i])), (
            f"x is no mixture of actions. The nearest mixture has {inside[i]:.10g} for "
            f"coordinate {self._polytope.labels[i]!r}, where x has {x[i]:.10g}."
        )

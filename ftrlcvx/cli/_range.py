"""The bounds on a value that `ftrlcvx run` tells its learners."""

import numpy as np
import pandas as pd

from ftrlcvx.cli._output import amount
from ftrlcvx.cli._problem import Problem, Table
from ftrlcvx.experiments.tables._columns import spell
from ftrlcvx.learners._losses import as_loss_range

# Typical values that fill less of the range than this look nearly alike to a learner.
_NARROW_SHARE = 0.1


def checked_range(
    problem: Problem, table: Table, stated: tuple[float, float] | None
) -> tuple[float, float]:
    """Return bounds on the values of the coordinates that can be played."""
    values = _playable(problem)
    cells = values.to_numpy()
    if stated is None:
        low = float(cells.min()) if cells.size else 0.0
        high = float(cells.max(initial=low))
        return low, high if high > low else low + max(1, abs(low))  # A range needs a width.
    low, high = as_loss_range(stated)
    outside = np.argwhere((cells < low) | (cells > high))
    if outside.size:
        row, column = outside[0]
        raise ValueError(
            f"{table.path}, round {row + 1}, column {spell(values.columns[column])!r}: "
            f"{cells[row, column]} is outside --range {low:g} {high:g}"
        )
    return low, high


def describe_range(problem: Problem, table: Table, low: float, high: float, stated: bool) -> str:
    """Give the bounds, and say if they are far wider than typical values."""
    text = (
        f"Learners are told that each {table.quantity} is between {amount(low)} and "
        f"{amount(high)}{'' if stated else ', going by the table'}."
    )
    cells = _playable(problem).to_numpy()
    if not cells.size:
        return text
    lower, median, upper = np.quantile(cells, [0.1, 0.5, 0.9])
    if not 0 < upper - lower < _NARROW_SHARE * (high - low):
        return text
    extremes_are_near = upper - lower >= _NARROW_SHARE * np.ptp(cells)
    remedy = "Narrow --range" if extremes_are_near else "Cap the extreme values in the table"
    return (
        f"{text}\nThat is far wider than typical values: the median is {median:.3g}, and 80% are "
        f"between {lower:.3g} and {upper:.3g}. Learners scale by the range, so they learn slowly, "
        f"the more so with many coordinates in an action. {remedy} if you can."
    )


def _playable(problem: Problem) -> pd.DataFrame:
    return problem.values.loc[:, problem.polytope.bounds[1] > 0]

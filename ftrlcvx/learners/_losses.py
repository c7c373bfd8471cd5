"""Checking the losses that a user reports, and the range they must lie in."""

import math
import numbers
from collections.abc import Hashable, Sequence
from decimal import Decimal
from typing import Any

import numpy as np

from ftrlcvx.learners._action import Action
from polytopes.support import Vector, as_real


def as_loss_range(loss_range: Any) -> tuple[float, float]:
    """Return (low, high), with a width that is positive and can be divided by."""
    try:
        low, high = loss_range
    except (TypeError, ValueError):
        raise TypeError(f"loss_range must be a pair (low, high), not {loss_range!r}") from None
    low, high = as_real(low, "loss_range's low end"), as_real(high, "loss_range's high end")
    if low >= high:
        raise ValueError(f"loss_range must be (low, high) with low < high, not ({low}, {high})")
    if not 0 < 2 / (high - low) < math.inf:
        raise ValueError(f"loss_range ({low}, {high}) is beyond floating point: rescale the losses")
    return low, high


def observed_losses(
    action: Action, losses: Any, labels: Sequence[Hashable], loss_range: tuple[float, float]
) -> Vector:
    """Return a full vector of the chosen coordinates' losses, with 0 at the others."""
    if hasattr(losses, "keys"):
        values = _by_label(action, losses, labels)
    else:
        values = _by_position(action, losses)
    if not _are_plain_and_within(values, loss_range):
        for label, value in zip(action.labels, values, strict=True):
            _check(value, loss_range, f"the loss of {label!r} in round {action.round}")
    observed = np.zeros(len(action.vector))
    observed[action.vector != 0] = values
    return observed


def _by_label(action: Action, losses: Any, labels: Sequence[Hashable]) -> list[Any]:
    if hasattr(losses, "index") and not losses.index.is_unique:
        raise ValueError("losses is matched to coordinates by its index, which repeats a label")
    for label in action.labels:
        if label not in losses:
            raise ValueError(_missing(label, action, losses, labels))
    return [losses[label] for label in action.labels]


def _missing(label: Hashable, action: Action, losses: Any, labels: Sequence[Hashable]) -> str:
    message = f"the loss of {label!r} is missing from the losses for round {action.round}"
    if isinstance(label, tuple) and len(label) >= 2:
        reverse = (label[1], label[0], *label[2:])
        if reverse in losses and reverse not in labels:
            return (
                f"{message}, which have it in the other direction, {reverse!r}: write each "
                "edge as polytope.labels does, even if the graph is undirected"
            )
    if hasattr(losses, "to_numpy"):
        message += "; a Series is matched by its index, so pass .to_numpy() to match by position"
    return message


def _by_position(action: Action, losses: Any) -> Any:
    dim, count = len(action.vector), len(action.labels)
    wanted = (
        f"losses must be a mapping by label, one value per chosen coordinate ({count}), "
        f"or one per coordinate ({dim})"
    )
    if hasattr(losses, "__array__"):
        losses = np.asanyarray(losses)
        if losses.ndim != 1:
            raise ValueError(f"{wanted}, but its shape is {losses.shape}")
    elif isinstance(losses, str | bytes) or not isinstance(losses, Sequence):
        raise TypeError(f"{wanted}, not {type(losses).__name__}")
    if len(losses) == count:
        return losses
    if len(losses) != dim:
        raise ValueError(f"{wanted}, but its length is {len(losses)}")
    chosen = np.flatnonzero(action.vector)
    return losses[chosen] if isinstance(losses, np.ndarray) else [losses[i] for i in chosen]


def _are_plain_and_within(values: Any, loss_range: tuple[float, float]) -> bool:
    """Pass the usual case, an array of floats, without looking at each entry from Python."""
    if type(values) is not np.ndarray or values.dtype != np.float64:
        return False
    low, high = loss_range
    return bool(((low <= values) & (values <= high)).all())


def _check(value: Any, loss_range: tuple[float, float], name: str) -> None:
    if value is None or value is np.ma.masked:
        raise ValueError(f"{name} is missing")
    if isinstance(value, np.timedelta64) or not isinstance(
        value, numbers.Real | Decimal | np.bool_
    ):
        raise TypeError(f"{name} must be a number, not {value!r}")
    # A whole number is compared as it is, because it may be too large for a float.
    number = value if isinstance(value, int) else float(value)
    if number != number:
        raise ValueError(f"{name} is NaN; abandon the action if a loss will never be known")
    low, high = loss_range
    if not low <= number <= high:
        raise ValueError(f"{name} is {number}, outside loss_range ({low}, {high})")

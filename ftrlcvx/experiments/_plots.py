"""Drawing: regret curves and legends. Nothing here touches pyplot's global state."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from ftrlcvx._output._figures import PALETTE, new_figure
from ftrlcvx._output._labels import shortened, text_style
from ftrlcvx.experiments._regret import confidence_interval

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_DASHES = ("-", "--", "-.", ":")


def axes_or_new(ax: Axes | None) -> tuple[Figure, Axes]:
    """Return the caller's axes, or those of a new figure, with the figure that holds them."""
    if ax is None:
        ax = new_figure().add_subplot()
    return ax.figure.figure, ax  # Through a subfigure, if it is in one.


def line_style(index: int) -> dict[str, Any]:
    """Return the colour and dashes of a plot's index-th line. The first 28 all differ."""
    return {"color": PALETTE[index % len(PALETTE)], "linestyle": _DASHES[index % len(_DASHES)]}


def add_legend(ax: Axes, handles: Sequence[Artist], names: Sequence[str], **options: Any) -> None:
    """Add a legend that shows names as typed: `$` starts no formula, and `_` hides no entry."""
    legend = ax.legend(handles, ["name"] * len(handles), frameon=False, **options)
    names = list(map(shortened, names))
    style = text_style(names)
    for text, name in zip(legend.get_texts(), names, strict=True):
        text.set(text=name, **style)


def label_axes(ax: Axes, quantity: str) -> None:
    """Dress axes that show a quantity against the round."""
    ax.set(xlabel="round", ylabel=quantity)
    ax.margins(x=0)
    ax.grid(alpha=0.25, linewidth=0.6)
    ax.spines[["top", "right"]].set_visible(False)


def draw_regret(
    ax: Axes,
    rounds: ArrayLike,
    curves: Mapping[str, ArrayLike],
    *,
    log: bool = False,
    confidence: float = 0.95,
    legend: str | None = "best",
) -> None:
    """Draw each named regret curve: one run, or the mean of a row per run with its confidence band.

    On log-log axes a mean that is not positive leaves a gap, and a band that reaches zero runs off
    the bottom. If no mean is ever positive, the regret's axis stays linear.
    """
    rounds = np.asarray(rounds)
    estimates = [confidence_interval(np.atleast_2d(runs), confidence) for runs in curves.values()]
    positive = np.concatenate([mean[mean > 0] for mean, _, _ in estimates])
    log_regret = log and positive.size > 0
    lines = []
    for index, (mean, low, high) in enumerate(estimates):
        style = line_style(index)
        lines += ax.plot(rounds, np.where(mean > 0, mean, np.nan) if log_regret else mean, **style)
        ax.fill_between(rounds, low, high, color=style["color"], alpha=0.16, linewidth=0)
    if log:
        ax.set_xscale("log")
    if log_regret:
        ax.set_yscale("log")
        ax.set_ylim(bottom=positive.min() / 1.5)
    label_axes(ax, "regret")
    if legend:
        add_legend(ax, lines, list(curves), loc=legend)

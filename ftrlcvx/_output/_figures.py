"""What all figures share. Nothing here touches pyplot's global state."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart under colour blindness, less the faint yellow.
PALETTE = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY_BLUE, BLACK = PALETTE


def new_figure(width: float = 6.4, height: float = 4.2) -> "Figure":
    """Return an empty figure, sized in inches."""
    from matplotlib.figure import Figure  # matplotlib is slow to import.

    return Figure(figsize=(width, height), dpi=150, layout="constrained")

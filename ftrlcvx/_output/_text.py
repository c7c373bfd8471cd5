"""Plain text: tables, and users' text made safe to show."""

from collections.abc import Sequence
from unicodedata import category

# A user's exception or label can be of any length.
LONGEST_TEXT = 500


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lay out a table whose first column holds names, and the others numbers."""
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    return [
        "   ".join([name.ljust(first), *map(str.rjust, cells, widths)]).rstrip()
        for name, *cells in rows
    ]


def spelled(value: object) -> str:
    """Write a parameter's value. A float loses its rounding noise, as in 0.30000000000000004."""
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def printable(text: str, longest: int = LONGEST_TEXT) -> str:
    """Return one line of bounded length, with control characters spelled out."""
    if len(text) > longest:
        text = f"{text[:longest]}..."
    return "".join(c if c.isprintable() or category(c) == "Zs" else ascii(c)[1:-1] for c in text)

"""Checking the vectors that users ask to have tried."""

from numpy.typing import ArrayLike

from polytopes._arrays import Vector, as_array, as_vector


def as_rows(values: ArrayLike, dim: int, name: str) -> list[Vector]:
    """Return one or more new vectors of `dim` finite floats."""
    rows = as_array(values, name)
    if rows.ndim != 2 or not len(rows):
        raise ValueError(
            f"{name} must hold one or more rows of {dim} numbers, but its shape is {rows.shape}"
        )
    return [as_vector(row, dim, f"{name}[{index}]") for index, row in enumerate(rows)]

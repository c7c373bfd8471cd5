"""Checking the vectors that users ask to have tried."""

from typing import Any

from polytopes import Polytope
from polytopes.interface import per_coordinate
from polytopes.support import Vector, rows_by_label


def as_rows(table: Any, polytope: Polytope, name: str) -> list[Vector]:
    """Return one or more new vectors. A frame, or a row that has labels, is read by label."""
    if not (isinstance(table, list | tuple) and any(hasattr(row, "keys") for row in table)):
        table = rows_by_label(table, polytope.labels, name)
        if table.ndim != 2 or not len(table):
            raise ValueError(
                f"{name} must hold one or more rows of {polytope.dim} numbers, "
                f"but its shape is {table.shape}"
            )
    return [per_coordinate(polytope, row, f"{name}[{index}]") for index, row in enumerate(table)]

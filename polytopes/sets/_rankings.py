"""Rankings: which item goes in which slot."""

import itertools
from collections.abc import Hashable
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize, sparse

from polytopes.core._description import Description
from polytopes.core._polytope import Polytope
from polytopes.support import Vector, as_count


class Rankings(Polytope):
    """One distinct item in each slot.

        sum_item x[item, slot] = 1,    sum_slot x[item, slot] <= 1

    The coordinates are labelled (item, slot), and `x.reshape(n_items, n_slots)` is their table.

    Args:
        n_items: The number of items.
        n_slots: The number of slots, at most `n_items`.

    Examples:
        >>> Rankings(3, 2).minimize([1, 2, 1, 5, 4, 4]).reshape(3, 2)
        array([[0., 1.],
               [1., 0.],
               [0., 0.]])
    """

    def __init__(self, n_items: int, n_slots: int) -> None:
        self.n_items = as_count(n_items, "n_items", least=1)
        self.n_slots = as_count(n_slots, "n_slots", least=1)
        if self.n_slots > self.n_items:
            raise ValueError(
                f"the set is empty: {self.n_items} items cannot fill {self.n_slots} slots"
            )
        super().__init__(self.n_items * self.n_slots)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.n_items}, {self.n_slots})"

    @cached_property
    def labels(self) -> tuple[Hashable, ...]:
        """The pairs (item, slot), item by item."""
        return tuple(itertools.product(range(self.n_items), range(self.n_slots)))

    def minimize(self, cost: ArrayLike) -> Vector:
        """Return an assignment of least cost."""
        table = self._vector(cost, "cost").reshape(self.n_items, self.n_slots)
        action = np.zeros(table.shape)
        action[optimize.linear_sum_assignment(table)] = 1
        return action.ravel()

    def description(self) -> Description:
        """Return a row per slot, then a row per item: an equality if no item can be spared."""
        slots = sparse.kron(np.ones((1, self.n_items)), sparse.eye_array(self.n_slots), "csr")
        items = sparse.kron(sparse.eye_array(self.n_items), np.ones((1, self.n_slots)), "csr")
        if self.n_items == self.n_slots:
            both = sparse.vstack([slots, items])
            return Description(A_eq=both, b_eq=np.ones(2 * self.n_slots), capped=True)
        return Description(
            A_eq=slots,
            b_eq=np.ones(self.n_slots),
            A_ub=items,
            b_ub=np.ones(self.n_items),
            capped=True,
        )

    def _row_name(self, equality: bool, row: int) -> str:
        if equality and row < self.n_slots:
            return f"the sum over the items in slot {row}"
        return f"the sum over the slots of item {row - self.n_slots if equality else row}"

    def _find_bounds(self) -> tuple[Vector, Vector]:
        return np.full(self.dim, float(self.n_items == 1)), np.ones(self.dim)

    def _definition(self) -> list[ArrayLike]:
        return [self.n_items, self.n_slots]

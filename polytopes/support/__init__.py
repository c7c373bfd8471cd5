"""Plumbing that `polytopes` and `ftrlcvx` share. It knows no geometry, and is not public API."""

from polytopes.support._arrays import (
    Indices,
    Mask,
    Matrix,
    Seed,
    Vector,
    as_array,
    as_count,
    as_flag,
    as_generator,
    as_real,
    as_vector,
    frozen,
)
from polytopes.support._kernels._binding import bound, linked
from polytopes.support._kernels._marks import (
    KernelError,
    State,
    callback,
    compiled_as,
    kernel,
    mark_of,
    read_only,
    stands_for,
)
from polytopes.support._labels import as_labels, by_label, rows_by_label, stable_text

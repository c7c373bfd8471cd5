"""The names of a set's coordinates."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable

import numpy as np

# The numpy scalars that equal a plain Python value, which reads better in messages and files.
_PLAIN = (np.integer, np.floating, np.str_)


def as_labels(labels: Iterable[Hashable], dim: int) -> tuple[Hashable, ...]:
    """Return `dim` distinct, hashable labels."""
    if isinstance(labels, str | bytes | set | frozenset) or not isinstance(labels, Iterable):
        raise TypeError(f"labels must be a sequence, not a {type(labels).__name__}")
    names = tuple(label.item() if isinstance(label, _PLAIN) else label for label in labels)
    if len(names) != dim:
        raise ValueError(f"there must be one label per coordinate, {dim} in all, not {len(names)}")
    try:
        counts = Counter(names)
    except TypeError as error:
        raise TypeError(f"labels must be hashable, such as strings or tuples: {error}") from None
    if len(counts) < dim:
        label, count = counts.most_common(1)[0]
        raise ValueError(f"labels must be distinct, but {label!r} occurs {count} times")
    return names


def label_order(index: list[Hashable], labels: tuple[Hashable, ...], name: str) -> list[int]:
    """Return where each label is in an index. One that names no coordinates counts by position."""
    position = {key: number for number, key in enumerate(index)}
    missing = [label for label in labels if label not in position]
    if not missing:
        return [position[label] for label in labels]
    in_order = list(range(len(labels)))
    if len(missing) < len(labels) and index != in_order:
        raise ValueError(f"{name} is indexed by labels, but {missing[0]!r} is not among them")
    return in_order


def stable_text(label: Hashable) -> str:
    """Spell a label the same way in every process, whatever its address or hash."""
    if isinstance(label, tuple):
        return f"({', '.join(map(stable_text, label))})"
    if isinstance(label, frozenset):
        return f"{{{', '.join(sorted(map(stable_text, label)))}}}"
    if isinstance(label, _PLAIN):
        label = label.item()
    if isinstance(label, str | int):
        return repr(label)
    return re.sub(r" at 0x[0-9a-fA-F]+", "", repr(label))

"""Which column of a loss table is which coordinate, and which names the rounds."""

import re
from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import pairwise

import pandas as pd

from polytopes._files._csv import is_number
from polytopes._files._names import find_name, fold, listing

_INDEX_NAMES = {
    *("date", "datetime", "time", "timestamp", "year", "month", "week", "day", "hour"),
    *("index", "round", "step", "period"),
}
# An index without a name, as pandas writes it and as it reads that back.
_UNNAMED = {"", "unnamed: 0"}
# A loss that was written with a unit or thousands separators, such as $5, 12 ms or 1,250.5.
_AMOUNT = re.compile(r"\W*\d+([.,'\s]\d{3})*([.,]\d+)?\D*")
# Over fewer rows, real losses may well go up by one each time.
_ROWS_FOR_A_COUNTER = 6


def spell(label: Hashable) -> str:
    """Write a label as files and the command line do: the edge `(0, 7)` is `0-7`."""
    return "-".join(map(spell, label)) if isinstance(label, tuple) else str(label)


def match_labels(
    names: Sequence[Hashable], labels: Sequence[Hashable], owner: str, *, undirected: bool
) -> list[int]:
    """Return the position among `names` of each label's column."""
    exact: defaultdict[str, list[int]] = defaultdict(list)
    folded: defaultdict[str, list[int]] = defaultdict(list)
    for position, name in enumerate(names):
        exact[spell(name)].append(position)
        folded[fold(spell(name))].append(position)
    taken: dict[int, Hashable] = {}
    missing = []
    for label in labels:
        for forms in _spellings(label, undirected):
            found = {at for form in forms for at in exact.get(form, ())}
            found = found or {at for form in forms for at in folded.get(fold(form), ())}
            if found:
                break
        else:
            missing.append(spell(label))
            continue
        if len(found) > 1:
            columns = listing(names[at] for at in sorted(found))
            raise ValueError(f"{owner} has more than one column for {spell(label)!r}: {columns}")
        (position,) = found
        if position in taken:
            raise ValueError(
                f"{owner}: column {names[position]!r} could be {taken[position]!r} or {label!r}. "
                "Each needs a column of its own"
            )
        taken[position] = label
    if missing:
        others = listing(name for at, name in enumerate(names) if at not in taken)
        raise ValueError(f"{owner} has no column for {listing(missing)}. Other columns: {others}")
    return list(taken)


def _spellings(label: Hashable, undirected: bool) -> list[set[str]]:
    """Return the names that a label's column may have, in groups of falling precedence."""
    if not isinstance(label, tuple):
        return [{str(label)}]
    forms = [label, (*label[1::-1], *label[2:])] if undirected else [label]
    groups = [{text for form in forms for text in (spell(form), str(form))}]
    if len(label) == 3:  # An edge of a multigraph can do without its key if it has no parallel.
        groups.append({spell(form[:2]) for form in forms})
    return groups


def index_columns(
    frame: pd.DataFrame, index: Hashable, owner: str, losses: Sequence[int] | None
) -> list[int]:
    """Return the positions of the columns that name the rounds.

    Args:
        frame: The whole table.
        index: As in `read_losses`.
        owner: The table's name in messages.
        losses: The positions of the columns of losses, or None if they are all the others.
    """
    names: list[Hashable] = list(frame.columns)
    if index is False:
        return []
    if index is not None:
        position = names.index(find_name(names, index, "column", owner))
        if position in (losses or ()):
            raise ValueError(f"{owner}: column {index!r} cannot be both the index and a coordinate")
        return [position]
    others = sorted(set(range(len(names))).difference(losses or ()))
    return [at for at in others if _names_the_rounds(frame, at, owner, strict=losses is None)]


def _names_the_rounds(frame: pd.DataFrame, position: int, owner: str, *, strict: bool) -> bool:
    """Tell an index from other columns. Doubt is an error if `strict`: it may cost a coordinate."""
    name = frame.columns[position]
    if position == 0 and fold(name) in _UNNAMED:
        return True
    named = fold(name) in _INDEX_NAMES
    if not named and position > 0:
        return False
    column = frame.iloc[:, position]
    cells = [str(int(cell) if isinstance(cell, bool) else cell) for cell in column]
    numbers = [float(cell.replace(",", ".")) for cell in cells if is_number(cell)]
    if not numbers:
        return named or (len(set(cells)) > 1 and not any(map(_AMOUNT.fullmatch, cells)))
    pairs = list(pairwise(numbers))
    if named and all(earlier <= later for earlier, later in pairs):
        return True
    counts = len(numbers) >= _ROWS_FOR_A_COUNTER and all(b == a + 1 for a, b in pairs)
    if strict and (named or counts):
        raise ValueError(
            f"{owner}: column {name!r} may name the rounds or hold losses. "
            "Say which column is the index, or that there is none"
        )
    return named or counts

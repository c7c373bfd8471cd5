"""A progress bar that leaves no trace unless it is asked for."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

_Item = TypeVar("_Item")


@contextmanager
def progress_bar(shown: bool, **options: Any) -> Iterator[Callable[[int], object]]:
    """Yield the function that advances a tqdm bar."""
    if not shown:
        # Even a disabled tqdm starts a thread, and takes a semaphore that a killed worker leaks.
        yield lambda count: None
        return
    from tqdm.auto import tqdm

    with tqdm(**options) as bar:
        yield bar.update


def tracked(items: Iterable[_Item], shown: bool, **options: Any) -> Iterator[_Item]:
    """Yield the items, and advance a bar after each."""
    with progress_bar(shown, **options) as advance:
        for item in items:
            yield item
            advance(1)

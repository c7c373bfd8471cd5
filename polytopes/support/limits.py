"""How large an input file may be. Each limit keeps reading within a few gigabytes."""

from pathlib import Path

MAX_BYTES = 500_000_000
MAX_CELLS = 20_000_000
MAX_EDGES = 2_000_000


def check_size(path: Path, count: int, limit: int, unit: str) -> None:
    """Refuse a file that has more than `limit` of `unit`."""
    if count > limit:
        raise ValueError(f"{path} has {count:,} {unit}, and the limit is {limit:,}")

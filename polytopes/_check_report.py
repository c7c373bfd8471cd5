"""What `check` found."""

from collections.abc import Hashable
from dataclasses import dataclass

from polytopes._arrays import Vector

# How many fixed coordinates a printed report lists.
_SHOWN = 10


@dataclass(frozen=True, eq=False)
class Counterexample:
    """A case in which a set breaks a promise.

    Attributes:
        subject: What failed: "oracle", "bounds", "description", "decompose" or "sample".
        message: What went wrong.
        input: The cost or the point that shows it, if there is one.
    """

    subject: str
    message: str
    input: Vector | None


@dataclass(frozen=True, eq=False, repr=False)
class CheckReport:
    """The result of `check`. It is true if the set passed, and it reads well when printed.

    Attributes:
        name: The set that was checked.
        fixed: The coordinates that have one value in every action, as label: value.
        counterexample: The first failure, or None.
    """

    name: str
    fixed: dict[Hashable, int]
    counterexample: Counterexample | None

    @property
    def passed(self) -> bool:
        """Whether no counterexample was found."""
        return self.counterexample is None

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        lines = [f"{self.name} {'passed' if self.passed else 'FAILED'}"]
        if failure := self.counterexample:
            lines.append(f"  {failure.subject}: {failure.message}")
            if failure.input is not None:
                lines.append(f"  input: {failure.input.tolist()}")
        if self.fixed:
            items = [f"{label!r} = {value}" for label, value in self.fixed.items()]
            more = f" and {len(items) - _SHOWN} more" if len(items) > _SHOWN else ""
            lines.append(f"  fixed coordinates: {', '.join(items[:_SHOWN])}{more}")
        return "\n".join(lines)

"""The options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from ftrlcvx.solvers import ExactSolver, FastSolver
from polytopes.support import as_count

Command = TypeVar("Command", bound=Callable[..., Any])

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_SOLVERS = {"exact": ExactSolver, "fast": FastSolver}


def _together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def learning_options(command: Command) -> Command:
    """Add --solver, --seed and --progress."""
    return _together(
        click.option(
            "--solver",
            type=click.Choice(list(_SOLVERS), case_sensitive=False),
            default="exact",
            show_default=True,
            callback=lambda context, option, name: _SOLVERS[name],
            help="exact goes through cvxpy; fast gives the same steps, and compiles on first use.",
        ),
        click.option(
            "--seed",
            type=click.IntRange(min=0),
            default=0,
            show_default=True,
            help="Decides every random draw.",
        ),
        click.option("--progress/--no-progress", default=True, help="Show progress bars."),
    )(command)


def network_options(command: Command) -> Command:
    """Add the options that say how to read a network."""
    return _together(
        click.option("--undirected", is_flag=True, help="Every link leads both ways."),
        click.option(
            "--columns",
            nargs=2,
            metavar="SOURCE TARGET",
            help="The columns of a CSV edge list that hold the ends of a link.",
        ),
        click.option(
            "--decimal",
            type=click.Choice([".", ","]),
            help="The decimal mark of CSV files, where their numbers leave it in doubt.",
        ),
    )(command)


def commute_options(out: str) -> Callable[[Command], Command]:
    """Return a decorator that adds --rounds, and --out with this default."""
    return _together(
        click.option(
            "--rounds",
            type=float,  # So that 1e6 can be typed.
            default=1000,
            show_default=True,
            metavar="COUNT",
            callback=lambda context, option, count: as_count(count, "--rounds", least=1),
            help="The number of trips under each kind of traffic.",
        ),
        click.option(
            "--out",
            type=click.Path(dir_okay=False, path_type=Path),
            default=out,
            show_default=True,
            help="Where to save the figure: a .png, .pdf or .svg file.",
        ),
    )

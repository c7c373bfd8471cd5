"""`ftrlcvx verify`: hold a user's solver against the exact one."""

import ast
import contextlib
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ftrlcvx import verification
from ftrlcvx.cli._errors import NO_ANSWER
from ftrlcvx.regularizers import Regularizer
from ftrlcvx.verification._display import printable
from polytopes import Polytope

EXIT_CODES = {"passed": 0, "failed": 1, "inconclusive": NO_ANSWER}
OUTPUT = click.Path(dir_okay=False, writable=True, path_type=Path)


@click.command()
@click.argument("candidate", metavar="MODULE:FUNCTION")
@click.option(
    "--set",
    "action_set",
    default="MSet(10, 5)",
    show_default=True,
    help='A built-in set, such as "Hypercube(4)", or MODULE:NAME of your own.',
)
@click.option(
    "--regularizer",
    default="Hybrid()",
    show_default=True,
    help='A built-in one, such as "Hybrid(gamma=0.5)", or MODULE:NAME of your own.',
)
@click.option("--seed", type=int, help="Decides the costs.  [default: 0]")
@click.option("--horizon", type=float, help="Try costs up to this round's.  [default: 1e7]")
@click.option("--max-error", type=float, help="Relative, per coordinate.  [default: 1e-7]")
@click.option("--max-violation", type=float, help="Of the set's constraints.  [default: 1e-7]")
@click.option("--max-excess", type=float, help="Of the objective, relative.  [default: 1e-6]")
@click.option("--negligible", type=float, help="Values this small count as 0.  [default: 1e-100]")
@click.option("--plot", type=OUTPUT, help="Save a plot of error against the size of the cost.")
@click.option("--reproduction", type=OUTPUT, help="Save the code that reruns the worst case.")
def verify(
    candidate: str,
    action_set: str,
    regularizer: str,
    plot: Path | None,
    reproduction: Path | None,
    **options: Any,
) -> None:
    """Hold a solver of the FTRL step against the exact one.

    FUNCTION takes a cost vector and returns x. It may also be a solver class, which is built as
    Class(polytope, regularizer). Modules in the current directory can be named.

    The exit code is 0 if the solver passed, 1 if it failed, and 3 if it could not be judged.
    """
    sys.path.insert(0, str(Path.cwd()))
    polytope = _build(action_set, Polytope, "polytopes", "--set")
    psi = _build(regularizer, Regularizer, "ftrlcvx.regularizers", "--regularizer")
    solve = _load_candidate(candidate, polytope, psi)
    given = {name: value for name, value in options.items() if value is not None}

    report = verification.verify(solve, polytope, psi, progress=sys.stderr.isatty(), **given)

    click.echo(report)
    if reproduction and report.reproduction:
        reproduction.write_text(f"{report.reproduction}\n", encoding="utf-8")
    if plot:
        report.plot().savefig(plot, dpi=150)
    sys.exit(EXIT_CODES[report.verdict])


def _load_candidate(text: str, polytope: Polytope, regularizer: Regularizer) -> Any:
    if ":" not in text:
        raise click.BadParameter(
            f"{text!r} names no function; for solve in my_solver.py, write my_solver:solve",
            param_hint="MODULE:FUNCTION",
        )
    with _blamed_on(text, "MODULE:FUNCTION"):
        found = pkgutil.resolve_name(text)
        return found(polytope, regularizer).solve if isinstance(found, type) else found


def _build(text: str, kind: type, home: str, option: str) -> Any:
    """Evaluate `[MODULE:]NAME[(ARGUMENTS)]`, where the arguments are literals."""
    name, bracket, rest = text.partition("(")
    with _blamed_on(text, option):
        found = pkgutil.resolve_name(name.strip() if ":" in name else f"{home}:{name.strip()}")
        if not isinstance(found, kind) and callable(found):
            positional, named = _arguments(f"{bracket}{rest}" or "()")
            found = found(*positional, **named)
        elif bracket:
            raise TypeError("it takes no arguments")
        if not isinstance(found, kind):
            raise TypeError(f"it gives a {type(found).__name__}, not a {kind.__name__}")
    return found


def _arguments(brackets: str) -> tuple[list[Any], dict[str, Any]]:
    match ast.parse(f"name{brackets}", mode="eval").body:
        case ast.Call(ast.Name(), positional, named):
            with contextlib.suppress(ValueError):
                return (
                    [ast.literal_eval(argument) for argument in positional],
                    {str(keyword.arg): ast.literal_eval(keyword.value) for keyword in named},
                )
    raise ValueError("only plain values may follow the name; build anything else in a module")


@contextlib.contextmanager
def _blamed_on(text: str, parameter: str) -> Iterator[None]:
    """Report whatever the user's module does on import, even an exit, as a bad parameter."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise click.BadParameter(
            printable(f"cannot load {text!r}: {type(error).__name__}: {error}"),
            param_hint=parameter,
        ) from error

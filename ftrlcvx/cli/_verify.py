"""`ftrlcvx verify`: hold a user's solver against the exact one."""

import ast
import contextlib
import inspect
import pkgutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from ftrlcvx import verification
from ftrlcvx._output._atomic import write_text
from ftrlcvx._output._text import printable
from ftrlcvx.cli._errors import NO_ANSWER
from ftrlcvx.cli._options import OUTPUT, Decorator
from ftrlcvx.cli._output import check_figure, check_output, save_figure
from ftrlcvx.regularizers import Regularizer
from polytopes import Polytope

EXIT_CODES = {"passed": 0, "failed": 1, "inconclusive": NO_ANSWER}


def _passed_on(name: str, kind: type, text: str) -> Decorator:
    """Return the option for an argument of the library's `verify`, with that one's default."""
    default = inspect.signature(verification.verify).parameters[name].default
    flag = f"--{name.replace('_', '-')}"
    return click.option(flag, type=kind, default=default, help=text)


@click.command()
@click.argument("candidate", metavar="MODULE:FUNCTION")
@click.option(
    "--set",
    "action_set",
    default="MSet(10, 5)",
    help='A built-in set, such as "Hypercube(4)", or MODULE:NAME of your own.',
)
@click.option(
    "--regularizer",
    default="Hybrid()",
    help='A built-in one, such as "Hybrid(gamma=0.5)", or MODULE:NAME of your own.',
)
@_passed_on("seed", int, "Decides the costs.")
@_passed_on("horizon", float, "Try costs up to this round's.")
@_passed_on("max_error", float, "Relative, per coordinate.")
@_passed_on("max_violation", float, "Of the set's constraints.")
@_passed_on("max_excess", float, "Of the objective, relative.")
@_passed_on("negligible", float, "Values this small count as 0.")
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
    sources = _sources(candidate, action_set, regularizer)
    if plot:
        check_figure(plot, sources)
    if reproduction:
        check_output(reproduction, sources)
    if plot and reproduction and plot.resolve() == reproduction.resolve():
        raise ValueError(f"--plot and --reproduction both name {plot}")

    report = verification.verify(solve, polytope, psi, progress=sys.stderr.isatty(), **options)

    click.echo(report)
    if reproduction and report.reproduction:
        write_text(reproduction, f"{report.reproduction}\n")
    if plot:
        save_figure(report.plot(), plot)
    sys.exit(EXIT_CODES[report.verdict])


def _sources(*texts: str) -> list[Path]:
    """Return the files of the modules that were loaded for these `MODULE:NAME`s."""
    modules = (sys.modules.get(text.partition(":")[0].strip()) for text in texts)
    files = (getattr(module, "__file__", None) for module in modules)
    return [Path(file) for file in files if file and Path(file).is_file()]


def _load_candidate(text: str, polytope: Polytope, regularizer: Regularizer) -> Any:
    if ":" not in text:
        raise click.BadParameter(
            f"{text!r} names no function; for solve in my_solver.py, write my_solver:solve",
            param_hint="MODULE:FUNCTION",
        )
    with _loading(text, "MODULE:FUNCTION"):
        found = pkgutil.resolve_name(text)
        return found(polytope, regularizer).solve if isinstance(found, type) else found


def _build(text: str, kind: type, home: str, option: str) -> Any:
    """Evaluate `[MODULE:]NAME[(ARGUMENTS)]`, where the arguments are literals."""
    name, bracket, rest = text.partition("(")
    with _loading(text, option):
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
def _loading(text: str, parameter: str) -> Iterator[None]:
    """Report whatever the user's module does on import, even an exit, as a bad parameter."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise click.BadParameter(
            printable(f"cannot load {text!r}: {type(error).__name__}: {error}"),
            param_hint=parameter,
        ) from error

"""Errors and warnings as one line each, without a traceback."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any

import click

from ftrlcvx.solvers import SolverError
from polytopes import OracleError

# 1 is left to the commands, for a check that ran and failed.
BAD_INPUT = 2
NO_ANSWER = 3


class OneLineGroup(click.Group):
    """A group of commands that fail with one line and an exit code."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _in_one_line():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _in_one_line(), warnings.catch_warnings():
            warnings.showwarning = _show_warning
            return super().invoke(ctx)


@contextlib.contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise
    except (click.UsageError, SolverError, OracleError, OSError, ValueError, TypeError) as error:
        message = error.format_message() if isinstance(error, click.UsageError) else str(error)
        if isinstance(error, OSError) and error.filename:
            message = f"{error.filename}: {error.strerror}"
        message = ". ".join([message.rstrip("."), *getattr(error, "__notes__", ())])
        failure: Any = click.ClickException(_line(message))
        failure.exit_code = NO_ANSWER if isinstance(error, SolverError | OracleError) else BAD_INPUT
        raise failure from error


def _show_warning(message: Warning | str, *where: Any, **options: Any) -> None:
    click.echo(f"Warning: {_line(str(message))}", err=True)


def _line(text: str) -> str:
    return " ".join(text.split())

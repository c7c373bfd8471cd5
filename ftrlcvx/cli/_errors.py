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


class _Failure(click.ClickException):
    def __init__(self, error: Exception, message: str, exit_code: int) -> None:
        notes = getattr(error, "__notes__", ())
        super().__init__(_line(". ".join([message.rstrip("."), *notes])))
        self.exit_code = exit_code  # type: ignore[misc]


@contextlib.contextmanager
def _in_one_line() -> Iterator[None]:
    try:
        yield
    except (click.exceptions.NoArgsIsHelpError, BrokenPipeError):
        raise
    except click.UsageError as error:
        raise _Failure(error, error.format_message(), BAD_INPUT) from error
    except (SolverError, OracleError) as error:
        raise _Failure(error, str(error), NO_ANSWER) from error
    except OSError as error:
        message = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        raise _Failure(error, message, BAD_INPUT) from error
    except (ValueError, TypeError) as error:
        raise _Failure(error, str(error), BAD_INPUT) from error


def _show_warning(message: Warning | str, *where: Any, **options: Any) -> None:
    click.echo(f"Warning: {_line(str(message))}", err=True)


def _line(text: str) -> str:
    return " ".join(text.split())

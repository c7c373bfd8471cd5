"""The `ftrlcvx` command."""

import click

from ftrlcvx.cli._demo import demo
from ftrlcvx.cli._errors import OneLineGroup
from ftrlcvx.cli._reproduce import reproduce
from ftrlcvx.cli._route import route
from ftrlcvx.cli._run import run
from ftrlcvx.cli._verify import verify

__all__ = ["main"]


@click.group(
    cls=OneLineGroup,
    commands=[demo, route, run, reproduce, verify],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "show_default": True,
    },
)
@click.version_option(package_name="ftrlcvx")
def main() -> None:
    """Exact hybrid FTRL for combinatorial semi-bandits. Start with `ftrlcvx demo`."""

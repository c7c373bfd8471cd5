import shlex

import pytest
from click.testing import CliRunner

from ftrlcvx.cli import main


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Run a command line in an empty folder, after writing some files there."""
    monkeypatch.chdir(tmp_path)

    def run(line, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        return CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)

    return run


@pytest.fixture
def refusal(command):
    """Run a command line that must fail in one line before any work, and return that line."""

    def run(line, files=None):
        result = command(line, files)
        assert (result.exit_code, result.stdout) == (2, "")
        (message,) = result.stderr.splitlines()
        return message

    return run

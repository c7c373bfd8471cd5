"""One layout for reports, as plain text and as HTML. All text passes through here to be escaped."""

import html
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass

from ftrlcvx._output._figures import GREEN, ORANGE, VERMILION
from ftrlcvx._output._tables import aligned
from polytopes.support import Vector
from polytopes.support.reports import Verdict

WIDTH = 100
# Longer code would push the findings off a terminal's screen.
MOST_CODE_LINES = 40
# A user's exception or label can be of any length.
LONGEST_TEXT = 500
COLOURS: dict[Verdict, str] = {"passed": GREEN, "failed": VERMILION, "inconclusive": ORANGE}


@dataclass(frozen=True)
class Page:
    """The contents of a report, from top to bottom. The table's first row is its header."""

    verdict: Verdict
    headline: str
    table: Sequence[Sequence[str]]
    sections: dict[str, Sequence[str]]
    code: str | None

    def text(self) -> str:
        """Return the page for a terminal."""
        blocks = [
            _wrap(f"{self.verdict.upper()}: {self.headline}", ""),
            "\n".join(aligned(self.table)),
        ]
        for title, items in self.sections.items():
            if items:
                blocks.append("\n".join([f"{title}:", *(_wrap(item, "- ") for item in items)]))
        if self.code is not None:
            lines = len(self.code.splitlines())
            blocks.append(
                self.code
                if lines <= MOST_CODE_LINES
                else f"The code that reruns the worst case has {lines:,} lines. It is in "
                "`report.reproduction`;\nfrom the command line, save it with --reproduction FILE."
            )
        return "\n\n".join(blocks)

    def html(self) -> str:
        """Return the page for a notebook."""
        verdict = f'<b style="color: {COLOURS[self.verdict]}">{self.verdict.upper()}</b>'
        header, *rows = self.table
        parts = [
            # These classes keep a notebook from typesetting what stands between dollar signs.
            '<div class="tex2jax_ignore mathjax_ignore">',
            f"<p>{verdict}: {_escape(self.headline)}</p>",
            f"<table><thead><tr>{_elements('th', header)}</tr></thead><tbody>",
            *(f"<tr>{_elements('td', row)}</tr>" for row in rows),
            "</tbody></table>",
        ]
        for title, items in self.sections.items():
            if items:
                parts.append(f"<p><b>{title}</b></p><ul>{_elements('li', items)}</ul>")
        if self.code is not None:
            parts.append(
                "<details><summary>The worst case, to paste and rerun</summary>"
                f"<pre>{html.escape(self.code)}</pre></details>"
            )
        return "\n".join([*parts, "</div>"])


def literal(vector: Vector, before: str, after: str) -> str:
    """Return Python source for a list of the same floats, bit for bit, wrapped to fit the page."""
    indent = " " * (len(before) - len(before.lstrip()) + 4)
    return textwrap.fill(
        f"{vector.tolist()}{after}",
        WIDTH,
        initial_indent=before,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


def printable(text: str) -> str:
    """Return one line of bounded length, with control characters spelled out."""
    if len(text) > LONGEST_TEXT:
        text = f"{text[:LONGEST_TEXT]}..."
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def _wrap(text: str, bullet: str) -> str:
    return textwrap.fill(
        printable(text),
        WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_on_hyphens=False,
    )


def _escape(text: str) -> str:
    return html.escape(printable(text))


def _elements(tag: str, texts: Sequence[str]) -> str:
    return "".join(f"<{tag}>{_escape(text)}</{tag}>" for text in texts)

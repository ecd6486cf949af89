"""A site's grade, the flaws of its CSP and its technologies, for a terminal."""

import shutil
import sys
import textwrap

import click

from trawl.analysis.census import grading
from trawl.core.store.connections import Document
from trawl.core.text import printable

MAX_WIDTH = 110
_COLOURS = {"A": "green", "B": "green", "C": "yellow", "D": "red", "F": "red", "high": "red", "medium": "yellow"}
_INDENT = " " * 8


def print_details(details: Document) -> None:
    """Print what `trawl.analysis.census.details.details` gives. Each part begins with an empty line."""
    _print_grade(details)
    if details["csp_findings"]:
        _heading("CSP findings")
        for finding in details["csp_findings"]:
            severity = click.style(f"{finding['severity']:>6}", fg=_COLOURS.get(finding["severity"]))
            click.echo(f"{severity}  {printable(' '.join([finding['directive'], *finding['sources']]))}")
            _paragraph(f"{finding['explanation']} {finding['fix']}")
    _heading("Technologies" if details["technologies"] else "Technologies: none found")
    for each in details["technologies"]:
        doubt = f"; {each['confidence']}% sure" if each["confidence"] < 100 else ""
        name = " ".join(filter(None, (each["name"], each["version"])))
        click.echo(printable(f"  {name} ({', '.join(each['evidence'])}{doubt})"))
    _paragraph(details["technologies_note"], "  ")


def _print_grade(details: Document) -> None:
    if not (letter := details["grade"]):
        _heading(details["grade_note"])
        return
    _heading(f"Grade {click.style(letter, fg=_COLOURS[letter[0]], reset=False)}, score {details['score']}")
    for row in grading.explained(details["tests"]):
        points = row["points"]
        if points is None:
            click.echo(f"{'?':>6}  {row['test']}: not checked")
        else:
            colour = "red" if points < 0 else "green" if points else None
            click.echo(f"{click.style(f'{points:+6}' if points else f'{0:6}', fg=colour)}  {row['result']}")
        if row["advice"] or points is None:
            _paragraph(" ".join(filter(None, (row["meaning"], row["advice"]))))
    _paragraph(details["grade_note"], "  ")


def _heading(text: str) -> None:
    click.echo(f"\n{click.style(text, bold=True)}")


def _paragraph(text: str | None, indent: str = _INDENT) -> None:
    """Wrapped on a terminal; elsewhere one line, for grep."""
    if text:
        width = min(shutil.get_terminal_size().columns, MAX_WIDTH) if sys.stdout.isatty() else sys.maxsize
        lines = textwrap.fill(text, width, initial_indent=indent, subsequent_indent=indent, break_on_hyphens=False)
        click.echo(click.style(lines, dim=True))

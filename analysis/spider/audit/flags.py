"""The flags of `analyze RUN audit`. The spider's command has those of the gate too."""

from pathlib import Path

import click

from trawl.analysis.spider.audit import ignore
from trawl.analysis.spider.audit.issues import ISSUES, SEVERITIES
from trawl.core import files
from trawl.core.text import printable


def _read_rules(_context: click.Context, _parameter: click.Parameter, path: Path | None) -> tuple[str, ...]:
    try:
        return ignore.read(path) if path else ()
    except ValueError as error:
        raise click.BadParameter(printable(str(error))) from None


def _writable(_context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    """Refuse it now, and not after the crawl."""
    if path and path != files.STDOUT:
        files.check_writable(path, parameter.name)
    return path


def _output(name: str, help_text: str) -> click.Option:
    kind = click.Path(path_type=Path, readable=False)
    return click.Option(
        [name], type=kind, metavar="FILE", callback=_writable, help=f"{help_text}; - for standard output."
    )


ISSUE = click.Option(
    ["--issue", "issues"],
    type=click.Choice(list(ISSUES), case_sensitive=False),
    metavar="ISSUE",
    multiple=True,
    help="Of an audit, only this issue, such as broken-link. May be repeated.",
)
EACH_PAGE = click.Option(["--each-page"], is_flag=True, help="Of an audit, a row for each page, not for each fault.")
GATE = (
    click.Option(
        ["--fail-on"],
        type=click.Choice(SEVERITIES, case_sensitive=False),
        help="Exit with 1 if the audit finds this or worse, or could not see the whole site.",
    ),
    click.Option(
        ["--ignore-file", "ignored"],
        type=click.Path(exists=True, dir_okay=False, path_type=Path),
        metavar="FILE",
        callback=_read_rules,
        help="Findings to leave out of the audit: lines such as 'broken-link /old/*', or its own --json.",
    ),
    _output("--junit", "Write the audit as JUnit XML"),
    _output("--markdown", "Write the audit as Markdown"),
)

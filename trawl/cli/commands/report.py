"""`trawl report`."""

import re
from pathlib import Path

import click

from trawl.cli.asking import asking, where_flag
from trawl.cli.completion import run_argument
from trawl.cli.messages import say
from trawl.cli.session import connected
from trawl.core import files
from trawl.core.store import runs
from trawl.operations.report import render


@click.command()
@run_argument
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="By default RUN.html, in this folder; - for standard output.",
)
@where_flag
def report(name: str, output: Path | None, where: str | None) -> None:
    """Write one HTML file about a run, finished or not. It opens offline.

    \b
    Examples:
      trawl report top
      trawl report top -o talk.html
      trawl report top --where tld:fr -o france.html
    """
    with connected() as session:
        run = runs.named(session.store, name)
        path = output or Path(re.sub(r"[^\w.-]+", "-", run.name) + ".html")
        with files.output(path, "html") as stream, asking(session.store, run) as query:
            stream.write(render(query, where).encode())
    if str(path) not in ("-", "/dev/stdout"):
        partial = "" if run.state is runs.State.DONE else f" ({run.name} is {run.state}, so it is not complete)"
        say(f"Report: {path.absolute()}{partial}")

"""`trawl report`."""

import re
from pathlib import Path

import click

from trawl.cli.completion import run_argument
from trawl.cli.flags import where_flag
from trawl.cli.session import open_fleet
from trawl.operations.messages import say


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
    with open_fleet() as fleet:
        run = fleet.run(name)
        path, state = output or Path(re.sub(r"[^\w.-]+", "-", run.name) + ".html"), run.state
        run.report(path, where=where)
    if str(path) not in ("-", "/dev/stdout"):
        partial = "" if state == "done" else f" ({run.name} is {state}, so it is not complete)"
        say(f"Report: {path.absolute()}{partial}")

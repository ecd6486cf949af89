"""`trawl export`."""

from pathlib import Path

import click

from analysis import export as exporting
from core import files
from core.store import runs
from core.text import counted
from trawl.messages import say
from trawl.session import connected


@click.command()
@click.argument("name", metavar="RUN")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(exporting.WRITERS), case_sensitive=False),
    help="By default, as the file's name says; else jsonl.",
)
@click.option("-o", "--output", type=click.Path(path_type=Path), metavar="FILE", help="In place of standard output.")
def export(name: str, format_name: str | None, output: Path | None) -> None:
    """Write the records of a run, finished or not.

    \b
    Examples:
      trawl export top | jq 'select(.outcome == "ok") | .headers'
      trawl export top -o top.csv
    """
    suffix = output.suffix.lstrip(".").lower() if output else ""
    format_name = format_name or (suffix if suffix in exporting.WRITERS else "jsonl")
    with connected() as session:
        run = runs.named(session.store, name)
        with files.output(output) as stream:
            written = exporting.export(session.store, run, format_name, stream)
    if run.state is not runs.State.DONE:
        say(f"{run.name} is {run.state}, so this is only what it has so far: {counted(written, 'record')}")
    elif output:
        say(f"Wrote {counted(written, 'record')} to {output}")

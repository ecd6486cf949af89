"""`trawl export`."""

import sys
from pathlib import Path

import click

from trawl.analysis import export as exporting
from trawl.analysis.census import fingerprinting
from trawl.analysis.census.fingerprinting.option import FINGERPRINTS
from trawl.analysis.slices import Slice
from trawl.cli.asking import asking, where_flag
from trawl.cli.completion import run_argument
from trawl.cli.messages import say
from trawl.cli.session import connected
from trawl.core import files
from trawl.core.errors import InputError
from trawl.core.store import runs
from trawl.core.text import counted
from trawl.operations.find import sliced


@click.command()
@run_argument
@click.option(
    "--format",
    "format_name",
    type=click.Choice(exporting.FORMATS, case_sensitive=False),
    help="By default, as the file's name says; else jsonl.",
)
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="In place of standard output. A name that ends in .gz, .bz2 or .xz is packed.",
)
@where_flag
@click.option("--public", is_flag=True, help="Mask secrets, cookie values, e-mail addresses and the crawler's address.")
@click.option("--html", is_flag=True, help="Include each page's HTML, in a spider run.")
@click.option(
    "--provenance",
    is_flag=True,
    help="Begin with a line on the list, options, dates and masking. Parquet always has it.",
)
@click.option("--details", is_flag=True, help="Add each site's grade, CSP findings and technologies, in a census.")
def export(
    name: str,
    format_name: str | None,
    output: Path | None,
    where: str | None,
    public: bool,
    html: bool,
    provenance: bool,
    details: bool,
    fingerprints: tuple[Path, ...],
) -> None:
    """Write the records of a run, finished or not.

    \b
    Examples:
      trawl export top | jq 'select(.outcome == "ok") | .headers'
      trawl export top -o top.csv
      trawl export top --where 'tld:fr grade:F' -o french.csv
      trawl export top --details | jq -c '{domain, grade}'
      trawl export top --public -o top.parquet
      trawl export top --public --provenance -o top.jsonl.gz
    """
    format_name = files.format_named(output, [format_name] if format_name else exporting.FORMATS)
    if format_name == "parquet" and output is None and sys.stdout.isatty():
        raise InputError("Parquet is not for a terminal: add -o FILE")
    rules = fingerprinting.load(*fingerprints) if fingerprints else None
    with connected(makes_room=True) as session:
        with asking(session.store, runs.named(session.store, name), options={"fingerprints": fingerprints}) as query:
            run = sliced(query, where)
        with files.output(output, format_name) as stream:
            written = exporting.export(
                session.store,
                run,
                format_name,
                stream,
                public=public,
                html=html,
                with_provenance=provenance,
                details=details or bool(rules),
                fingerprints=rules,
            )
    for warning in rules.warnings() if rules else ():
        say(warning)
    if isinstance(run, Slice):
        say(run.coverage)
    if run.state is not runs.State.DONE:
        say(f"{run.name} is {run.state}, so this is only what it has so far: {counted(written, 'record')}")
    elif output and str(output) != "-":
        say(f"Wrote {counted(written, 'record')} to {output}")


export.params.append(FINGERPRINTS)

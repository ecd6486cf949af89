"""`trawl import`."""

from time import monotonic

import click

from trawl.cli import flags
from trawl.cli.messages import command, say
from trawl.cli.progress import LINE_EVERY
from trawl.cli.session import connected
from trawl.core.store.series import check_name
from trawl.core.text import counted, timestamp
from trawl.operations.importing import import_run, open_export


@click.command("import")
@click.argument("path", metavar="FILE", type=click.Path(allow_dash=True, readable=False))
@click.option("--name", metavar="NAME", help="Of the new run. By default, top.jsonl becomes imported-top.")
@click.option(
    "--series",
    metavar="NAME",
    callback=flags.checked(check_name),
    help="Add it to this series, at the date of its census, as NAME@TIME.",
)
@click.option("--fresh", is_flag=True, help="Replace the census of that name, once the whole file has been read.")
def import_(path: str, name: str | None, series: str | None, fresh: bool) -> None:
    """Make a finished run from the export of a census, with its original dates.

    FILE is JSON Lines, CSV or Parquet, plain or packed; or - for standard input. Nothing is fetched.
    A cut-off or foreign file leaves no run.

    \b
    Examples:
      trawl import top.parquet --name theirs
      trawl analyze top diff --against theirs
      trawl import last-year.jsonl.gz --series top
    """
    flags.refuse_name_in_series(name, series)
    said = monotonic()

    with open_export(path) as file, connected() as session:
        total = f" of {file.provenance['records']:,}" if file.provenance else ""

        def progress(done: int) -> None:
            nonlocal said
            if monotonic() - said >= LINE_EVERY:
                said = monotonic()
                say(f"Read {done:,}{total} records")

        run = import_run(session.store, file, name, fresh=fresh, series=series, progress=progress)
    say(f"{run.name} has {counted(run.total, 'record')}, of a census begun at {timestamp(run.created_at)}.")
    say(f"{run.origin}.")
    for warning in run.warnings:
        say(f"Warning: {warning}")
    say(f"Next: {command('analyze', run.name, 'eggs')} or {command('report', run.name)}")

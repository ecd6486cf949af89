"""`trawl import`."""

import click

from trawl.cli.session import open_fleet
from trawl.core.store import runs
from trawl.core.text import counted, timestamp
from trawl.operations.messages import command, say


@click.command("import")
@click.argument("path", metavar="FILE", type=click.Path(allow_dash=True, readable=False))
@click.option("--name", metavar="NAME", help="Of the new run. By default, top.jsonl becomes imported-top.")
@click.option(
    "--series",
    metavar="NAME",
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
    with open_fleet() as fleet:
        imported = fleet.import_run(path, name=name, series=series, fresh=fresh)
        run = runs.named(fleet.session().store, imported.name)
    say(f"{run.name} has {counted(run.total, 'record')}, of a census begun at {timestamp(run.created_at)}.")
    say(f"{run.origin}.")
    for warning in run.warnings:
        say(f"Warning: {warning}")
    say(f"Next: {command('analyze', run.name, 'eggs')} or {command('report', run.name)}")

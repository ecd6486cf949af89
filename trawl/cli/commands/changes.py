"""`trawl changes`."""

from dataclasses import replace

import click

from trawl.analysis.base import Query
from trawl.analysis.changes import CHANGES, COLUMNS, DIRECTIONS, WORSE
from trawl.cli.asking import asking, where_flag
from trawl.cli.completion import run_argument, run_names
from trawl.cli.messages import say
from trawl.cli.session import connected
from trawl.cli.tables import print_json, print_table, table_flags
from trawl.core.store import runs
from trawl.core.verdict import Verdict, enforce
from trawl.operations.changes import Changes, baseline, between

TOP = 100


@click.command()
@run_argument
@click.option("--against", metavar="RUN", shell_complete=run_names, help="By default, the run before it in its series.")
@table_flags(TOP)
@click.option("--skip", type=click.IntRange(0, 10**12), default=0, metavar="N", help="Leave out the first N rows.")
@where_flag
@click.option("--direction", "directions", type=click.Choice(DIRECTIONS), multiple=True, help="Only these. Repeatable.")
@click.option(
    "--change",
    "words",
    type=click.Choice(CHANGES),
    metavar="WORD",
    multiple=True,
    help="Only this sort of change, such as certificate. Repeatable.",
)
@click.option("--fail-on", type=click.Choice([WORSE, "any"]), help="Exit 1 if there is such a change, or may be.")
def changes(
    name: str,
    against: str | None,
    top: int | None,
    as_json: bool,
    skip: int,
    where: str | None,
    directions: tuple[str, ...],
    words: tuple[str, ...],
    fail_on: str | None,
) -> None:
    """Tell what changed between two runs, the worst first. Ids, dates and counters are no change.

    \b
    Examples:
      trawl changes nightly
      trawl changes nightly --against nightly~7 --change certificate
      trawl changes after-deploy --against before-deploy --fail-on worse
    """
    if fail_on == WORSE and directions and WORSE not in directions:
        raise click.UsageError("--fail-on worse could never fail, as --direction leaves those rows out.")
    with connected() as session:
        run = runs.named(session.store, name)
        earlier = baseline(Query(session.store, run), against)
        if earlier is None:
            if as_json:
                print_json(())
            reason = f"{run.name} is the first finished run of its series, so there is nothing to compare it with yet"
            if fail_on:
                enforce([Verdict(f"--fail-on {fail_on}", "", gaps=[reason])])
            say(f"{reason}.")
            return
        with asking(session.store, run) as query:
            found = between(replace(query, asked_as=name), earlier, where, directions=directions, words=words)
            rows = found.rows(skip=skip, top=top if top is not None else 0 if as_json else TOP)
            shown = print_json(rows) if as_json else print_table(COLUMNS, rows)
        say(_tally(found, skip, shown))
        for note in found.notes():
            say(note)
        if fail_on:
            say(enforce([found.verdict(fail_on)]))


def _tally(found: Changes, skip: int, shown: int) -> str:
    tally = found.summary
    if not shown or shown == found.total:
        return tally
    more = f" --skip {skip + shown} gives the next, and --top 0 all." if skip + shown < found.total else ""
    return f"{tally} These are {skip + 1:,} to {skip + shown:,}.{more}"

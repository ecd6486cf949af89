"""`trawl rank`."""

from typing import Any

import click

from trawl.analysis.spider import pagerank
from trawl.cli import flags
from trawl.cli.completion import run_argument
from trawl.cli.session import connected
from trawl.cli.tables import print_json, print_table, table_flags
from trawl.core.store import runs
from trawl.operations import ranking
from trawl.operations.messages import command, say

SCREENFUL = 20


@flags.taking(*ranking.FLAGS)
@click.command()
@run_argument
@table_flags(SCREENFUL)
def rank(name: str, top: int | None, as_json: bool, **options: Any) -> None:
    """Rank the pages of a spider run by PageRank, and store the ranks. They sum to 1.

    \b
    Examples:
      trawl rank example
      trawl rank example --reset --iterations 1
      trawl rank example --json > ranks.json
    """
    with connected() as session:
        most = top if top is not None else 0 if as_json else SCREENFUL
        pages, rows = ranking.rank(session.store, runs.named(session.store, name), most, **options)
        if as_json:
            print_json(rows)
        else:
            decimals = len(str(pages)) + 3
            print_table(pagerank.COLUMNS, (row | {"rank": f"{row['rank']:.{decimals}f}"} for row in rows))
    say(f"Next: {command('report', name)}")

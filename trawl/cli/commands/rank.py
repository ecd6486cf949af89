"""`trawl rank`."""

import click

from trawl.analysis.spider import graph as graphs
from trawl.analysis.spider import pagerank
from trawl.cli import flags
from trawl.cli.completion import run_argument
from trawl.cli.messages import command, say
from trawl.cli.session import connected
from trawl.cli.tables import print_json, print_table, table_flags
from trawl.core.errors import InputError, TrawlError
from trawl.core.store import runs, space
from trawl.core.store.crawl import ranks as stored_ranks
from trawl.core.store.crawl.ranks import Ranks
from trawl.core.text import counted

SCREENFUL = 20
ROUNDS_SHOWN = 8


@click.command()
@run_argument
@click.option(
    "--damping",
    type=flags.Number(0, 1),
    default=pagerank.DAMPING,
    metavar="D",
    help="The chance that a visitor follows a link, rather than jumping to any page.",
)
@click.option(
    "--iterations",
    type=click.IntRange(0, 10**6),
    metavar="N",
    help="N more rounds from the stored ranks. By default, until they converge.",
)
@click.option("--reset", is_flag=True, help="Start again from even ranks.")
@table_flags(SCREENFUL)
def rank(name: str, damping: float, iterations: int | None, reset: bool, top: int | None, as_json: bool) -> None:
    """Rank the pages of a spider run by PageRank, and store the ranks. They sum to 1.

    \b
    Examples:
      trawl rank example
      trawl rank example --reset --iterations 1
      trawl rank example --json > ranks.json
    """
    with connected() as session:
        store = session.store
        run = runs.named(store, name)
        if run.kind != "spider":
            raise InputError(f"only a spider run can be ranked, and {name} is a {run.kind} run")
        graph = graphs.load(store, run)
        if not len(graph):
            raise TrawlError(f"{name} has no HTML page that answered 200. {command('export', name)} shows what it has")
        partial = "" if run.state is runs.State.DONE else f" so far: it is {run.state}"
        say(f"{name} has {counted(len(graph), 'page')} and {counted(graph.links.nnz, 'link')}{partial}")
        start = pagerank.starting(graph, None if reset else stored_ranks.load(store, run), damping)
        ranks, changes = pagerank.iterate(graph, start, iterations)
        space.require(store)
        stored_ranks.save(store, run, ranks)
        _say_convergence(start.rounds, ranks, changes)
        rows = pagerank.rows(store, run, graph, ranks.values, top if top is not None else 0 if as_json else SCREENFUL)
        if as_json:
            print_json(rows)
        else:
            decimals = len(str(len(graph))) + 3
            print_table(pagerank.COLUMNS, (row | {"rank": f"{row['rank']:.{decimals}f}"} for row in rows))
        say(f"Next: {command('report', name)}")


def _say_convergence(before: int, ranks: Ranks, changes: list[float]) -> None:
    if before:
        say(f"Going on from the stored ranks, after {counted(before, 'round')}; --reset starts again")
    last = len(changes) - 1
    for at in sorted({round(step * last / (ROUNDS_SHOWN - 1)) for step in range(ROUNDS_SHOWN)} if changes else ()):
        say(f"  round {before + at + 1:>4}: changed by {changes[at]:.1e}")
    if ranks.change is not None and ranks.change < pagerank.TOLERANCE:
        say(f"Converged after {counted(ranks.rounds, 'round')}: the change is under {pagerank.TOLERANCE:g}")
    else:
        say(f"Not converged after {counted(ranks.rounds, 'round')}; the same command goes on from here")

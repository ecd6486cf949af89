"""`trawl feeds`."""

from pathlib import Path

import click

from trawl.analysis.base import Column
from trawl.cli.session import connected
from trawl.cli.tables import print_json, print_table
from trawl.core import files
from trawl.core.store.connections import Document
from trawl.core.text import counted
from trawl.operations.feeds import health, to_opml
from trawl.operations.messages import say

_COLUMNS = [
    Column("title"),
    Column("url", "url"),
    Column("categories"),
    Column("health"),
    Column("posts", "number"),
    Column("last_post"),
    Column("last_success"),
    Column("last_error"),
    Column("warnings"),
]


@click.command()
@click.option("--json", "as_json", is_flag=True, help="An array of rows, in place of a table.")
@click.option(
    "--opml",
    type=click.Path(path_type=Path, readable=False),
    is_flag=False,
    flag_value="-",
    metavar="[FILE]",
    help="Write them as OPML, with categories as folders; by default to standard output.",
)
def feeds(as_json: bool, opml: Path | None) -> None:
    """List the blogs that Trawl follows, with their health. Those that are failing come first.

    \b
    Examples:
      trawl feeds
      trawl feeds --json | jq '.[] | select(.health == "failing") | .url'
      trawl feeds --opml > subscriptions.opml
    """
    if as_json and opml:
        raise click.UsageError("give --json or --opml, not both")
    with connected() as session:
        rows = health(session.store)
    if opml:
        with files.output(opml, "opml") as stream:
            stream.write(to_opml(rows))
        say(f"Wrote {counted(len(rows), 'feed')} to {'standard output' if opml == files.STDOUT else opml}")
    elif as_json:
        print_json(rows)
    elif print_table(_COLUMNS, map(_for_a_table, rows)):
        say(f"{counted(len(rows), 'feed')}, of which {sum(row['health'] == 'failing' for row in rows):,} failing")
    else:
        say("No feeds yet. `trawl posts BLOG_URL` or `trawl posts --list FILE` adds some.")


def _for_a_table(row: Document) -> Document:
    return row | {
        "last_post": row["last_post_day"],
        "last_success": row["last_success"] and f"{row['last_success']:%Y-%m-%d %H:%M}",
        "last_error": row["last_error"] and f"{row['last_error_at']:%Y-%m-%d %H:%M}: {row['last_error']}",
    }

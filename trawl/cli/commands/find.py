"""`trawl find`."""

from typing import Any

import click

from trawl.analysis.census.fingerprinting.option import FINGERPRINTS
from trawl.analysis.query.common import terms_of
from trawl.cli.asking import asking
from trawl.cli.completion import kinds_by_run, run_argument
from trawl.cli.messages import command, say
from trawl.cli.queries import QueryCommand, list_terms, paging_flags, query_of, tally
from trawl.cli.session import connected
from trawl.cli.tables import print_json, print_table
from trawl.core.errors import InputError
from trawl.core.store import runs
from trawl.operations import find as finding

TOP = 30


def _term_names(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    terms = terms_of(kinds_by_run().get(context.params.get("name") or "", ""))
    return [f"{term.name}:" for term in terms if term.name and term.name.startswith(typed)]


@click.command(cls=QueryCommand)
@run_argument
@click.argument("words", metavar="[QUERY]", nargs=-1, shell_complete=_term_names)
@paging_flags(TOP)
def find(
    name: str, words: tuple[str, ...], top: int | None, as_json: bool, skip: int, count_only: bool, **options: Any
) -> None:
    """List the records of a run that match a query. Without QUERY, list the terms.

    All terms must hold. A - before a term negates it, a,b is either, and "quotes" hold spaces and commas.

    \b
    Examples:
      trawl find top header:x-hacker
      trawl find top 'tech:Drupal grade:D,F rank:<=10000' --count
      trawl find top 'status:200 -header:strict-transport-security tld:fr' --json
      trawl find docs 'links-to:/pricing depth:>3'
    """
    with connected() as session:
        run = runs.named(session.store, name)
        if not words and not count_only:
            list_terms(terms_of(run.kind), as_json)
            say(f"Ask with: {command('find', run.name, 'TERM -TERM TERM:a,b')}")
            return
        if options["fingerprints"] and run.kind != "census":
            raise InputError(f"--fingerprints is for a census, and {run.name} is a {run.kind} run")
        most = top if top is not None else 0 if as_json else TOP
        with asking(session.store, run, most, options) as query:
            selection = finding.select(query, query_of(words))
            if count_only:
                click.echo(selection.count)
            else:
                rows = selection.rows(selection.keys(skip=skip, top=most))
                shown = print_json(rows) if as_json else print_table(selection.columns, rows)
                count = shown if not skip and shown != (most or None) else selection.count
                say(tally(count, selection.whole, skip, shown))
            for note in (selection.coverage(), *selection.notes()):
                say(note)


find.params.append(FINGERPRINTS)

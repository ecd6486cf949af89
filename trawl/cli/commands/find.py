"""`trawl find`."""

import re
from typing import Any

import click

from analysis.base import Column
from analysis.census.fingerprinting.option import FINGERPRINTS
from analysis.query.common import terms_of
from core.errors import InputError
from core.store import runs
from core.store.runs import Run
from core.text import counted
from trawl.cli.asking import asking
from trawl.cli.completion import kinds_by_run, run_argument
from trawl.cli.messages import command, say
from trawl.cli.session import connected
from trawl.cli.tables import print_json, print_table, table_flags
from trawl.operations import find as finding

TOP = 30
_NEGATED = re.compile(r"-(?!h$)[^-]").match
_SHIELD = " "  # before a negated term, so that click takes it for no option


class _Find(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [_SHIELD + word if _NEGATED(word) else word for word in args])


def _term_names(context: click.Context, _parameter: click.Parameter, typed: str) -> list[str]:
    terms = terms_of(kinds_by_run().get(context.params.get("name") or "", ""))
    return [f"{term.name}:" for term in terms if term.name and term.name.startswith(typed)]


@click.command(cls=_Find)
@run_argument
@click.argument("words", metavar="[QUERY]", nargs=-1, shell_complete=_term_names)
@table_flags(TOP)
@click.option("--skip", type=click.IntRange(0, 10**12), default=0, metavar="N", help="Leave out the first N matches.")
@click.option("--count", "count_only", is_flag=True, help="Print only the number of matches.")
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
            _list_terms(run, as_json)
            return
        if options["fingerprints"] and run.kind != "census":
            raise InputError(f"--fingerprints is for a census, and {run.name} is a {run.kind} run")
        most = top if top is not None else 0 if as_json else TOP
        with asking(session.store, run, most, options) as query:
            selection = finding.select(query, " ".join(word.removeprefix(_SHIELD) for word in words))
            if count_only:
                click.echo(selection.count)
            else:
                rows = selection.rows(selection.keys(skip=skip, top=most))
                shown = print_json(rows) if as_json else print_table(selection.columns, rows)
                count = shown if not skip and shown != (most or None) else selection.count
                say(_tally(count, selection.whole, skip, shown))
            for note in (selection.coverage(), *selection.notes()):
                say(note)


find.params.append(FINGERPRINTS)


def _tally(count: int, whole: int, skip: int, shown: int) -> str:
    tally = f"{count:,} of {counted(whole, 'record')} {'matches' if count == 1 else 'match'}."
    if not shown or shown == count:
        return tally
    more = f" --skip {skip + shown} gives the next, and --top 0 all." if skip + shown < count else ""
    return f"{tally} These are {skip + 1:,} to {skip + shown:,}.{more}"


def _list_terms(run: Run, as_json: bool) -> None:
    rows = [{"term": term.name, "example": term.example, "help": term.help} for term in terms_of(run.kind)]
    if as_json:
        print_json(rows)
    else:
        print_table([Column("example", "code"), Column("help", title="what it asks")], rows)
    say(f"Ask with: {command('find', run.name, 'TERM -TERM TERM:a,b')}")

"""What `trawl find` and `trawl search` share: reading a query from the arguments, paging, and the list of terms."""

import re
from collections.abc import Callable, Iterable

import click

from trawl.analysis.base import Column
from trawl.analysis.query.terms import Term
from trawl.cli.flags import F, together
from trawl.cli.tables import print_json, print_table, table_flags
from trawl.core.text import counted

_NEGATED = re.compile(r"-(?!h$)[^-]").match
_SHIELD = " "  # before a negated term, so that click takes it for no option


class QueryCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, [_SHIELD + word if _NEGATED(word) else word for word in args])


def query_of(words: Iterable[str]) -> str:
    return " ".join(word.removeprefix(_SHIELD) for word in words)


def paging_flags(by_default: int) -> Callable[[F], F]:
    """--top, --json, --skip and --count."""
    about_skip = "Leave out the first N matches."
    return together(
        table_flags(by_default),
        click.option("--skip", type=click.IntRange(0, 10**12), default=0, metavar="N", help=about_skip),
        click.option("--count", "count_only", is_flag=True, help="Print only the number of matches."),
    )


def tally(count: int, whole: int, skip: int, shown: int, noun: str = "record") -> str:
    matches = f"{count:,} of {counted(whole, noun)} {'matches' if count == 1 else 'match'}."
    return matches + paging(count, skip, shown)


def paging(count: int, skip: int, shown: int) -> str:
    """Which of `count` rows were shown, unless that is all or none."""
    if not shown or shown == count:
        return ""
    more = f" --skip {skip + shown} gives the next, and --top 0 all." if skip + shown < count else ""
    return f" These are {skip + 1:,} to {skip + shown:,}.{more}"


def list_terms(terms: Iterable[Term], as_json: bool) -> None:
    rows = [{"term": term.name, "example": term.example, "help": term.help} for term in terms]
    if as_json:
        print_json(rows)
    else:
        print_table([Column("example", "code"), Column("help", title="what it asks")], rows)

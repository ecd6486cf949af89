"""`trawl show`."""

from datetime import datetime
from typing import Any

import click

from trawl.analysis.base import Column, plain
from trawl.analysis.census import listed
from trawl.analysis.census.fingerprinting.option import FINGERPRINTS
from trawl.cli.asking import asking
from trawl.cli.completion import run_argument
from trawl.cli.details import print_details
from trawl.cli.heads import print_heads
from trawl.cli.messages import say
from trawl.cli.session import connected
from trawl.cli.tables import print_table
from trawl.core.errors import InputError
from trawl.core.store import runs
from trawl.core.store.connections import Document
from trawl.core.text import counted, printable, timestamp, to_json
from trawl.operations import find as finding

MAX_ITEMS = 20  # of a list; JSON has the rest
MAX_TEXT = 2000  # characters, likewise


@click.command()
@run_argument
@click.argument("subject", metavar="DOMAIN_OR_URL")
@click.option("--json", "as_json", is_flag=True, help="One object: the exported record, with its details.")
@click.option("--variant", metavar="NAME", help="In a warm run, the record of this variant.")
def show(name: str, subject: str, as_json: bool, variant: str | None, **options: Any) -> None:
    """Show one stored record, with all that is derived from it. It makes no request.

    \b
    Examples:
      trawl show top example.com
      trawl show hosts example.com:8443 --json
      trawl show docs /guide/install.html
    """
    with connected() as session:
        run = runs.named(session.store, name)
        for flag, kind, given in (
            ("--fingerprints", "census", options["fingerprints"]),
            ("--variant", "warm", variant),
        ):
            if given and run.kind != kind:
                raise InputError(f"{flag} is for a {kind} run, and {run.name} is a {run.kind} run")
        with asking(session.store, run, options=options) as query:
            record, others = finding.show(query, subject, variant=variant)
    if as_json:
        click.echo(to_json(record))
    elif run.kind == "census":
        _print_site(record)
    elif run.kind == "spider":
        _print_page(record)
    else:
        _print_fields(record)
    if others:
        names = [str(each.get("variant") or each.get("target") or each["url"]) for each in others]
        how = "--variant NAME shows one" if run.kind == "warm" else "Name one to see it"
        say(
            f"There {'is' if len(names) == 1 else 'are'} {counted(len(names), 'more record')}: {_listed(names)}. {how}."
        )


show.params.append(FINGERPRINTS)


def _listed(names: list[str]) -> str:
    return ", ".join(names[:MAX_ITEMS] + ["…"] * (len(names) > MAX_ITEMS))


def _print_site(record: Document) -> None:
    facts = [f"rank {record['rank']:,}"] if record["rank"] is not None else []
    facts += [f"fetched {timestamp(record['fetched_at'])}"] if record["fetched_at"] else []
    click.echo(f"{click.style(printable(record['target']), bold=True)} ({', '.join(facts)})\n")
    print_heads(record)
    if listed.is_dangling(record):
        click.echo("It is a dangling alias: whoever gets the last of those names can answer for it.")
    if record["outcome"] == "ok":
        if (tls := listed.own_tls(record)) is not None and not tls.get("not_after"):
            click.echo("\nThe facts of its certificate are not recorded.")
        print_details(record)


def _print_page(record: Document) -> None:
    headings = [f"h{each['level']} {each['text']}" for each in record["headings"] or ()]
    links = [f"{each['url']}  {each['text']}" for each in record["link_texts"] or ()] or record["links"]
    hreflang = [f"{each['lang']} {each['url']}" for each in record["hreflang"] or ()]
    shown = {"headings": headings, "links": links, "hreflang": hreflang, "link_texts": None, "findings": None}
    _print_fields(record | shown)
    if findings := record["findings"]:
        click.echo()
        print_table(
            [Column("severity"), Column("issue"), Column("target", "url"), Column("problem"), Column("text")], findings
        )


def _print_fields(record: Document) -> None:
    """A field a line. Empty ones are left out, and so is the markup."""
    fields = {name: value for name, value in record.items() if value not in (None, [], "") and name != "html"}
    width = max(map(len, fields))
    for name, value in fields.items():
        for place, line in enumerate(_lines(value)):
            label = click.style(printable("" if place else name).ljust(width), fg="cyan")
            click.echo(f"{label}  {printable(line)}".rstrip())


def _lines(value: object) -> list[str]:
    if isinstance(value, list):
        rest = [f"and {len(value) - MAX_ITEMS:,} more, which --json shows"] * (len(value) > MAX_ITEMS)
        return [*map(plain, value[:MAX_ITEMS]), *rest]
    text = timestamp(value) if isinstance(value, datetime) else plain(value)
    return (text if len(text) <= MAX_TEXT else f"{text[:MAX_TEXT]}… (--json shows the rest)").split("\n")

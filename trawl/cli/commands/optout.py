"""`trawl optout`."""

import click

from trawl.cli.session import connected
from trawl.core.errors import InputError
from trawl.core.net.guard import Guard
from trawl.core.store import optouts
from trawl.core.text import counted, printable, timestamp, to_json
from trawl.operations.exclusions import exclusions_in, keep_copy
from trawl.operations.messages import say
from trawl.producer.inputs.domain_list import MAX_EXCLUSIONS, to_exclusions

_typed = click.argument("typed", metavar="NAME_OR_NETWORK...", nargs=-1)
_file = click.option("--file", "path", type=click.Path(readable=False), help="Also those of an exclusion file.")


@click.group()
def optout() -> None:
    """Keep the list of names and networks that every job leaves alone, also in runs that are under way.

    A name covers its subdomains, and .gov a whole top-level domain.

    \b
    Examples:
      trawl optout add example.org 192.0.2.0/24 --note "asked by mail"
      trawl optout list
      trawl optout remove example.org
    """


@optout.command()
@_typed
@_file
@click.option("--note", help="Why, for whoever reads the list later.")
def add(typed: tuple[str, ...], path: str | None, note: str | None) -> None:
    """Leave these alone from now on. Workers notice within seconds."""
    wanted = _entries(typed, path)
    with connected() as session:
        present = set(optouts.entries(session.store))
        if len(present | set(wanted)) > MAX_EXCLUSIONS:
            raise InputError(f"the list may hold up to {MAX_EXCLUSIONS:,} opt-outs")
        optouts.add(session.store, wanted, note and printable(note))
        keep_copy(session.store)
    new = [entry for entry in wanted if entry not in present]
    say(f"Added {_named(new)}." if new else "Nothing was added that the list did not have.")


@optout.command()
@_typed
@_file
def remove(typed: tuple[str, ...], path: str | None) -> None:
    """Take these off the list. What was recorded as blocked stays so until it is requeued."""
    unwanted = _entries(typed, path)
    with connected() as session:
        present = set(optouts.entries(session.store))
        if missing := [entry for entry in unwanted if entry not in present]:
            raise InputError(
                f"the list does not have {_named(missing)}, so nothing was removed. See `trawl optout list`"
            )
        optouts.remove(session.store, unwanted)
        keep_copy(session.store)
    say(f"Removed {_named(unwanted)}.")
    guard = Guard(allow_private=True, exclude=present.difference(unwanted))
    for entry in unwanted:
        if reason := guard.excludes(entry.removesuffix("/32")):
            say(f"{entry} is still left alone: {reason}")


@optout.command("list")
@click.option("--json", "as_json", is_flag=True, help="An array of entry, added_at and note.")
def list_entries(as_json: bool) -> None:
    """Print the list, in the form of an exclusion file."""
    with connected() as session:
        rows = list(optouts.rows(session.store))
    if as_json:
        click.echo(to_json(rows))
    elif not rows:
        say("There are no opt-outs.")
    for row in [] if as_json else rows:
        entry = row["entry"] if {".", "/"} & set(row["entry"]) else f".{row['entry']}"
        click.echo(f"{entry:<32} # {timestamp(row['added_at'])} {row['note'] or ''}".rstrip())


def _entries(typed: tuple[str, ...], path: str | None) -> list[str]:
    if not typed and not path:
        raise click.UsageError("Give a name, an address or a network, or --file.")
    found = []
    for text in typed:
        if not (entries := to_exclusions(text.strip())):
            raise InputError(f"'{printable(text[:80])}' is not a name, an address or a network")
        found += entries
    return list(dict.fromkeys([*found, *exclusions_in(path)]))


def _named(entries: list[str]) -> str:
    return ", ".join(entries) if 0 < len(entries) <= 5 else counted(len(entries), "entry", "entries")

"""`trawl doctor`."""

import shutil
import sys
import textwrap
from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import asdict, replace

import click

from trawl.cli import flags
from trawl.cli.session import local_servers
from trawl.core.errors import InputError, TrawlError
from trawl.core.jobs.options import Options
from trawl.core.processes import raise_descriptor_limit
from trawl.core.settings import Settings
from trawl.core.store.connections import Store
from trawl.core.text import counted, printable, to_json
from trawl.doctor import Diagnosis, browser, machine, servers
from trawl.doctor import resolver as resolvers
from trawl.operations.messages import say
from trawl.values.names import is_address

_COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
_INDENT = " " * 22
_RESOLVER = replace(Options.flags()["resolver"], help="In place of this machine's own. Repeat it to spread lookups.")


@flags.taking(_RESOLVER)
@click.command()
@click.option(
    "--rate",
    type=click.IntRange(1, 20_000),
    default=1000,
    metavar="N",
    help="Lookups a second to try the resolver with.",
)
@click.option(
    "--list",
    "path",
    metavar="LIST",
    type=click.Path(allow_dash=True, readable=False),
    help="Look up the first domains of this list, as a census would. No site is contacted.",
)
@click.option("--json", "as_json", is_flag=True, help="An array of check, level, message and advice.")
def doctor(resolver: tuple[str, ...], rate: int, path: str | None, as_json: bool) -> None:
    """Check the servers, resolver, descriptors, disk, clock and browser, and say how to mend what is wrong.

    It exits with 1 if a check fails, and with 0 after mere warnings. The resolver gets two seconds of queries.

    \b
    Examples:
      trawl doctor
      trawl doctor --resolver 127.0.0.1 --rate 3000 --list top-1m.csv
    """
    names = _first_names(path, rate * resolvers.SECONDS) if path else []
    found = []
    for finding in _examine(Settings.from_environment(), _RESOLVER.read(resolver), rate, names):
        found.append(finding)
        if not as_json:
            _show(finding)
    if as_json:
        click.echo(to_json([asdict(finding) for finding in found]))
    levels = [finding.level for finding in found]
    if failed := levels.count("failed"):
        raise TrawlError(f"{counted(failed, 'check')} failed")
    say(f"Fit to work, with {counted(levels.count('warning'), 'warning')}." if "warning" in levels else "All is well.")


def _examine(settings: Settings, resolver: str | None, rate: int, names: list[str]) -> Iterator[Diagnosis]:
    yield machine.descriptors(raise_descriptor_limit())
    yield from machine.connection_tracking()
    yield machine.folder(settings.home, "TRAWL_HOME")
    if (cache := machine.folder(settings.cache, "XDG_CACHE_HOME")).level == "failed":
        yield cache
    yield browser.check(settings.chromium)
    with ExitStack() as stack:
        try:
            stack.enter_context(local_servers(settings, redis=True))
        except TrawlError as error:
            yield servers.failure("servers", error)
        else:
            yield from servers.check(stack.enter_context(closing(Store(settings))))
    for server in resolver.split(",") if resolver else [None]:
        yield from resolvers.check(server, rate, names)


def _first_names(path: str, count: int) -> list[str]:
    from trawl.producer.inputs.domain_list import DomainList

    names = [name for entries in DomainList(path, limit=count) for name in entries.domains if not is_address(name)]
    if not names:
        raise InputError(f"{path} has no name to look up")
    return names


def _show(finding: Diagnosis) -> None:
    width = max(60, shutil.get_terminal_size().columns) if sys.stdout.isatty() else 10_000
    lines = [
        line
        for text in filter(None, (finding.message, finding.advice))
        for line in textwrap.wrap(printable(text), width - len(_INDENT), break_long_words=False, break_on_hyphens=False)
    ]
    level = click.style(finding.level.ljust(9), fg=_COLOURS[finding.level])
    click.echo(level + finding.check.ljust(13) + f"\n{_INDENT}".join(lines))

"""`trawl head`."""

import asyncio
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from trawl.analysis.census import fingerprinting
from trawl.analysis.census.details import details
from trawl.analysis.census.fingerprinting.option import FINGERPRINTS
from trawl.analysis.census.records import complete
from trawl.cli import flags
from trawl.cli.details import print_details
from trawl.cli.exclusions import fleet_optouts
from trawl.cli.heads import print_heads
from trawl.cli.messages import say
from trawl.core.errors import InputError
from trawl.core.jobs.census import CensusOptions
from trawl.core.net import ca
from trawl.core.net.credentials import split_login
from trawl.core.net.guard import Guard
from trawl.core.net.probe.address_limiter import AddressLimiter
from trawl.core.net.probe.dialer import Dialer
from trawl.core.net.probe.prober import Prober
from trawl.core.settings import Settings
from trawl.core.text import counted, printable, to_json
from trawl.values.targets import Target, from_text, spread

Record = dict[str, Any]
MAX_VALUES_SHOWN = 20


@click.command(context_settings=flags.HIDE_STRAY_WORDS)
@click.argument("site", metavar="DOMAIN")
@click.option(
    "--times",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Ask N times, and list the values that rotate.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a census record for each time, with its details.")
@flags.probing()
@flags.fetching()
def head(site: str, times: int, as_json: bool, fingerprints: tuple[Path, ...], **given: Any) -> None:
    """Show the headers of one site, as a census would record them, with its grade and technologies. Needs no fleet.

    DOMAIN may also be HOST:PORT or a URL.

    \b
    Examples:
      trawl head example.com
      trawl head example.com --times 20
      trawl head example.com --page --check-http
      trawl head http://localhost:8000/docs --json
    """
    flags.refuse_stray_words("DOMAIN")
    site, login = split_login(site)
    try:
        target = from_text(site.strip())
    except ValueError as reason:
        raise InputError(f"cannot ask '{site.strip()}': {reason}") from None
    rules = fingerprinting.load(*fingerprints)
    options = CensusOptions(**given)
    if login:
        options = replace(options, headers=(["Authorization", login], *options.headers))
    for place, records in enumerate(asyncio.run(_ask(spread(target, options.ports, options.paths), options, times))):
        if as_json:
            for record in records:
                click.echo(to_json(complete(record) | details(record, rules)))
        else:
            click.echo("\n" * bool(place), nl=False)
            _show_all(records, times, rules)
    for warning in rules.warnings():
        say(warning)


head.params.append(FINGERPRINTS)


def _show_all(records: list[Record], times: int, rules: fingerprinting.Fingerprints) -> None:
    answers = [record for record in records if record["outcome"] == "ok"]
    print_heads((answers or records)[0])
    if answers:
        print_details(details(answers[0], rules))
    if len(answers) > 1:
        _show_rotation(answers)
    if 0 < len(answers) < times:
        say(f"{times - len(answers)} of {times} requests got no answer")


async def _ask(targets: list[Target], options: CensusOptions, times: int) -> list[list[Record]]:
    """The records of each target, which all have one host."""
    settings = Settings.from_environment()
    guard = Guard(allow_private=options.allow_private, exclude=fleet_optouts(settings), trusted=[targets[0].host])
    dialer = Dialer(options, guard, ca.bundle(options.ca_pem, settings.cache), AddressLimiter(), {})
    dialer.monitor.disable()  # someone is waiting for this one answer, whoever is at fault
    prober = Prober(options, dialer)

    async def repeat(target: Target) -> list[Record]:
        records = [await prober.probe(target)]
        while len(records) < times and records[0]["outcome"] == "ok":
            records.append(await prober.probe(target))
        return [{"domain": target.host, "target": target.name} | record for record in records]

    try:
        return await asyncio.gather(*map(repeat, targets))
    finally:
        await dialer.close()


def _show_rotation(answers: list[Record]) -> None:
    spellings = {name.lower(): name for answer in answers for name, _ in answer["headers"]}
    rotating = {}
    for key, name in spellings.items():
        seen = Counter(tuple(value for each, value in answer["headers"] if each.lower() == key) for answer in answers)
        if len(seen) > 1:
            rotating[name] = seen
    click.echo(f"\n{counted(len(rotating), 'header')} changed over {len(answers)} answers")
    for name, seen in rotating.items():
        click.echo(f"{click.style(printable(name), fg='cyan')}: {counted(len(seen), 'value')}")
        for values, count in seen.most_common(MAX_VALUES_SHOWN):
            click.echo(f"{count:>6}  {printable(' | '.join(values)) if values else '(absent)'}")
        if len(seen) > MAX_VALUES_SHOWN:
            click.echo(f"        and {len(seen) - MAX_VALUES_SHOWN} more, which --json shows")

"""`trawl head`."""

import asyncio
from collections import Counter
from typing import Any

import click

from analysis.census_records import complete
from core.errors import InputError
from core.net import roots
from core.net.dialer import Dialer
from core.net.guard import Guard
from core.net.names import to_domain
from core.net.probe import Prober
from core.net.redirects import Target, to_target
from core.net.slots import Slots
from core.options import CensusOptions
from core.settings import Settings
from core.text import counted, printable, to_json
from trawl import flags
from trawl.messages import say

Record = dict[str, Any]
MOST_VALUES_SHOWN = 20


@click.command()
@click.argument("site", metavar="DOMAIN")
@click.option(
    "--times",
    type=click.IntRange(1, 1000),
    default=1,
    metavar="N",
    help="Ask N times, and list the values that rotate.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a census record for each time.")
@flags.probing()
@flags.fetching()
def head(site: str, times: int, as_json: bool, **given: Any) -> None:
    """Show the headers of one site, as a census would record them. Needs no fleet.

    DOMAIN may also be HOST:PORT or a URL.

    \b
    Examples:
      trawl head example.com
      trawl head example.com --times 20
      trawl head http://localhost:8000/docs --json
    """
    host, start = _where(site.strip(), given)
    records = asyncio.run(_ask(host, start, CensusOptions(**given), times))
    if as_json:
        for record in records:
            click.echo(to_json(complete({"domain": host} | record)))
        return
    answers = [record for record in records if record["outcome"] == "ok"]
    _show(host, (answers or records)[0])
    if len(answers) > 1:
        _show_rotation(answers)
    if 0 < len(answers) < times:
        say(f"{times - len(answers)} of {times} requests got no answer")


def _where(site: str, given: dict[str, Any]) -> tuple[str, Target | None]:
    """The host; and the first request, if the user has left nothing about it to be guessed."""
    try:
        target = to_target(site if "://" in site else f"https://{site}")
    except ValueError as reason:
        raise InputError(f"cannot ask '{site}': {reason}") from None
    host = to_domain(target.host) or target.host
    if "://" in site or target.path != "/":
        return host, target._replace(host=host)
    if target.port:
        given["https_port"] = given["http_port"] = target.port
    return host, None


async def _ask(host: str, start: Target | None, options: CensusOptions, times: int) -> list[Record]:
    guard = Guard(allow_private=options.allow_private, trusted=[host])
    dialer = Dialer(options, guard, roots.bundle(options.ca_pem, Settings.from_environment().cache), Slots(), {})
    dialer.lookout.disable()  # someone is waiting for this one answer, whoever is at fault
    prober = Prober(options, dialer)
    try:
        records = [await prober.probe(host, start)]
        while len(records) < times and records[0]["outcome"] == "ok":
            records.append(await prober.probe(host, start))
        return records
    finally:
        await dialer.close()


def _show(host: str, record: Record) -> None:
    if record["outcome"] != "ok":
        click.echo(printable(f"{host}: {record['outcome']}: {record['error']}"))
        return
    for place, response in enumerate([*record.get("hops", ()), record]):
        tls = response["tls"]
        marks = [response["ip"]]
        if tls:
            marks += ["certificate verified" if tls["verified"] else f"bad certificate: {tls['error']}"]
            marks += ["old TLS"] * tls.get("legacy", False)
        title = printable(f"{response['status']} {response['url']}")
        click.echo("\n" * bool(place) + f"{click.style(title, bold=True)} ({printable(', '.join(marks))})")
        for name, value in response["headers"]:
            click.echo(f"{click.style(printable(name), fg='cyan')}: {printable(value)}")
        for line in response.get("malformed", ()):
            click.echo(printable(line))
    if record.get("challenged"):
        say("This is a bot wall's challenge, not the site's own answer.")
    if record.get("error"):
        say(record["error"])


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
        for values, count in seen.most_common(MOST_VALUES_SHOWN):
            click.echo(f"{count:>6}  {printable(' | '.join(values)) if values else '(absent)'}")
        if len(seen) > MOST_VALUES_SHOWN:
            click.echo(f"        and {len(seen) - MOST_VALUES_SHOWN} more, which --json shows")

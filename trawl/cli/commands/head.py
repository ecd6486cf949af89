"""`trawl head`."""

from collections import Counter
from typing import Any

import click

from trawl.analysis.census import fingerprinting
from trawl.analysis.census.details import details
from trawl.analysis.census.records import complete
from trawl.cli import flags
from trawl.cli.records import print_details, print_heads
from trawl.core.text import counted, printable, to_json
from trawl.operations import heads
from trawl.operations.messages import say

Record = dict[str, Any]
MAX_VALUES_SHOWN = 20


@flags.taking(*heads.FLAGS)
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
def head(site: str, times: int, as_json: bool, **options: Any) -> None:
    """Show the headers of one site, as a census would record them, with its grade and technologies. Needs no fleet.

    DOMAIN may also be HOST:PORT or a URL.

    \b
    Examples:
      trawl head example.com
      trawl head example.com --times 20
      trawl head example.com --page --check-http
      trawl head http://localhost:8000/docs --json
    """
    flags.refuse_stray_words(click.get_current_context(), "Give one DOMAIN")
    asked = heads.prepare(site, flags.typed(options))
    rules, targets = fingerprinting.load(*asked.fingerprints), list(asked.targets)
    answers = {records[0]["target"]: records for records in heads.ask(asked._replace(targets=targets), times)}
    for place, records in enumerate(answers[target.name] for target in targets):
        if as_json:
            for record in records:
                click.echo(to_json({**complete(record), **details(record, rules)}))
        else:
            if place:
                click.echo()
            _show_all(records, times, rules)
    for warning in rules.warnings():
        say(warning)


def _show_all(records: list[Record], times: int, rules: fingerprinting.Fingerprints) -> None:
    answers = [record for record in records if record["outcome"] == "ok"]
    print_heads((answers or records)[0])
    if answers:
        print_details(dict(details(answers[0], rules)))
    if len(answers) > 1:
        _show_rotation(answers)
    if 0 < len(answers) < times:
        say(f"{times - len(answers)} of {times} requests got no answer")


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

"""`trawl census`."""

import sys
from dataclasses import replace

import click

from trawl.cli import flags
from trawl.cli.exclusions import exclusions_in, fleet_optouts
from trawl.cli.flags import Launch
from trawl.cli.jobs import JobCommand, JobSpec
from trawl.cli.messages import command, say
from trawl.cli.session import Session
from trawl.core.errors import InputError
from trawl.core.jobs.census import CensusOptions
from trawl.core.net.guard import Guard
from trawl.core.settings import Settings
from trawl.core.store.runs import Run
from trawl.core.text import counted
from trawl.producer.inputs.domain_list import DomainList
from trawl.producer.inputs.streams import STDIN
from trawl.producer.inputs.target_list import TargetList
from trawl.producer.plans.lists import ListPlan
from trawl.values.targets import from_name


@click.command(cls=JobCommand, options=CensusOptions, context_settings=flags.HIDE_STRAY_WORDS)
@click.argument("path", metavar="LIST", type=flags.INPUT_FILE)
@click.option("--dry-run", is_flag=True, help="Print the domains that would be fetched, and start nothing.")
@click.option("--limit", type=click.IntRange(0), metavar="N", help="Only the first N domains.")
@click.option("--column", metavar="C", help="The domain column, by its header or its number from 1.")
@click.option("--exclude-file", type=click.Path(readable=False), help="Names and networks to leave alone.")
@flags.several(CensusOptions, "batch_size", "rate", "concurrency")
def census(
    options: CensusOptions,
    launch: Launch,
    path: str,
    dry_run: bool,
    limit: int | None,
    column: str | None,
    exclude_file: str | None,
) -> JobSpec | None:
    """Record the response headers of every domain in LIST.

    LIST is a file, or - for standard input: one name a line, or a CSV in any usual layout; plain, gzip or zip.
    After Ctrl-C or a crash, the same command carries on.

    \b
    Examples:
      trawl census top-1m.csv.zip --limit 10000 --name top
      trawl census domains.txt --rate 200 --exclude-file opt-outs.txt
      trawl census hosts.txt --ports 443,8443 --paths /,/health --page --check-http
      trawl census domains.csv --dry-run | head
    """
    flags.refuse_stray_words("LIST")
    if path == STDIN == exclude_file:
        raise InputError("only one of LIST and --exclude-file can be standard input")
    options = replace(options, exclude=exclusions_in(exclude_file))
    domains = TargetList(path, options, column=column, limit=limit or None)
    if not dry_run:
        return JobSpec(ListPlan("census", domains, options), launch, _suggest)
    excluded = [*options.exclude, *fleet_optouts(Settings.from_environment())]
    _print_domains(domains, Guard(allow_private=True, exclude=excluded))
    return None


def _print_domains(domains: DomainList, guard: Guard) -> None:
    printed = total = 0
    for entries in domains:
        allowed = [domain for domain in entries.domains if not guard.excludes(from_name(domain).host)]
        sys.stdout.write("".join(f"{domain}\n" for domain in allowed))
        printed, total = printed + len(allowed), total + len(entries.domains)
    sys.stdout.flush()
    for note in domains.notes():
        say(note)
    excluded = f"; {total - printed:,} excluded" if printed < total else ""
    say(f"{counted(printed, domains.noun)} would be fetched{excluded}")


def _suggest(_session: Session, run: Run) -> None:
    if run.tally and run.tally.keys() == {"blocked"} and not run.options["allow_private"]:
        say("Every domain was blocked. For sites on a private network, add --allow-private --fresh.")
    name = run.series or run.name
    say(f"Next: {command('analyze', name, 'eggs')}, {command('report', name)} or {command('export', name)}")

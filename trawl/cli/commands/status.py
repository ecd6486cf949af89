"""`trawl status`."""

import sys
import time

import click

from trawl.analysis.masking import mask, masked
from trawl.cli import schedule_lines
from trawl.cli.completion import run_names
from trawl.cli.progress import counts_line, outcomes_line
from trawl.cli.session import connected
from trawl.core.errors import InputError
from trawl.core.store import runs, series
from trawl.core.store.connections import Store, is_outage
from trawl.core.store.schedules import records
from trawl.core.store.status import Status, of_runs
from trawl.core.store.status.schedules import of_schedules
from trawl.core.text import aligned, by_reason, counted, printable, timestamp, to_json
from trawl.operations.messages import command

LETTERS_SHOWN = 5


@click.command()
@click.argument("name", metavar="[RUN]", shell_complete=run_names, required=False)
@click.option("--json", "as_json", is_flag=True, help="An object for one run; an array for all.")
@click.option("--watch", is_flag=True, help="Repeat every two seconds, until RUN ends.")
def status(name: str | None, as_json: bool, watch: bool) -> None:
    """Show where a run stands and why it is not moving; or list all runs and schedules.

    \b
    Examples:
      trawl status
      trawl status top --watch
      trawl status top --json | jq .outcomes
    """
    with connected() as session:
        store = session.store
        while True:
            try:
                run = _asked_for(store, name, watch) if name else None
                name = run.name if run else name  # what a series stands for changes when that run ends
                lines = _lines(store, name, run, as_json)
            except Exception as error:
                if not (watch and is_outage(error)):
                    raise
                click.echo(store.explain(error), err=True)
            else:
                if watch and not as_json and sys.stdout.isatty():
                    click.clear()
                click.echo("\n".join(map(printable, lines)))
                if not watch or (run and run.state in runs.ENDED):
                    return
            time.sleep(2)


def _asked_for(store: Store, name: str, watch: bool) -> runs.Run | None:
    """A series with no finished run stands for its newest. None for a schedule that has no run yet."""
    try:
        return runs.named(store, name, under_way=watch)
    except InputError:
        newest = runs.newest(store, {"series": name}) if name.isprintable() else None
        if newest or records.find(store, name):
            return newest
        raise


def _lines(store: Store, name: str | None, run: runs.Run | None, as_json: bool) -> list[str]:
    if run:
        [now] = of_runs(store, [run])
        return [to_json(masked(now.to_json()))] if as_json else list(map(mask, _details(store, run, now)))
    schedules = of_schedules(store, [name] if name else None)
    if name:
        return [to_json(masked(each.to_json())) for each in schedules] if as_json else schedule_lines.table(schedules)
    statuses = of_runs(store, runs.listing(store, {}))
    if as_json:
        return [to_json([masked(each.to_json()) for each in statuses])]
    return [*masked(_listing(statuses)), *(["", *schedule_lines.table(schedules)] if schedules else [])]


def _listing(statuses: list[Status]) -> list[str]:
    if not statuses:
        return ["No runs yet. Try `trawl demo`."]
    rows = [("RUN", "KIND", "STATE", "STARTED", "PROGRESS")]
    for each in statuses:
        letters_note = f", {counted(each.dead_letters, 'dead letter')}" if each.dead_letters else ""
        progress = "; ".join([counts_line(each, each.rate) + letters_note, *each.shortfalls])
        rows.append((each.name, each.kind, each.state, timestamp(each.created_at), progress))
    table = aligned(rows)
    return table + [f"{names}: {reason}" for reason, names in by_reason((each.name, each.waiting) for each in statuses)]


def _details(store: Store, run: runs.Run, now: Status) -> list[str]:
    going = series.unfinished(store, run.series) if run.series else None
    facts = [
        ("progress", counts_line(now, now.rate)),
        ("outcomes", outcomes_line(now.outcomes)),
        *(("but", shortfall) for shortfall in now.shortfalls),
        ("workers", "" if now.workers is None else str(now.workers)),
        ("limited by", now.limit or ""),
        ("started", timestamp(now.created_at)),
        ("finished", timestamp(now.finished_at) if now.finished_at else ""),
        ("under way", going.name if going and going.id != run.id else ""),
        ("origin", run.origin or ""),
        ("error", now.error or ""),
        *(("waiting", reason) for reason in now.waiting),
        *(("warning", warning) for warning in now.warnings),
        *(schedule_lines.facts(now.schedule) if now.schedule else ()),
    ]
    if now.dead_letters:
        from trawl.core.store.queue import dead_letters  # it loads RQ, a quarter of this command's time

        facts.append(("dead letters", f"{now.dead_letters:,}; {command('requeue', run.name)} gives them a new start"))
        for letter in dead_letters.select(store, {"run": run.id}, LETTERS_SHOWN):
            facts.append(("", f"{'parked' if letter.parked else 'retrying'}: {letter.summary}"))
    return [f"{now.name}: {now.kind}, {now.state}", *(f"  {label:<13}{text}" for label, text in facts if text)]

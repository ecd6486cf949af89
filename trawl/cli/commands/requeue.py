"""`trawl requeue`."""

from typing import Any

import click

from trawl.cli import flags
from trawl.cli.completion import run_argument
from trawl.cli.exclusions import exclusions_in
from trawl.cli.jobs import following, sum_up, warn_if_no_workers
from trawl.cli.messages import command, say
from trawl.cli.session import connected
from trawl.core.jobs.options import Options
from trawl.core.outcomes import Outcome
from trawl.core.store import runs
from trawl.core.store.queue import presence
from trawl.core.store.runs import State
from trawl.core.text import counted
from trawl.operations.requeue import change_options, requeue_run


def _to_outcomes(values: tuple[str, ...]) -> list[str]:
    names = [name.strip().lower() for value in values for name in value.split(",") if name.strip()]
    for name in names:
        if name not in list(Outcome):
            raise ValueError(f"'{name}' is not one of {', '.join(Outcome)}")
    return names


@click.command()
@run_argument
@click.option(
    "--outcome",
    "outcomes",
    multiple=True,
    metavar="A,B",
    callback=flags.checked(_to_outcomes),
    help="Also fetch again what ended with one of these.",
)
@flags.flag(Options, "timeout", default=None, help="In place of the run's.")
@flags.flag(Options, "resolver", help="In place of the run's. Repeat it to spread lookups.")
@click.option(
    "--exclude-file", type=click.Path(readable=False), help="More names and networks for a census to leave alone."
)
@click.option("--detach", is_flag=True, help="Return at once, even if no worker is alive.")
def requeue(name: str, outcomes: list[str], exclude_file: str | None, detach: bool, **given: Any) -> None:
    """Give a run's dead letters a new start. A worse result never replaces a better one.

    It returns at once if a worker is alive. Otherwise it starts some, and sees the work through.

    \b
    Examples:
      trawl requeue top
      trawl requeue top --outcome timeout,dns_error --timeout 30
    """
    changes = {option: value for option, value in given.items() if value is not None}
    exclusions = exclusions_in(exclude_file)
    with connected(redis=True, keep=detach) as session:
        store = session.store
        run = runs.named(store, name)
        if changes or exclusions:
            change_options(store, run, changes, exclusions)
        reopened = requeue_run(store, run, outcomes)
        if not reopened:
            say(f"{name} has nothing to requeue.")
            return
        say(f"Requeued {counted(reopened, 'batch', 'batches')} of {name}.")
        run = runs.named(store, name)
        if run.state is State.PAUSED:
            say(f"It is paused: {command('resume', name)} lets it go on.")
        elif detach or not run.planned or presence.workers(store, run.queue):
            warn_if_no_workers(session, run)
        else:
            with following(session, run, None) as progress:
                run = progress.wait()
            sum_up(session, run)

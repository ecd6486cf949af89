"""`trawl requeue`."""

from typing import Any

import click

from trawl.cli import flags
from trawl.cli.completion import run_argument
from trawl.cli.running import following, sum_up
from trawl.cli.session import open_fleet
from trawl.core.store import runs
from trawl.core.store.queue import presence
from trawl.core.store.runs import State
from trawl.core.text import counted
from trawl.operations.messages import command, say
from trawl.operations.requeue import FLAGS
from trawl.operations.starting import check_ended_well, warn_if_no_workers


@flags.taking(*FLAGS)
@click.command()
@run_argument
@click.option("--detach", is_flag=True, help="Return at once, even if no worker is alive.")
def requeue(name: str, detach: bool, **options: Any) -> None:
    """Give a run's dead letters a new start. A worse result never replaces a better one.

    It returns at once if a worker is alive. Otherwise it starts some, and sees the work through.

    \b
    Examples:
      trawl requeue top
      trawl requeue top --outcome timeout,dns_error --timeout 30
    """
    with open_fleet() as fleet:
        session, handle = fleet.session(), fleet.run(name)
        session.need_redis(keep=detach)
        store, reopened = session.store, handle.requeue(**flags.typed(options))
        if not reopened:
            say(f"{name} has nothing to requeue.")
            return
        say(f"Requeued {counted(reopened, 'batch', 'batches')} of {name}.")
        run = runs.named(store, handle.name)
        if run.state is State.PAUSED:
            say(f"It is paused: {command('resume', name)} lets it go on.")
        elif detach or not run.planned or presence.workers(store, run.queue):
            warn_if_no_workers(session, run)
        else:
            with following(session, run, None) as progress:
                run = progress.wait()
            check_ended_well(run)
            sum_up(session, run)

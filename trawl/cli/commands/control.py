"""`trawl pause`, `resume`, `cancel` and `delete`. Workers notice within a second or two."""

import click

from core.errors import TrawlError
from core.store import runs
from core.store.queue import control, ledger
from core.store.queue.dispatch import dispatch
from core.store.runs import State
from trawl.cli.completion import run_names
from trawl.cli.jobs import warn_if_unstaffed
from trawl.cli.messages import command, say
from trawl.session import connected


@click.command()
@click.argument("name", metavar="RUN", shell_complete=run_names)
def pause(name: str) -> None:
    """Stop work on a run, on every machine. What is in flight is saved or handed back."""
    with connected() as session:
        run = runs.named(session.store, name)
        if not control.pause(session.store, run.id) and run.state is not State.PAUSED:
            raise TrawlError(f"{name} has ended, so there is nothing to pause")
        say(f"{name} is paused. {command('resume', name)} lets it go on.")


@click.command()
@click.argument("name", metavar="RUN", shell_complete=run_names)
def resume(name: str) -> None:
    """Let a paused run go on, on the workers that are alive."""
    with connected(redis=True) as session:
        run = runs.named(session.store, name)
        if run.state in runs.ENDED:
            raise TrawlError(f"{name} is not paused: its state is {run.state}")
        runs.activate(session.store, run.id, [State.PAUSED])
        dispatch(session.store)
        ledger.settle(session.store, run.id)
        say(f"{name} goes on.")
        warn_if_unstaffed(session, run)


@click.command()
@click.argument("name", metavar="RUN", shell_complete=run_names)
def cancel(name: str) -> None:
    """End a run for good. Its results so far stay, and can be exported."""
    with connected() as session:
        run = runs.named(session.store, name)
        if not control.cancel(session.store, run.id) and run.state is not State.CANCELLED:
            raise TrawlError(f"{name} has already ended")
        say(f"{name} is cancelled. {command('export', name)} gives what it has.")


@click.command()
@click.argument("name", metavar="RUN", shell_complete=run_names)
def delete(name: str) -> None:
    """Stop a run, and remove it with all its results."""
    with connected() as session:
        run = runs.named(session.store, name)
        control.delete(session.store, run.id)
        say(f"{name} is deleted.")

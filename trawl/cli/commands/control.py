"""`trawl pause`, `resume`, `cancel` and `delete`."""

import click

from trawl.cli.completion import run_argument
from trawl.cli.jobs import warn_if_no_workers
from trawl.cli.messages import command, say
from trawl.cli.session import connected
from trawl.core.store import runs
from trawl.operations import control


@click.command()
@run_argument
def pause(name: str) -> None:
    """Stop work on a run, on every machine. What is in flight is saved or handed back."""
    with connected() as session:
        run = runs.named(session.store, name, under_way=True)
        control.pause(session.store, run)
        say(f"{run.name} is paused. {command('resume', name)} lets it go on.")


@click.command()
@run_argument
def resume(name: str) -> None:
    """Let a paused run go on, on the workers that are alive."""
    with connected(redis=True) as session:
        run = runs.named(session.store, name, under_way=True)
        control.resume(session.store, run)
        say(f"{run.name} goes on.")
        warn_if_no_workers(session, run)


@click.command()
@run_argument
def cancel(name: str) -> None:
    """End a run for good. Its results so far stay, and can be exported."""
    with connected() as session:
        run = runs.named(session.store, name, under_way=True)
        control.cancel(session.store, run)
        say(f"{run.name} is cancelled. {command('export', run.name)} gives what it has.")


@click.command()
@run_argument
def delete(name: str) -> None:
    """Stop a run, and remove it with all its results."""
    with connected(makes_room=True) as session:
        run = runs.named(session.store, name)
        control.delete(session.store, run)
        say(f"{run.name} is deleted.")

"""`trawl pause`, `resume`, `cancel` and `delete`."""

import click

from trawl.cli.completion import run_argument
from trawl.cli.session import open_fleet
from trawl.operations.messages import command, say


@click.command()
@run_argument
def pause(name: str) -> None:
    """Stop work on a run, on every machine. What is in flight is saved or handed back."""
    with open_fleet() as fleet:
        run = fleet.run(name, under_way=True)
        run.pause()
    say(f"{run.name} is paused. {command('resume', name)} lets it go on.")


@click.command()
@run_argument
def resume(name: str) -> None:
    """Let a paused run go on, on the workers that are alive."""
    with open_fleet() as fleet:
        run = fleet.run(name, under_way=True)
        run.resume()
        say(f"{run.name} goes on.")
        if run.status()["workers"] == 0:
            say("No worker is alive on its queue, so it waits. `trawl up` starts some.")


@click.command()
@run_argument
def cancel(name: str) -> None:
    """End a run for good. Its results so far stay, and can be exported."""
    with open_fleet() as fleet:
        run = fleet.run(name, under_way=True)
        run.cancel()
    say(f"{run.name} is cancelled. {command('export', run.name)} gives what it has.")


@click.command()
@run_argument
def delete(name: str) -> None:
    """Stop a run, and remove it with all its results."""
    with open_fleet(makes_room=True) as fleet:
        run = fleet.run(name)
        run.delete()
    say(f"{run.name} is deleted.")

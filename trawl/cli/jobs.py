"""What every job command does with its plan: open the run, staff it, follow it, and sum it up."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

import click

from core.errors import TrawlError
from core.kinds import KINDS
from core.store import runs, status
from core.store.queue import control, presence
from core.store.runs import Run, State
from core.text import counted, duration, timestamp
from producer.plans import Plan, open_run
from trawl.cli.flags import Launch
from trawl.cli.messages import command, say
from trawl.cli.progress import outcomes_line
from trawl.following import Follower
from trawl.session import Session, connected, uninterrupted

# Called for a run that is done, while the database is still there. It may print, write files or raise.
Finish = Callable[[Session, Run], None]
# Entered while the command follows its run.
Watch = Callable[[Session, Run], AbstractContextManager[object]]


def run_job(plan: Plan, launch: Launch, finish: Finish, watch: Watch = lambda *_: nullcontext()) -> None:
    name = launch.name or plan.default_name()
    with connected(redis=True, keep=launch.detach) as session:
        store = session.store
        run, existed = open_run(store, plan, name, KINDS[plan.kind].queue, fresh=launch.fresh)
        if run.state is State.DONE:
            assert run.finished_at
            say(f"{run.name} finished at {timestamp(run.finished_at)}. Add --fresh to run it again.")
        else:
            say(f"{'Carrying on with' if existed else 'Starting'} run {run.name}")
            if launch.detach:
                _detach(session, plan, run)
                return
            with watch(session, run), following(session, run, launch.workers) as follower:
                _feed(session, plan, run)
                run = follower.wait()
        sum_up(session, run)
        finish(session, run)


@contextmanager
def following(session: Session, run: Run, workers: int | None) -> Iterator[Follower]:
    """Staff a run and show its progress. Ctrl-C pauses it, so that workers elsewhere stop too."""
    try:
        started = session.staff(run.queue, workers)
        if workers and not started:
            say("Using the workers that are alive; --workers counts only when there are none.")
        with Follower(session, run, workers) as follower:
            yield follower
    except KeyboardInterrupt:
        with uninterrupted(), suppress(Exception):
            control.pause(session.store, run.id)
        say(f"Stopping. The same command carries on with {run.name}.")
        raise click.exceptions.Exit(130) from None


def sum_up(session: Session, run: Run) -> None:
    """Raises TrawlError unless the run is done."""
    if run.state is not State.DONE:
        for warning in run.warnings:
            say(f"Warning: {warning}")
        ending = f"failed: {run.error}" if run.error else f"was {run.state}"
        raise TrawlError(f"{run.name} {ending}. {command('export', run.name)} gives what it has")
    now = status.of_run(session.store, run)
    assert run.finished_at
    took = duration((run.finished_at - run.created_at).total_seconds())
    say(f"{run.name}: {counted(now.done, KINDS[run.kind].noun)} in {took}")
    if now.outcomes:
        say(f"  {outcomes_line(now.outcomes)}")
    for warning in now.warnings:
        say(f"Warning: {warning}")
    if now.dead_letters:
        parked = counted(now.dead_letters, "batch was", "batches were")
        say(f"Warning: {parked} given up. {command('status', run.name)} says why; `trawl requeue` tries again.")


def warn_if_unstaffed(session: Session, run: Run) -> None:
    if not presence.workers(session.store, run.queue):
        say(f"No worker is alive on the {run.queue} queue, so it waits. `trawl up` starts some.")


def _feed(session: Session, plan: Plan, run: Run) -> None:
    plan.feed(session.store, run)
    for note in plan.notes():
        say(note)


def _detach(session: Session, plan: Plan, run: Run) -> None:
    with Follower(session, run, None, staffing=False):
        _feed(session, plan, run)
    run = runs.named(session.store, run.name)
    say(f"Enqueued {counted(run.total, KINDS[run.kind].noun)}. Follow with: {command('status', run.name, '--watch')}")
    warn_if_unstaffed(session, run)

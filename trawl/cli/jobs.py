"""The two halves of a job's command: JobCommand turns its flags into a JobSpec, and `run_job` sees that through."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import fields
from typing import Any, NamedTuple

import click
from click.core import ParameterSource

from trawl.analysis.registry import module_of
from trawl.cli import flags
from trawl.cli.flags import Launch
from trawl.cli.following import ProgressThread
from trawl.cli.messages import command, say
from trawl.cli.progress import outcomes_line
from trawl.cli.session import Session, connected, uninterrupted
from trawl.core.errors import InputError, TrawlError
from trawl.core.jobs.options import Options
from trawl.core.kinds import KINDS, load
from trawl.core.store import runs, series, status
from trawl.core.store.queue import presence
from trawl.core.store.runs import Run, State
from trawl.core.text import counted, duration, timestamp
from trawl.operations import control
from trawl.producer.plans import Plan

_NO_JOB = f"that command starts no job. The jobs are {', '.join(KINDS)}"
# Called for a run that is done, while the database is still there. It may print, write files or raise.
Finish = Callable[[Session, Run], None]
# Entered while the command follows its run.
Watch = Callable[[Session, Run], AbstractContextManager[object]]


class JobSpec(NamedTuple):
    """What a command line asks for. Nothing has been started."""

    plan: Plan
    launch: Launch
    finish: Finish = lambda *_: None
    watch: Watch = lambda *_: nullcontext()
    if_detached: str = ""  # said in place of `finish`


class GroupSpec(NamedTuple):
    """What a command line asks for, if that is many runs. Nothing has been started."""

    # Given a Session, enqueues them all and prints nothing. With `series` and `name`, that run stands for them.
    start: Callable[..., Sequence[Run]]
    see_through: Callable[[], None]  # does the whole command, at a terminal


class JobCommand(click.Command):
    """A job's command. After its own flags come those of `options` that it has not placed itself, and those of Launch.

    Its function is given the options, the Launch and its other flags, and returns a JobSpec, or None to start nothing.
    """

    def __init__(self, *args: Any, options: type[Options], without: Collection[str] = (), **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._options_type = options
        placed = {*without, *(param.name for param in self.params)}
        left = {name: flags.flag(options, name) for name in options.flags() if name not in placed}
        shared = [left.pop(name) for name in Options.flags() if name in left]
        for add in (*left.values(), *flags.LAUNCH_FLAGS, *shared):
            add(self)

    def to_job(self, ctx: click.Context) -> JobSpec | GroupSpec | None:
        given = dict(ctx.params)
        chosen = {field.name: given.pop(field.name) for field in fields(self._options_type) if field.name in given}
        launch = Launch.take_from(given)
        typed = [name for name in ctx.params if ctx.get_parameter_source(name) is ParameterSource.COMMANDLINE]
        # --exclude-file gives the option `exclude`.
        options = self._options_type(**chosen, typed=frozenset(name.removesuffix("_file") for name in typed))
        assert self.callback
        job: JobSpec | GroupSpec | None = ctx.invoke(self.callback, options, launch, **given)
        return job

    def invoke(self, ctx: click.Context) -> None:
        if isinstance(job := self.to_job(ctx), GroupSpec):
            job.see_through()
        elif job:
            run_job(job.plan, job.launch, job.finish, job.watch)
            if job.launch.detach and job.if_detached:
                say(job.if_detached)


def parse_job(words: Sequence[str]) -> JobSpec | GroupSpec:
    """Turn a command line such as ["census", "hosts.txt"] into its JobSpec, and start nothing. Raises InputError."""
    return parse_with(job_command(words), words)[0]


def job_command(words: Sequence[str]) -> JobCommand:
    """The command that a line begins with. Raises InputError unless that is a job's."""
    name = words[0] if words else ""
    found = name in KINDS and getattr(load(name, KINDS[name].command), name.replace("-", "_"))
    if not isinstance(found, JobCommand):
        raise InputError(_NO_JOB)
    return found


def parse_with(found: JobCommand, words: Sequence[str]) -> tuple[JobSpec | GroupSpec, click.Context]:
    try:
        with found.make_context(words[0], list(words[1:]), help_option_names=[]) as ctx:
            if not ctx.params.get("dry_run") and (job := found.to_job(ctx)):
                return job, ctx
    except click.ClickException as error:
        raise InputError(error.format_message()) from None
    raise InputError(_NO_JOB)


def run_job(plan: Plan, launch: Launch, finish: Finish, watch: Watch = lambda *_: nullcontext()) -> None:
    """Start a plan's run or carry it on, show its progress, and sum it up."""
    with connected(redis=True, keep=launch.detach) as session:
        session.check_can_serve(control.queue_of(plan))
        run, existed = control.open_run(session.store, plan, launch.name, fresh=launch.fresh, series=launch.series)
        if run.state is State.DONE:
            assert run.finished_at
            say(f"{run.name} finished at {timestamp(run.finished_at)}, so nothing was fetched now.")
            say("Add --fresh to replace it, or --series NAME to make a new run each time and keep the old ones.")
        else:
            say(f"{'Carrying on with' if existed else 'Starting'} run {run.name}")
            for line in plan.option_notes:
                say(f"  {line}")
            if launch.detach:
                _detach(session, plan, run)
                return
            with watch(session, run), following(session, run, launch.workers) as progress:
                _feed(session, plan, run)
                run = progress.wait()
        sum_up(session, run)
        if run.series and module_of(run.kind, "changes") and series.previous(session.store, run):
            say(f"What has changed since its last run: {command('changes', run.series)}")
        finish(session, run)


@contextmanager
def following(session: Session, run: Run, workers: int | None) -> Iterator[ProgressThread]:
    """Start workers for a run, and show its progress. Ctrl-C pauses it, so that workers elsewhere stop too."""
    try:
        started = session.ensure_workers(run.queue, workers)
        if workers and not started:
            say("Using the workers that are alive; --workers counts only when there are none.")
        with ProgressThread(session, run, workers) as progress:
            yield progress
    except KeyboardInterrupt:
        with uninterrupted(), suppress(Exception):
            control.pause(session.store, run)
        say(f"Stopping. The same command carries on with {run.name}.")
        raise click.exceptions.Exit(130) from None


def sum_up(session: Session, run: Run) -> None:
    """Say how a run ended. Raises TrawlError unless it is done."""
    if run.state is not State.DONE:
        for warning in run.warnings:
            say(f"Warning: {warning}")
        ending = f"failed: {run.error}" if run.error else f"was {run.state}"
        raise TrawlError(f"{run.name} {ending}. {command('export', run.name)} gives what it has")
    now = status.of_run(session.store, run)
    assert run.finished_at
    took = duration((run.finished_at - run.created_at).total_seconds())
    say(f"{run.name}: {counted(now.done, run.noun)} in {took}")
    if now.outcomes:
        say(f"  {outcomes_line(now.outcomes)}")
    for shortfall in now.shortfalls:
        say(f"  {shortfall}")
    for warning in now.warnings:
        say(f"Warning: {warning}")
    if now.dead_letters:
        parked = counted(now.dead_letters, "batch was", "batches were")
        say(f"Warning: {parked} given up. {command('status', run.name)} says why; `trawl requeue` tries again.")


def warn_if_no_workers(session: Session, run: Run) -> None:
    if not presence.workers(session.store, run.queue):
        say(f"No worker is alive on the {run.queue} queue, so it waits. `trawl up` starts some.")


def _feed(session: Session, plan: Plan, run: Run) -> None:
    plan.feed(session.store, run)
    for note in plan.notes():
        say(note)


def _detach(session: Session, plan: Plan, run: Run) -> None:
    with ProgressThread(session, run, supervise=False):
        _feed(session, plan, run)
    run = runs.named(session.store, run.name)
    enqueued = counted(run.total, run.noun)
    say(f"Enqueued {enqueued}. Follow with: {command('status', run.name, '--watch')}")
    warn_if_no_workers(session, run)

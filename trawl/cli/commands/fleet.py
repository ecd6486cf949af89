"""`trawl up` and `trawl down`."""

import time

import click

from trawl.cli import flags
from trawl.cli.session import Session, connected
from trawl.core.browser import chromium
from trawl.core.errors import TrawlError
from trawl.core.settings import Settings
from trawl.core.store.queue import presence
from trawl.core.text import counted
from trawl.deploy import programs, web_address
from trawl.deploy.fleet import LocalFleet
from trawl.deploy.supervisord import last_words, wait_until
from trawl.operations.messages import say

WORKER_START_SECONDS = 120


@click.command()
@click.option(
    "--workers", type=click.IntRange(0, 256), metavar="N", help="On the census queue. By default, one for each core."
)
@click.option(
    "--site-workers",
    type=click.IntRange(0, 256),
    default=programs.DEFAULT_SITE_WORKERS,
    metavar="N",
    help="On each of the sites and posts queues.",
)
@click.option(
    "--render-workers",
    type=click.IntRange(0, 256),
    metavar="N",
    help="For --render. By default, one for four cores, if there are site workers and Chromium is installed.",
)
@click.option(
    "--max-jobs",
    type=click.IntRange(0),
    default=programs.DEFAULT_MAX_JOBS,
    metavar="N",
    help="Replace a worker after this many batches; 0 for never.",
)
@flags.serving()
@click.option("--no-web", is_flag=True, help="Leave out the web app.")
def up(
    workers: int | None,
    site_workers: int,
    render_workers: int | None,
    max_jobs: int,
    host: str,
    port: int,
    allow_private: bool,
    no_web: bool,
) -> None:
    """Start this machine's fleet under supervisor, and leave it running.

    That is the workers, a retry worker, the web app, and MongoDB and Redis unless TRAWL_MONGO_URL and
    TRAWL_REDIS_URL name others. Unfinished runs carry on. Run it again to change the numbers.

    \b
    Examples:
      trawl up
      trawl up --workers 8 --site-workers 0
    """
    census = programs.default_workers("census") if workers is None else workers
    counts = {"census": census, "sites": site_workers, "posts": site_workers}
    counts[presence.RENDER] = _render_workers(render_workers, by_default=site_workers > 0)
    wanted = [program for queue, count in counts.items() for program in programs.workers(queue, count, max_jobs)]
    essential = [*wanted, programs.retry_worker()]
    serving = [f"--host={host}", f"--port={port}", "--wait-for-port"]
    web = programs.web([*serving, "--allow-private"] if allow_private else serving)
    if not no_web:
        web_address.check_exposure(Settings.from_environment(), host)
    with connected(redis=True, keep=True) as session:
        session.fleet.keep_exactly(essential if no_web else [*essential, web])
        _await_workers(session, [program.name for program in wanted])
        started = ", ".join(counted(count, f"{queue} worker") for queue, count in counts.items() if count)
        say(f"Up: {started or 'no workers'} and a retry worker. Logs are in {session.store.settings.logs}")
        if no_web:
            return
        notice = _await_web(session)
        if notice.url:
            say(f"The web app is at {notice.url}")
        else:
            session.fleet.keep_exactly(essential)  # or it would take the port whenever its owner restarts
            say(f"The fleet works without the web app: {notice.error}")


def _render_workers(asked: int | None, *, by_default: bool) -> int:
    count = asked
    if count is None:
        count = programs.default_workers(presence.RENDER) if by_default else 0
    try:
        return count if count and chromium.find(Settings.from_environment().chromium) else 0
    except chromium.NoBrowser:
        if asked:
            raise
        return 0


def _await_web(session: Session) -> web_address.Notice:
    settings = session.store.settings
    pids_seen: set[int] = set()
    deadline = time.monotonic() + WORKER_START_SECONDS
    while len(pids_seen - {0}) <= 3 and time.monotonic() < deadline:
        pids_seen.add(pid := session.fleet.running().get(programs.WEB, 0))
        if notice := web_address.read_notice(settings, pid):
            return notice
        time.sleep(0.05)
    return web_address.Notice(0, error=last_words(settings.logs / f"{programs.WEB}.log"))


def _await_workers(session: Session, names: list[str]) -> None:
    missing = set(names)

    def all_there() -> bool:
        pids = {worker.pid for worker in presence.workers(session.store)}
        missing.difference_update(name for name, pid in session.fleet.running().items() if pid in pids)
        return not missing and presence.retry_workers(session.store) > 0

    if not wait_until(all_there, WORKER_START_SECONDS, every=0.1):
        name = min(missing, default=programs.RETRY)
        raise TrawlError(f"{name} did not start: {last_words(session.store.settings.logs / f'{name}.log')}")


@click.command()
def down() -> None:
    """Stop everything that Trawl runs on this machine, warmly. `trawl up` carries on where it stopped."""
    stopped = LocalFleet(Settings.from_environment(), say).down()
    say(f"Stopped {counted(stopped, 'program')}." if stopped else "Nothing was running.")

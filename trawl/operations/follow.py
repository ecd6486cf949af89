"""Follows a run to its end, and keeps workers running for it."""

from collections.abc import Iterator, Sequence
from threading import Event
from time import monotonic
from typing import NamedTuple

from core.errors import TrawlError
from core.store import runs
from core.store.connections import Store, is_outage
from core.store.runs import ENDED, Run
from core.store.status import Status, of_run
from trawl.operations.session import Session

_POLL_EVERY = 0.1  # seconds, for a run that may end at any moment
_STATUS_EVERY = 1.0
_CHECK_WORKERS_EVERY = 5.0


class Progress(NamedTuple):
    run: Run  # without its options, until it has ended
    status: Status | None = None  # about once a second
    waiting: Sequence[str] = ()  # why it is not moving; comes with a status, or alone in an outage


def follow(
    session: Session, run: Run, stop: Event | None = None, *, workers: int | None = None, supervise: bool = True
) -> Iterator[Progress]:
    """Yield a run's progress until it ends or `stop` is set. With `supervise`, start workers when it has none left."""
    stop, pause, done = stop or Event(), _POLL_EVERY, 0
    reported = checked = monotonic()
    while run.state not in ENDED and not stop.wait(pause):
        if session.fleet.taken_down:
            raise TrawlError(f"`trawl down` stopped the fleet. The same command carries on with {run.name}")
        now = monotonic()
        try:
            if supervise and now - checked >= _CHECK_WORKERS_EVERY:
                checked = now
                if not session.fleet.running():  # this machine's whole fleet has gone
                    session.fleet.need_servers(redis=True)
                session.ensure_workers(run.queue, workers)
            run = _read_again(session.store, run)
            if now - reported < _STATUS_EVERY or run.state in ENDED:
                yield Progress(run)
                continue
            reported, status = now, of_run(session.store, run)
            far_to_go = status.total - status.done > 3 * (status.done - done) > 0
            pause, done = _STATUS_EVERY if far_to_go else _POLL_EVERY, status.done
            yield Progress(run, status, _reasons(session, run, status) if supervise or status.workers != 0 else ())
        except Exception as error:
            if not is_outage(error):
                raise
            yield Progress(run, waiting=[str(session.store.explain(error)).partition(" (")[0]])


def _read_again(store: Store, run: Run) -> Run:
    now = runs.brief(store, run.id)
    if now is None:
        raise TrawlError(f"{run.name} was deleted")
    return runs.by_id(store, run.id) or now if now.state in ENDED else now


def _reasons(session: Session, run: Run, status: Status) -> list[str]:
    starting = status.workers == 0 and session.runs_workers(run.queue)
    return ["this machine's workers have not started yet; see their logs"] if starting else status.waiting

"""Follows a run to its end, and keeps workers running for it."""

from collections.abc import Iterable, Iterator, Sequence
from threading import Event
from time import monotonic
from typing import NamedTuple

from trawl.core.errors import TrawlError
from trawl.core.store import groups, runs
from trawl.core.store.connections import Store, is_outage
from trawl.core.store.queue import ledger
from trawl.core.store.runs import ENDED, Run
from trawl.core.store.status import Status, of_run
from trawl.operations.session import Session

_POLL_EVERY = 0.1  # seconds, for a run that may end at any moment
_POLL_GROUP_EVERY = 0.5
_STATUS_EVERY = 1.0
_CHECK_WORKERS_EVERY = 5.0


class Progress(NamedTuple):
    run: Run  # without its options, until it has ended
    status: Status | None = None  # about once a second
    waiting: Sequence[str] = ()  # why it is not moving; comes with a status, or alone in an outage


class Keeper:
    """Keeps this machine's servers and workers running for whoever follows runs."""

    def __init__(self, session: Session, workers: int | None) -> None:
        self._session, self._workers = session, workers
        self._checked, self._queues = monotonic(), set[str]()

    def check_up(self, what: str) -> None:
        if self._session.fleet.taken_down:
            raise TrawlError(f"`trawl down` stopped the fleet. The same command carries on with {what}")

    def keep(self, queues: Iterable[str], *, at_once: bool = False) -> None:
        """Every few seconds, start workers for the queues that have none. `at_once` does so for a queue that is new."""
        session, wanted = self._session, set(queues)
        if monotonic() - self._checked >= _CHECK_WORKERS_EVERY or (at_once and wanted - self._queues):
            self._checked, self._queues = monotonic(), wanted
            if not session.fleet.running():  # this machine's whole fleet has gone
                session.fleet.need_servers(redis=True)
            if not wanted:
                session.ensure_retry_worker()
            for queue in wanted:
                session.ensure_workers(queue, self._workers)

    def reasons(self, run: Run, status: Status) -> list[str]:
        starting = status.workers == 0 and self._session.runs_workers(run.queue)
        return ["this machine's workers have not started yet; see their logs"] if starting else status.waiting

    def outage(self, error: Exception) -> str:
        return str(self._session.store.explain(error)).partition(" (")[0]


def follow(
    session: Session, run: Run, stop: Event | None = None, *, workers: int | None = None, supervise: bool = True
) -> Iterator[Progress]:
    """Yield a run's progress until it ends or `stop` is set. With `supervise`, start workers when it has none left."""
    stop, pause, done = stop or Event(), _POLL_EVERY, 0
    reported, keeper = monotonic(), Keeper(session, workers)
    while run.state not in ENDED and not stop.wait(pause):
        keeper.check_up(run.name)
        now = monotonic()
        try:
            if groups.members(run):
                pause = _POLL_GROUP_EVERY
                ledger.settle(session.store, run.id)
            run = _read_again(session.store, run)
            if supervise and run.state not in ENDED:
                keeper.keep(queues_of(session.store, run), at_once=bool(groups.members(run)))
            if now - reported < _STATUS_EVERY or run.state in ENDED:
                yield Progress(run)
                continue
            reported, status = now, of_run(session.store, run)
            far_to_go = status.total - status.done > 3 * (status.done - done) > 0
            pause, done = _STATUS_EVERY if far_to_go else _POLL_EVERY, status.done
            yield Progress(run, status, keeper.reasons(run, status) if supervise or status.workers != 0 else ())
        except Exception as error:
            if not is_outage(error):
                raise
            yield Progress(run, waiting=[keeper.outage(error)])


def queues_of(store: Store, run: Run) -> set[str]:
    """Where a run has work. A group's members may be on other queues than its own."""
    return {each.queue for each in groups.unfinished(store, run)} or {run.queue}


def _read_again(store: Store, run: Run) -> Run:
    now = runs.brief(store, run.id)
    if now is None:
        raise TrawlError(f"{run.name} was deleted")
    return runs.by_id(store, run.id) or now if now.state in ENDED else now

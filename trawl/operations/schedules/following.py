"""Follows a schedule's firing to its end, and keeps workers running for it."""

import time
from collections.abc import Iterator, Sequence

from trawl.core.store import groups, runs, status
from trawl.core.store.connections import is_outage
from trawl.core.store.runs import State
from trawl.core.store.schedules import records
from trawl.core.store.schedules.records import Schedule
from trawl.operations.follow import Keeper
from trawl.operations.session import Session

_POLL_EVERY = 0.3


def follow(session: Session, before: Schedule) -> Iterator[Sequence[str]]:
    """Wait until a firing has ended since `before`, and its digest has been tried. Yields why it waits."""
    store, keeper = session.store, Keeper(session, None)
    session.ensure_retry_worker()
    while True:
        keeper.check_up(before.name)
        try:
            now = records.named(store, before.name)
            if now.last != before.last and all(digest.attempts for digest in now.outbox):
                return
            run = runs.find(store, now.firing.run) if now.firing else None
            going = groups.unfinished(store, run) or [run] if run and run.state in runs.UNFINISHED else []
            keeper.keep({run.queue for run in going}, at_once=True)
            if going and going[0].state is State.PAUSED:
                yield [f"{going[0].name} has been paused"]
            else:
                yield keeper.reasons(going[0], status.of_run(store, going[0])) if going else ()
        except Exception as error:
            if not is_outage(error):
                raise
            yield [keeper.outage(error)]
        time.sleep(_POLL_EVERY)

"""Keeps a site worker's core busy while its crawl waits for a host.

A polite crawl of one site is nearly all waiting. So a job takes the batches of other runs off the queue, and runs each
as a task on a thread of its own. Each keeps its own lease, and fails alone.
"""

import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass
from time import monotonic, process_time

from trawl.core.store import runs, space
from trawl.core.store.queue import ledger
from trawl.core.store.queue.dispatch import adopt, dispatch
from trawl.core.store.queue.ledger import Batch
from trawl.core.store.runs import Run
from trawl.workers.runtime.context import STALL_SECONDS, JobContext, Stopped

log = logging.getLogger(__name__)

MAX_AT_ONCE = 50
MAX_JOB_SECONDS = 120.0  # after which it takes no more, so that a batch that must run alone gets a worker
LEFT_FOR_IDLE_WORKERS = 0.5  # seconds for which a batch stays in the queue first
BUSY = 0.4  # of a core, and MongoDB spends as much again. Past it, a job takes only one batch a second
_TICK, _LOOK_EVERY = 0.05, 0.25


@dataclass
class TaskContext(JobContext):
    """A task's view of its job. Its signs of life go to the scheduler, which passes on the most urgent."""

    deadline: float = 0.0

    def beat(self, seconds: float = STALL_SECONDS) -> None:
        self.deadline = monotonic() + seconds


class TaskScheduler:
    def __init__(self, context: JobContext, work: Callable[[JobContext, Run, Batch], None]) -> None:
        self._context, self._work = context, work
        self._tasks: dict[str, TaskContext] = {}  # by run
        self._errors: list[BaseException] = []
        self._changed = threading.Event()
        self._began = self._adopted = monotonic()
        self._gauged = self._began, process_time()
        self._load = 0.0

    def work(self, run: Run, batch: Batch) -> None:
        context, pause = self._context, _TICK
        self._begin(run, batch)
        while tasks := list(self._tasks.values()):
            if (left := min(task.deadline for task in tasks) - monotonic()) > 0:
                context.beat(left)
            is_open = self._is_open()
            for task in tasks:
                task.stopping, task.takes_more, task.company = context.stopping, is_open, len(tasks)
            self._changed.wait(pause)
            self._changed.clear()
            pause = _TICK if is_open and self._has_room() and self._adopt(batch.queue) else _LOOK_EVERY
        if self._errors:
            raise self._errors[0]

    def _is_open(self) -> bool:
        """Whether it may take on more. A task that failed may have left a thread that hangs, and holds a lock."""
        is_spent = self._context.spare_batches <= 0 or monotonic() - self._began > MAX_JOB_SECONDS
        return not (is_spent or self._errors or self._context.stopping)

    def _has_room(self) -> bool:
        now, (then, spent) = monotonic(), self._gauged
        if now - then >= _LOOK_EVERY:
            self._gauged, self._load = (now, process_time()), (process_time() - spent) / (now - then)
        return 0 < len(self._tasks) < MAX_AT_ONCE and (self._load < BUSY or now - self._adopted >= 1)

    def _adopt(self, queue: str) -> bool:
        context, store = self._context, self._context.store
        try:
            held = list(self._tasks)
            batch = adopt(store, queue, context.job, context.worker, except_runs=held, after=LEFT_FOR_IDLE_WORKERS)
            run = batch and runs.by_id(store, batch.run)
            self._adopted = monotonic()
            if not batch or not run:
                return False
            context.spare_batches -= 1
            if run.state not in runs.ACTIVE or space.hold(store):
                ledger.release(store, batch, batch.counts, delay=2)
                return False
        except (Stopped, ledger.LeaseLost):  # the tasks under way must still be seen out
            return False
        self._begin(run, batch)
        return True

    def _begin(self, run: Run, batch: Batch) -> None:
        context = self._context
        task = self._tasks[run.id] = TaskContext(context.store, context.job, context.worker)
        task.beat()
        threading.Thread(target=self._see_through, args=(task, run, batch), name=run.name, daemon=True).start()

    def _see_through(self, task: TaskContext, run: Run, batch: Batch) -> None:
        try:
            self._run_task(task, run, batch)
            ledger.settle(task.store, run.id)
            dispatch(task.store, run.id)
        except BaseException as error:
            self._errors.append(error)
        finally:
            del self._tasks[run.id]
            self._changed.set()

    def _run_task(self, task: TaskContext, run: Run, batch: Batch) -> None:
        try:
            self._work(task, run, batch)
        except ledger.LeaseLost:
            log.warning("batch %s is no longer ours", batch.id)
        except Stopped:
            raise
        except Exception as error:  # told at once, since the job may go on for minutes
            ledger.fail(task.store, batch, task.cause_of(error))
            raise

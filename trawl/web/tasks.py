"""Works out answers in threads of their own, so that no request has to wait for a slow one.

Requests that ask the same share one task, and an answer is reused for a time that grows with what it cost.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from time import monotonic
from typing import Any, NamedTuple

from werkzeug.exceptions import ServiceUnavailable

from trawl.core.errors import InputError

MAX_WORKING = 100
MAX_KEPT = 200
MAX_AGE = 600  # seconds
UNCLAIMED = 30  # seconds for which an answer waits for the request that comes back for it


class Pending(NamedTuple):
    """Stands in for an answer that is not ready. `work` is what holds it up, if that reports its progress."""

    work: str = ""
    done: int = 0
    total: int = 0

    @property
    def percent(self) -> int:
        return 100 * self.done // (self.total or 1)


class Task:
    def __init__(self, scope: str, earlier: "Task | None") -> None:
        self.scope = scope  # the id of a run
        self.earlier = earlier  # its outdated answer may stand in meanwhile
        self.progress: Pending | None = None
        self.finished = threading.Event()
        self.asked_at = self._ended_at = monotonic()
        self._cost, self._claimed = 0.0, False
        self._value: Any = None
        self._error: Exception | None = None

    def report(self, work: str, done: int, total: int) -> None:
        self.progress = Pending(work, done, total)

    def run(self, work: Callable[["Task"], Any]) -> None:
        began = monotonic()
        try:
            self._value = work(self)
        except Exception as error:
            self._error = error
        self._ended_at, self.earlier = monotonic(), None
        self._cost = self._ended_at - began
        self.finished.set()

    def result(self) -> Any:
        self._claimed = True
        if self._error:
            raise self._error
        return self._value

    def is_reusable(self, reuse: float) -> bool:
        """Whether it will do for another request. An answer lasts for `reuse` times what it cost."""
        if not self.finished.is_set():
            return True
        age = monotonic() - self._ended_at
        if not self._claimed and age < UNCLAIMED:
            return True
        return isinstance(self._error, InputError | None) and age < min(reuse * self._cost, MAX_AGE)

    @property
    def succeeded(self) -> bool:
        return self.finished.is_set() and self._error is None


class Tasks:
    def __init__(self) -> None:
        self._tasks: OrderedDict[Hashable, Task] = OrderedDict()
        self._lock = threading.Lock()

    def start(self, scope: str, key: Hashable, work: Callable[[Task], Any], reuse: float) -> Task:
        """Return the task for this key. Begin one, unless an earlier one is under way or still fresh."""
        with self._lock:
            task = self._tasks.get((scope, key))
            if task is None or not task.is_reusable(reuse):
                task = self._tasks[scope, key] = self._begin(scope, work, task if task and task.succeeded else None)
            self._tasks.move_to_end((scope, key))
            task.asked_at = monotonic()
            return task

    def progress(self, scope: str) -> Pending | None:
        """How far a summary, an index or a slice of this run has come, if one is being made."""
        with self._lock:
            working = [task for task in self._tasks.values() if task.scope == scope and not task.finished.is_set()]
        return max(filter(None, (task.progress for task in working)), key=lambda each: each.work, default=None)

    def _begin(self, scope: str, work: Callable[[Task], Any], earlier: Task | None) -> Task:
        finished = [key for key, task in self._tasks.items() if task.finished.is_set()]
        if len(self._tasks) - len(finished) >= MAX_WORKING:
            raise ServiceUnavailable("Too many questions are being worked on. Try again shortly.", retry_after=5)
        for key in finished[:-MAX_KEPT]:
            del self._tasks[key]
        task = Task(scope, earlier)
        threading.Thread(target=task.run, args=(work,), daemon=True).start()
        return task

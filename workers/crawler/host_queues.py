"""The threads of a task, and the claimed entries that wait for them."""

import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from time import monotonic

from trawl.core.entries import Entry
from trawl.workers.crawler.crawl import Halted
from trawl.workers.crawler.job import Visit
from trawl.workers.crawler.pipeline import Pipeline
from trawl.workers.runtime.context import Stopped

MAX_THREADS = 64
MIN_CLAIMED, MAX_CLAIMED = 8, 256


@dataclass
class HostQueue:
    """The claimed entries of one site."""

    waiting: deque[Entry] = field(default_factory=deque)
    threads: int = 0
    claim_size: int = MIN_CLAIMED  # about a second's worth of entries
    fed: float = 0.0
    paced: bool = False
    backlog: bool = False  # the last claim got all that it asked for


class HostQueues:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline = pipeline
        self._halted = pipeline.halted
        self._lock = threading.Lock()
        self.by_site: dict[str, HostQueue] = {}
        self.held: dict[int, Entry] = {}  # claimed, and not yet stored
        self.visited: deque[tuple[Entry, Visit]] = deque()
        self.errors: list[Exception] = []
        self.threads = 0
        self.changed = threading.Event()

    def feed(self, site: str, entries: list[Entry]) -> None:
        queue = self.by_site.setdefault(site, HostQueue())
        now = monotonic()
        queue.backlog = len(entries) >= queue.claim_size
        if queue.backlog and now - queue.fed < 0.5:
            queue.claim_size = min(MAX_CLAIMED, queue.claim_size * 2)
        elif now - queue.fed > 2:
            queue.claim_size = max(MIN_CLAIMED, queue.claim_size // 2)
        queue.fed, queue.paced = now, self._pipeline.robots_policy.delay(entries[-1], entries[-1].url) > 0
        self.held.update((entry.key, entry) for entry in entries)
        queue.waiting.extend(entries)

    def start_threads(self, width: int) -> None:
        """Give each queue its threads: `width` of them, or one where there is a delay."""
        with self._lock:
            for site, queue in list(self.by_site.items()):
                wanted = min(
                    len(queue.waiting), (1 if queue.paced else width) - queue.threads, MAX_THREADS - self.threads
                )
                for _ in range(0 if self._halted.is_set() else wanted):
                    queue.threads += 1
                    self.threads += 1
                    threading.Thread(target=self._serve, args=(queue,), name=site, daemon=True).start()
                if not queue.threads and not queue.waiting and monotonic() - queue.fed > 2:
                    del self.by_site[site]

    def run_aside(self, work: Callable[[], None]) -> None:
        """Run something long, while the task keeps its lease."""
        with self._lock:
            self.threads += 1
        threading.Thread(target=self._guarded, args=(work, None), daemon=True).start()

    def take_unstarted(self) -> list[Entry]:
        """Remove and return the entries that no thread has taken."""
        with self._lock:
            entries = [entry for queue in self.by_site.values() for entry in queue.waiting]
            for queue in self.by_site.values():
                queue.waiting.clear()
        return entries

    def _serve(self, queue: HostQueue) -> None:
        def work() -> None:
            while not self._halted.is_set():
                with self._lock:
                    if not queue.waiting:
                        return
                    entry = queue.waiting.popleft()
                if queue.backlog and len(queue.waiting) == queue.claim_size // 4:
                    self.changed.set()
                self._visit(entry)

        self._guarded(work, queue)

    def _visit(self, entry: Entry) -> None:
        try:
            self.visited.append((entry, self._pipeline.visit(entry)))
        except (Halted, Stopped):
            raise
        except Exception as error:  # the queue's other entries go on
            error.add_note(f"{type(error).__name__} while visiting {entry.url}: {error}"[:300])
            self.errors.append(error)

    def _guarded(self, work: Callable[[], None], queue: HostQueue | None) -> None:
        try:
            work()
        except (Halted, Stopped):
            pass
        except Exception as error:
            self.errors.append(error)
        finally:
            with suppress(Stopped):
                self._pipeline.slots.release()
            with self._lock:
                self.threads -= 1
                if queue:
                    queue.threads -= 1
            if not queue or not queue.threads:
                self.changed.set()

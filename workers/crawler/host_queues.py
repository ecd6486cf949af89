"""The threads of a slice, and the claimed entries that wait for them."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from time import monotonic

from core.entries import Entry
from workers.crawler.crawl import Halted
from workers.crawler.job import Visit
from workers.crawler.visits import Visitor
from workers.runtime.context import Stopped

MAX_THREADS = 64
MIN_CLAIMED, MAX_CLAIMED = 8, 256


@dataclass
class HostQueue:
    """One site."""

    waiting: deque[Entry] = field(default_factory=deque)
    threads: int = 0
    appetite: int = MIN_CLAIMED  # about a second's worth of entries
    fed: float = 0.0
    paced: bool = False
    backlog: bool = False  # the last claim got all that it asked for


class HostQueues:
    def __init__(self, visitor: Visitor, halted: threading.Event) -> None:
        self._visitor = visitor
        self._halted = halted
        self._lock = threading.Lock()
        self.by_site: dict[str, HostQueue] = {}
        self.held: dict[int, Entry] = {}  # claimed, and not yet stored
        self.visited: deque[tuple[Entry, Visit]] = deque()
        self.errors: list[Exception] = []
        self.threads = 0
        self.changed = threading.Event()

    def feed(self, site: str, entries: list[Entry]) -> None:
        lane = self.by_site.setdefault(site, HostQueue())
        now = monotonic()
        lane.backlog = len(entries) >= lane.appetite
        if lane.backlog and now - lane.fed < 0.5:
            lane.appetite = min(MAX_CLAIMED, lane.appetite * 2)
        elif now - lane.fed > 2:
            lane.appetite = max(MIN_CLAIMED, lane.appetite // 2)
        lane.fed, lane.paced = now, self._visitor.delay(entries[-1]) > 0
        self.held.update((entry.key, entry) for entry in entries)
        lane.waiting.extend(entries)

    def staff(self, width: int) -> None:
        """Give each lane its threads: `width` of them, or one where there is a delay."""
        with self._lock:
            for site, lane in list(self.by_site.items()):
                wanted = min(len(lane.waiting), (1 if lane.paced else width) - lane.threads, MAX_THREADS - self.threads)
                for _ in range(0 if self._halted.is_set() else wanted):
                    lane.threads += 1
                    self.threads += 1
                    threading.Thread(target=self._serve, args=(lane,), name=site, daemon=True).start()
                if not lane.threads and not lane.waiting and monotonic() - lane.fed > 2:
                    del self.by_site[site]

    def aside(self, work: Callable[[], None]) -> None:
        """Run something long, while the slice keeps its lease."""
        with self._lock:
            self.threads += 1
        threading.Thread(target=self._guarded, args=(work, None), daemon=True).start()

    def unstarted(self) -> list[Entry]:
        """Let go of the entries that no thread has taken."""
        with self._lock:
            entries = [entry for lane in self.by_site.values() for entry in lane.waiting]
            for lane in self.by_site.values():
                lane.waiting.clear()
        return entries

    def _serve(self, lane: HostQueue) -> None:
        def work() -> None:
            while not self._halted.is_set():
                with self._lock:
                    if not lane.waiting:
                        return
                    entry = lane.waiting.popleft()
                if lane.backlog and len(lane.waiting) == lane.appetite // 4:
                    self.changed.set()
                self._visit(entry)

        self._guarded(work, lane)

    def _visit(self, entry: Entry) -> None:
        try:
            self.visited.append((entry, self._visitor.visit(entry)))
        except (Halted, Stopped):
            raise
        except Exception as error:  # the lane's other entries go on
            error.add_note(f"{type(error).__name__} while visiting {entry.url}: {error}"[:300])
            self.errors.append(error)

    def _guarded(self, work: Callable[[], None], lane: HostQueue | None) -> None:
        try:
            work()
        except (Halted, Stopped):
            pass
        except Exception as error:
            self.errors.append(error)
        finally:
            self._visitor.turning.let_go()
            with self._lock:
                self.threads -= 1
                if lane:
                    lane.threads -= 1
            if not lane or not lane.threads:
                self.changed.set()

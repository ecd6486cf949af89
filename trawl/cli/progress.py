"""Shows a run's progress: a bar on a terminal, and a line now and then anywhere else."""

import signal
import sys
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from time import monotonic
from typing import Self

from trawl.core.store.runs import Run, State
from trawl.core.store.status import Status
from trawl.core.text import duration
from trawl.operations.follow import follow
from trawl.operations.messages import LINE_EVERY, command, say
from trawl.operations.session import Session

_SAY_AFTER = 8.0  # seconds. A reason for waiting is told only if it lasts: workers take a moment to start


def outcomes_line(outcomes: Mapping[str, int]) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in outcomes.items())


def counts_line(status: Status, rate: float | None) -> str:
    more = "+" if status.state == "planning" else ""
    parts = [f"{status.done:,} of {status.total:,}{more}"]
    if rate:
        parts.append(f"{rate:,.0f}/s" if rate >= 10 else f"{rate:.1f}/s")
    if status.seconds_left is not None and status.done < status.total:
        parts.append(f"{duration(max(1, status.seconds_left))} left")
    return ", ".join(parts)


class ProgressLines:
    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque(maxlen=20)
        self._said = monotonic()

    def show(self, status: Status) -> None:
        rate = self._rate(status)
        if monotonic() - self._said >= LINE_EVERY and status.state != "paused":
            self._said = monotonic()
            say(" | ".join(filter(None, (counts_line(status, rate), outcomes_line(status.outcomes)))))

    def close(self) -> None:
        pass

    def _rate(self, status: Status) -> float | None:
        self._samples.append((monotonic(), status.done))
        (began, before), (now, done) = self._samples[0], self._samples[-1]
        return (done - before) / (now - began) if done > before else None


class Bar(ProgressLines):
    def __init__(self, name: str) -> None:
        from rich.console import Console
        from rich.live import Live

        super().__init__()
        self._live = Live(f"{name}: starting", console=Console(stderr=True), auto_refresh=False, transient=True)
        self._live.start(refresh=True)

    def show(self, status: Status) -> None:
        from rich.console import Group
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        line = Table.grid(padding=(0, 2))
        line.add_row(
            ProgressBar(total=max(1, status.total), completed=status.done, width=30),
            Text(counts_line(status, self._rate(status))),
        )
        self._live.update(Group(line, Text(outcomes_line(status.outcomes), style="dim")), refresh=True)

    def close(self) -> None:
        self._live.stop()


def display(name: str) -> ProgressLines:
    return Bar(name) if sys.stderr.isatty() else ProgressLines()


class ProgressThread:
    """Shows it from a thread, so that the command can go on reading its input."""

    def __init__(self, session: Session, run: Run, workers: int | None = None, *, supervise: bool = True) -> None:
        self._run = run
        self._display = display(run.name)
        self._leaving, self._ended = threading.Event(), threading.Event()
        self._updates = follow(session, run, self._leaving, workers=workers, supervise=supervise)
        self._error: Exception | None = None
        self._waits = Waits()

    def __enter__(self) -> Self:
        signal.signal(signal.SIGUSR1, self._raise_error)
        threading.Thread(target=self._show, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._ended.wait(10)
        self._display.close()

    def wait(self) -> Run:
        """Return the run once it has ended."""
        self._ended.wait()
        self._raise_error()
        return self._run

    def _raise_error(self, *_: object) -> None:
        if self._error and not self._leaving.is_set():
            self._leaving.set()
            raise self._error

    def _show(self) -> None:
        try:
            for run, status, waiting in self._updates:
                if run.state is State.PAUSED and self._run.state is not State.PAUSED:
                    say(f"{run.name} has been paused. Waiting for {command('resume', run.name)}; Ctrl-C leaves.")
                self._run = run
                if status:
                    self._display.show(status)
                if status or waiting:
                    self._waits.tell(waiting)
        except Exception as error:
            self._error = error
            # The main thread may be waiting for its input, or for a database that will not come back.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
        finally:
            self._ended.set()


class Waits:
    """Says once why work waits, when a reason has lasted."""

    def __init__(self) -> None:
        self._noticed: dict[str, float] = {}
        self._told: set[str] = set()

    def tell(self, reasons: Sequence[str]) -> None:
        now = monotonic()
        self._noticed = {reason: self._noticed.get(reason, now) for reason in reasons}
        self._told &= self._noticed.keys()
        for reason, since in self._noticed.items():
            if now - since >= _SAY_AFTER and reason not in self._told:
                self._told.add(reason)
                say(f"Waiting: {reason}")

"""Shows a run's progress from a thread, so that the command can go on reading its input."""

import signal
import threading
from collections.abc import Sequence
from time import monotonic
from typing import Self

from trawl.cli.progress import display
from trawl.core.store.runs import Run, State
from trawl.operations.follow import follow
from trawl.operations.messages import command, say
from trawl.operations.session import Session

_SAY_AFTER = 8.0  # seconds. A reason for waiting is told only if it lasts: workers take a moment to start


class ProgressThread:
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

"""Watches a run from a thread, so that the command can go on reading its input."""

import signal
import threading
from time import monotonic
from typing import Self

from core.errors import TrawlError
from core.store import runs, status
from core.store.connections import is_outage
from core.store.runs import ENDED, Run, State
from trawl.cli.messages import command, say
from trawl.cli.progress import display
from trawl.session import Session

_LOOK_EVERY = 0.1  # seconds, at the state of a run that may end at any moment
_SHOW_EVERY = 1.0
_STAFF_EVERY = 5.0
_PATIENCE = 8.0  # a reason for waiting is told only if it lasts: workers take a moment to start


class Follower:
    def __init__(self, session: Session, run: Run, workers: int | None, *, staffing: bool = True) -> None:
        self._staffing = staffing
        self._session = session
        self._run = run
        self._workers = workers
        self._display = display(run.name)
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._leaving = threading.Event()
        self._ended = threading.Event()
        self._error: Exception | None = None
        self._noticed: dict[str, float] = {}
        self._told: set[str] = set()
        self._far_to_go = False
        self._done = 0

    def __enter__(self) -> Self:
        signal.signal(signal.SIGUSR1, self._raise_error)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._leaving.set()
        self._ended.wait(10)
        self._display.close()

    def wait(self) -> Run:
        """The run, once it has ended."""
        self._ended.wait()
        self._raise_error()
        return self._run

    def _raise_error(self, *_: object) -> None:
        if self._error and not self._leaving.is_set():
            self._leaving.set()
            raise self._error

    def _follow(self) -> None:
        try:
            shown = staffed = monotonic()
            while self._run.state not in ENDED and not self._leaving.wait(
                _SHOW_EVERY if self._far_to_go else _LOOK_EVERY
            ):
                if self._session.fleet.dismissed:
                    raise TrawlError(
                        f"`trawl down` stopped the fleet. The same command carries on with {self._run.name}"
                    )
                now = monotonic()
                try:
                    if self._staffing and now - staffed >= _STAFF_EVERY:
                        staffed = now
                        self._restaff()
                    self._look()
                    if now - shown >= _SHOW_EVERY and self._run.state not in ENDED:
                        shown = now
                        self._show()
                except Exception as error:
                    if not is_outage(error):
                        raise
                    self._tell([str(self._session.store.explain(error)).partition(" (")[0]])
        except Exception as error:
            self._error = error
            # The main thread may be waiting for its input, or for a database that will not come back.
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)
        finally:
            self._ended.set()

    def _look(self) -> None:
        run = runs.brief(self._session.store, self._run.id)
        if run is None:
            raise TrawlError(f"{self._run.name} was deleted")
        if run.state is State.PAUSED and self._run.state is not State.PAUSED:
            say(f"{run.name} has been paused. Waiting for {command('resume', run.name)}; Ctrl-C leaves.")
        self._run = runs.by_id(self._session.store, run.id) or run if run.state in ENDED else run

    def _show(self) -> None:
        now = status.of_run(self._session.store, self._run)
        self._display.show(now)
        self._far_to_go = now.total - now.done > 3 * (now.done - self._done) > 0
        self._done = now.done
        if not self._staffing and now.workers == 0:
            return  # --detach says so when it has enqueued
        starting = now.workers == 0 and self._session.runs_workers(self._run.queue)
        self._tell(["this machine's workers have not started yet; see their logs"] if starting else now.waiting)

    def _restaff(self) -> None:
        """The workers that this run relied on may have gone, or this machine's whole fleet."""
        session = self._session
        if not session.fleet.running():
            session.fleet.need_servers(redis=True)
        session.staff(self._run.queue, self._workers)

    def _tell(self, reasons: list[str]) -> None:
        now = monotonic()
        self._noticed = {reason: self._noticed.get(reason, now) for reason in reasons}
        self._told &= self._noticed.keys()
        for reason, since in self._noticed.items():
            if now - since >= _PATIENCE and reason not in self._told:
                self._told.add(reason)
                say(f"Waiting: {reason}")

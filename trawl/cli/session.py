"""Sessions for the terminal: they print messages and progress, and Ctrl-C cannot interrupt their clean-up."""

import logging
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic
from typing import TYPE_CHECKING

import click

from trawl.analysis.base import Column
from trawl.core.store.connections import Document
from trawl.core.text import duration
from trawl.operations import messages, session
from trawl.operations.messages import say
from trawl.operations.session import Session as Session

if TYPE_CHECKING:
    from trawl.api.fleet import Fleet

LINE_EVERY = 5.0  # seconds, where standard error is no terminal
REDRAW_EVERY = 0.2


class _Meter:
    """One line that is redrawn on a terminal, and a line now and then anywhere else."""

    def __init__(self) -> None:
        self._work, self._began, self._shown, self._drawn = "", monotonic(), float("-inf"), False

    def show(self, work: str, done: int, total: int) -> None:
        now, is_new = monotonic(), work != self._work
        if is_new:
            self._work, self._began = work, now
        if done >= total:
            self.clear()
        elif is_new or now - self._shown >= (REDRAW_EVERY if sys.stderr.isatty() else LINE_EVERY):
            self._shown, spent = now, now - self._began
            left = f", about {duration(max(1, spent * (total - done) / done))} left" if done and spent > 2 else ""
            line = f"{work}: {done * 100 // total}%{left}"
            if sys.stderr.isatty():
                click.echo(f"\r{line}\x1b[K", err=True, nl=False)
                self._drawn = True
            else:
                say(line)

    def clear(self) -> None:
        if self._drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._drawn = False


_METER = _Meter()


class _Printer(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a closed terminal must not stop the clean-up that follows
            _METER.clear()
            print(record.getMessage(), file=sys.stderr, flush=True)


def print_messages() -> None:
    """From now on, print what is said."""
    messages.LOG.handlers, messages.LOG.propagate = [_Printer()], False
    messages.LOG.setLevel(logging.INFO)


def _show_table(columns: Sequence[Column], rows: Iterable[Document]) -> int:
    from trawl.cli.tables import print_table  # it loads Rich

    return print_table(columns, rows)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Ignore signals for the block. A second Ctrl-C in the middle of a clean-up would leave processes behind."""
    _METER.clear()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ()
    handlers = {number: signal.signal(number, signal.SIG_IGN) for number in numbers}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


_HOOKS = session.Hooks(uninterrupted, _show_table, _METER.show)
connected = partial(session.connected, hooks=_HOOKS)
local_servers = partial(session.local_servers, hooks=_HOOKS)


def open_fleet(*, makes_room: bool = False) -> "Fleet":
    """The API's fleet, for a terminal. It connects at first use."""
    from trawl.api.fleet import Fleet  # `status` must not wait for all that this loads

    return Fleet(_HOOKS, makes_room=makes_room)

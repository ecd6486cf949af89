"""What the commands that read a run share: --where, and showing how far a summary or an index has come."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

import click

from trawl.analysis.base import Query
from trawl.cli.messages import say
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.core.text import duration

LINE_EVERY = 5.0  # seconds, where standard error is no terminal
REDRAW_EVERY = 0.2

where_flag = click.option("--where", metavar="QUERY", help="Only the records that match, as in `trawl find`.")


class _Meter:
    """One line that is redrawn on a terminal, and a line now and then anywhere else."""

    def __init__(self) -> None:
        self._redraws = sys.stderr.isatty()
        self._work, self._began, self._shown, self._drawn = "", monotonic(), float("-inf"), False

    def show(self, work: str, done: int, total: int) -> None:
        now, is_new = monotonic(), work != self._work
        if is_new:
            self._work, self._began = work, now
        if done >= total:
            self.clear()
        elif is_new or now - self._shown >= (REDRAW_EVERY if self._redraws else LINE_EVERY):
            self._shown, spent = now, now - self._began
            left = f", about {duration(max(1, spent * (total - done) / done))} left" if done and spent > 2 else ""
            line = f"{work}: {done * 100 // total}%{left}"
            if self._redraws:
                click.echo(f"\r{line}\x1b[K", err=True, nl=False)
                self._drawn = True
            else:
                say(line)

    def say(self, message: str) -> None:
        self.clear()
        say(message)

    def clear(self) -> None:
        if self._drawn:
            click.echo("\r\x1b[K", err=True, nl=False)
            self._drawn = False


@contextmanager
def meter() -> Iterator[_Meter]:
    """Tells the terminal of whatever takes long."""
    line = _Meter()
    try:
        yield line
    finally:
        line.clear()


@contextmanager
def asking(store: Store, run: Run, top: int = 0, options: Document | None = None) -> Iterator[Query]:
    """A query with a `meter`."""
    with meter() as line:
        yield Query(store, run, top, options or {}, line.say, progress=line.show)

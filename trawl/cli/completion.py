"""What the shell may offer for the name of a run or a schedule."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Any

import click
import pymongo
from pymongo.errors import PyMongoError

from trawl.core.errors import TrawlError
from trawl.core.settings import Settings
from trawl.core.store.connections import Store

TIMEOUT = 0.5  # seconds


@contextmanager
def _briefly() -> Iterator[Store]:
    """The database, if it is up: a key press must not start one. Otherwise the block is cut short."""
    with (
        closing(Store(Settings.from_environment())) as store,
        suppress(PyMongoError, TrawlError),
        pymongo.timeout(TIMEOUT),
    ):
        yield store


def kinds_by_run() -> dict[str, str]:
    """The kind of each run and series, by name."""
    with _briefly() as store:
        found = store.db.runs.find({}, ["name", "series", "kind"])
        return {name: run["kind"] for run in found for name in (run.get("series"), run["name"]) if name}
    return {}


def run_names(_context: Any, _parameter: Any, typed: str) -> list[str]:
    return sorted(name for name in kinds_by_run() if name.startswith(typed))


def schedule_names(_context: Any, _parameter: Any, typed: str) -> list[str]:
    with _briefly() as store:
        return sorted(name for name in store.db.schedules.distinct("_id") if name.startswith(typed))
    return []


run_argument = click.argument("name", metavar="RUN", shell_complete=run_names)

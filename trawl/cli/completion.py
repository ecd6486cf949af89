"""What the shell may offer for a run's name."""

from contextlib import closing, suppress
from typing import Any

import click
import pymongo
from pymongo.errors import PyMongoError

from core.errors import TrawlError
from core.settings import Settings
from core.store.connections import Store

TIMEOUT = 0.5  # seconds


def kinds_by_run() -> dict[str, str]:
    """The kind of each run and series, by name. Empty unless the database is up: a key press must not start one."""
    with (
        closing(Store(Settings.from_environment())) as store,
        suppress(PyMongoError, TrawlError),
        pymongo.timeout(TIMEOUT),
    ):
        found = store.db.runs.find({}, ["name", "series", "kind"])
        return {name: run["kind"] for run in found for name in (run.get("series"), run["name"]) if name}
    return {}


def run_names(_context: Any, _parameter: Any, typed: str) -> list[str]:
    return sorted(name for name in kinds_by_run() if name.startswith(typed))


run_argument = click.argument("name", metavar="RUN", shell_complete=run_names)

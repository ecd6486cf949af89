"""What the shell may offer for a run's name."""

from contextlib import closing, suppress
from typing import Any

import pymongo
from pymongo.errors import PyMongoError

from core.errors import TrawlError
from core.settings import Settings
from core.store.connections import Store

PATIENCE = 0.5  # seconds


def kinds_by_run() -> dict[str, str]:
    """Empty unless the database is up: a key press must not start one."""
    with (
        closing(Store(Settings.from_environment())) as store,
        suppress(PyMongoError, TrawlError),
        pymongo.timeout(PATIENCE),
    ):
        return {run["name"]: run["kind"] for run in store.db.runs.find({}, ["name", "kind"])}
    return {}


def run_names(_context: Any, _parameter: Any, typed: str) -> list[str]:
    return sorted(name for name in kinds_by_run() if name.startswith(typed))

"""The registry of jobs. It finds each by its module's name, so that any layer may ask for the job of a run."""

import os
import time
from functools import cache
from importlib import import_module
from typing import Any

from trawl.core.errors import TrawlError

BUILT_IN = ("census", "spider", "warm", "posts")
STARTED = time.time()  # before any job was loaded


def _added_by_the_user() -> dict[str, str]:
    """TRAWL_KINDS=NAME=MODULE,... adds jobs with no change to Trawl."""
    pairs = (entry.strip().partition("=") for entry in os.environ.get("TRAWL_KINDS", "").split(","))
    return {name: module or name for name, _, module in pairs if name}


def modules() -> dict[str, str]:
    """Each job's module, by the job's name. Trawl's own come first, and cannot be replaced."""
    own = {name: f"trawl.jobs.{name}" for name in BUILT_IN}
    return own | _added_by_the_user() | own


def find(name: str) -> Any:
    """The `trawl.operations.job.Job` of that name, or None if this machine has none."""
    module = modules().get(name)
    return _load(name, module) if module else None


@cache
def _load(name: str, path: str) -> Any:
    try:
        module = import_module(path)
    except ModuleNotFoundError as error:
        raise TrawlError(f"cannot load the job '{name}': {error}. Check TRAWL_KINDS and PYTHONPATH") from None
    command = getattr(module, name.replace("-", "_"), None)
    if hasattr(module, "JOB"):
        job = module.JOB
    elif command and hasattr(command, "as_job"):
        job = command.as_job(module)
    else:
        raise TrawlError(f"cannot load the job '{name}': {path} has neither a JOB nor a JobCommand of that name")
    job.name = name
    return job


def noun_of(kind: str, queue: str) -> str:
    """What a run's `total` counts. A plug-in is not loaded for that: it counts what its queue's other runs do."""
    alike = [kind] if kind in BUILT_IN else [name for name in BUILT_IN if find(name).queue == queue]
    return str(find(alike[0]).noun) if alike else "item"

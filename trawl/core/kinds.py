"""The one registry of the kinds of job. It names modules and imports none, so that any layer may read it."""

import os
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from trawl.core.errors import TrawlError


class Registration(NamedTuple):
    module: str  # has a `KIND`; a worker imports those of its own queue before it forks
    queue: str  # empty for a user's kind, whose Plan names it
    noun: str  # what a run's `total` counts
    command: str  # a module with a click command of the kind's name
    summary: str = ""  # its line in `trawl --help`
    analysis: str = ""  # a package, as `analysis` describes it


def _built_in(name: str, queue: str, noun: str, summary: str) -> tuple[str, Registration]:
    command, analysis = f"trawl.cli.commands.{name}", f"trawl.analysis.{name}"
    return name, Registration(f"trawl.workers.jobs.{name}", queue, noun, command, summary, analysis)


def _added_by_the_user() -> dict[str, Registration]:
    """TRAWL_KINDS=NAME=MODULE,... adds kinds of job with no change to Trawl."""
    pairs = (entry.strip().partition("=") for entry in os.environ.get("TRAWL_KINDS", "").split(","))
    return {name: Registration(module or name, "", "", module or name) for name, _, module in pairs if name}


KINDS = _added_by_the_user() | dict(
    [
        _built_in("census", "census", "domain", "Record the response headers of every domain in a list"),
        _built_in("spider", "sites", "URL", "Follow a site's links, and record its pages and its graph"),
        _built_in("warm", "sites", "URL", "Fill a site's cache, and prove that it is warm"),
        _built_in("posts", "posts", "page", "Recover every post of a blog, with its full text"),
    ]
)


def noun_of(kind: str, queue: str) -> str:
    """What a run's `total` counts. For a user's kind, that is what its queue's other runs count."""
    if kind in KINDS and KINDS[kind].noun:
        return KINDS[kind].noun
    return next((each.noun for each in KINDS.values() if each.queue == queue), "item")


def load(name: str, module: str) -> ModuleType:
    """Import one of the modules that the kind `name` has registered."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise TrawlError(f"cannot load the job '{name}': {error}. Check TRAWL_KINDS and PYTHONPATH") from None

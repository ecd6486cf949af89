"""The kinds of job that this Trawl knows."""

import os
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

from core.errors import TrawlError


class Registration(NamedTuple):
    module: str  # has a `KIND`; a worker imports those of its own queue before it forks
    queue: str
    noun: str  # what a run's `total` counts


def _added_by_the_user() -> dict[str, Registration]:
    """TRAWL_KINDS=NAME=MODULE,... adds jobs over lists of domains, with no change to Trawl."""
    pairs = (entry.strip().partition("=") for entry in os.environ.get("TRAWL_KINDS", "").split(","))
    return {name: Registration(module or name, "census", "domain") for name, _, module in pairs if name}


KINDS = _added_by_the_user() | {
    "census": Registration("workers.census", "census", "domain"),
    "spider": Registration("workers.spider", "sites", "URL"),
    "warm": Registration("workers.warm.job", "sites", "URL"),
    "posts": Registration("workers.posts.job", "posts", "page"),
}


def module_of(name: str) -> ModuleType:
    try:
        return import_module(KINDS[name].module)
    except ModuleNotFoundError as error:
        raise TrawlError(f"cannot load the job '{name}': {error}. Check TRAWL_KINDS and PYTHONPATH") from None

"""The kinds of job that this Trawl knows."""

from typing import NamedTuple


class Registration(NamedTuple):
    module: str  # has a `KIND`; a worker imports those of its own queue before it forks
    queue: str
    noun: str  # what a run's `total` counts


KINDS = {
    "census": Registration("workers.census", "census", "domain"),
    "spider": Registration("workers.spider", "sites", "URL"),
}

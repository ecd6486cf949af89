"""A run's options: made at the front door, stored with the run, and followed by every worker."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

from core.version import VERSION

DEFAULT_AGENT = f"Mozilla/5.0 (compatible; Trawl/{VERSION})"


@dataclass(frozen=True, kw_only=True)
class Options:
    """What all kinds of job share. A file is held by its content."""

    timeout: float = 10.0
    retries: int = 1
    agent: str = DEFAULT_AGENT
    ca_pem: str | None = None
    resolver: str | None = None
    allow_private: bool = False

    def to_document(self) -> dict[str, Any]:
        return {name: list(value) if isinstance(value, tuple) else value for name, value in asdict(self).items()}

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Self:
        """Options that a release added later take their defaults."""
        known: dict[str, Any] = {f.name: document[f.name] for f in fields(cls) if f.name in document}
        for name, value in known.items():
            if isinstance(value, list):
                known[name] = tuple(value)
        return cls(**known)


@dataclass(frozen=True, kw_only=True)
class ListOptions(Options):
    """For a job that visits each domain of a list."""

    batch_size: int | None = None
    rate: float | None = None
    concurrency: int = 1000


@dataclass(frozen=True, kw_only=True)
class SiteOptions(Options):
    """For a job on the site crawler."""

    max: int = 0  # counted entries for each site; 0 for no limit
    delay: int = 250  # milliseconds
    per_host: int = 8
    body_timeout: float = 60.0
    max_bytes: int = 16 * 2**20
    max_queries: int = 500  # for each path, among counted entries that were found by a link; 0 for no limit
    robot: str = "Trawl"  # the name looked up in robots.txt
    ignore_robots: bool = False
    trusted: tuple[str, ...] = ()  # host names that the user typed, which may be private

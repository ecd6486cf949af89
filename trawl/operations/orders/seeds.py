"""The URLs with which a job on the site crawler begins."""

from collections.abc import Iterable
from typing import NamedTuple

from trawl.core.net.credentials import home_of, split_login
from trawl.values import urls


def to_seeds(texts: Iterable[str]) -> list[str]:
    """The URL of each site or page, as a user may type it. Raises ValueError."""
    return [urls.to_seed(text) for text in texts]


class Seeds(NamedTuple):
    urls: list[str]
    logins: tuple[list[str], ...]  # for SiteOptions


def to_seeds_with_logins(texts: Iterable[str]) -> Seeds:
    """Read seeds that may hold `user:password@`, which is kept apart so that no URL shows it."""
    parts = [split_login(text) for text in texts]
    seeds = to_seeds(text for text, _ in parts)
    logins: dict[str, str] = {}
    for seed, (_, login) in zip(seeds, parts, strict=True):
        if login and logins.setdefault(home_of(seed), login) != login:
            raise ValueError(f"{urls.host_of(seed)} is given two logins, and a run can use only one")
    return Seeds(seeds, tuple(map(list, logins.items())))


def trusted(seeds: Iterable[str]) -> tuple[str, ...]:
    """The value of SiteOptions.trusted, for seeds that the user typed."""
    return tuple(sorted({urls.hostname_of(seed) for seed in seeds}))

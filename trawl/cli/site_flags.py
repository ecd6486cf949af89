"""The flags that jobs on the site crawler share."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from trawl.cli import flags
from trawl.cli.flags import F
from trawl.core.jobs.options import Options
from trawl.core.jobs.site_options import SiteOptions
from trawl.core.net.credentials import home_of, split_login
from trawl.values import urls


def to_seeds(texts: Iterable[str]) -> list[str]:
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


def limiting(default: int, help_text: str) -> Callable[[F], F]:
    """--max, for a command that is no JobCommand."""
    return flags.flag(SiteOptions, "max", default=default, help=help_text)


def crawling(delay: int = SiteOptions.delay, robot: str = SiteOptions.robot) -> Callable[[F], F]:
    """The crawler's other flags, for a command that is no JobCommand."""
    names = [name for name in SiteOptions.flags() if name not in ("max", "headers", *Options.flags())]
    return flags.several(SiteOptions, *names, delay=delay, robot=robot)

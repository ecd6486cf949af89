"""The flags that jobs on the site crawler share."""

from collections.abc import Callable, Iterable

from core.jobs.options import Options, SiteOptions
from core.net import urls
from trawl.cli import flags
from trawl.cli.flags import F


def to_seeds(texts: Iterable[str]) -> list[str]:
    return [urls.to_seed(text) for text in texts]


def trusted(seeds: Iterable[str]) -> tuple[str, ...]:
    """The value of SiteOptions.trusted, for seeds that the user typed."""
    return tuple(sorted({urls.hostname_of(seed) for seed in seeds}))


def limiting(default: int, help_text: str) -> Callable[[F], F]:
    """--max, for a command that is no JobCommand."""
    return flags.flag(SiteOptions, "max", default=default, help=help_text)


def crawling(delay: int = SiteOptions.delay, robot: str = SiteOptions.robot) -> Callable[[F], F]:
    """The crawler's other flags, for a command that is no JobCommand."""
    names = [name for name in SiteOptions.flags() if name not in ("max", *Options.flags())]
    return flags.several(SiteOptions, *names, delay=delay, robot=robot)

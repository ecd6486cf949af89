"""The flags that jobs on the site crawler share."""

import re
from collections.abc import Callable, Iterable

import click

from core.jobs.options import SiteOptions
from core.net import urls
from trawl.cli.flags import F, Number, checked, together

_SIZE = re.compile(r"(\d{1,12}(?:\.\d+)?)\s*(?:([kmg])i?)?b?", re.IGNORECASE).fullmatch
MAX_BODY_BYTES = 2**30


def to_seeds(texts: Iterable[str]) -> list[str]:
    return [urls.to_seed(text) for text in texts]


def trusted(seeds: Iterable[str]) -> tuple[str, ...]:
    """The value of SiteOptions.trusted, for seeds that the user typed."""
    return tuple(sorted({urls.hostname_of(seed) for seed in seeds}))


def to_size(text: str) -> int:
    found = _SIZE(text.strip())
    size = int(float(found[1]) * 1024 ** " kmg".index((found[2] or " ").lower())) if found else 0
    if not 0 < size <= MAX_BODY_BYTES:
        raise ValueError(f"'{text}' is not a size from 1 to 1G, such as 500000, 800K or 16M")
    return size


def to_robot(text: str) -> str:
    if not re.fullmatch(r"[\w.-]{1,100}", text.strip(), re.ASCII):
        raise ValueError("it must be one word, such as Googlebot")
    return text.strip()


def limiting(default: int, help_text: str) -> Callable[[F], F]:
    return click.option("--max", type=click.IntRange(0, 10**12), default=default, metavar="N", help=help_text)


def crawling(delay: int = SiteOptions.delay, robot: str = SiteOptions.robot) -> Callable[[F], F]:
    """The flags of core.jobs.options.SiteOptions, but for --max."""
    return together(
        click.option(
            "--delay",
            type=click.IntRange(0, 3_600_000),
            default=delay,
            metavar="MS",
            help="Between one response and the next request to a host, across the fleet.",
        ),
        click.option(
            "--per-host",
            type=click.IntRange(1, 256),
            default=SiteOptions.per_host,
            metavar="N",
            help="Requests at once to a host, across the fleet, when there is no delay.",
        ),
        click.option(
            "--body-timeout",
            type=Number(0, 3600, min_open=True),
            default=SiteOptions.body_timeout,
            metavar="SECONDS",
            help="For the whole of a page's body.",
        ),
        click.option(
            "--max-bytes", default="16M", metavar="SIZE", callback=checked(to_size), help="For a page's body, unpacked."
        ),
        click.option(
            "--max-queries",
            type=click.IntRange(0, 10**9),
            default=SiteOptions.max_queries,
            metavar="N",
            help="Query strings to follow for one path; 0 for no limit.",
        ),
        click.option(
            "--robot",
            default=robot,
            metavar="NAME",
            callback=checked(to_robot),
            help="The name to look up in robots.txt.",
        ),
        click.option("--ignore-robots", is_flag=True, help="For a site of your own: disregard its robots.txt."),
    )

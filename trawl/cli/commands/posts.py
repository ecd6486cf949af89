"""`trawl posts`."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import click

from analysis.posts import sitemap2posts
from core import files
from core.blogs import archive
from core.errors import InputError
from core.jobs.posts import PostsOptions
from core.net import urls
from core.parse.dates import parse_moment
from core.settings import Settings
from core.store.posts import feed_jobs
from core.store.runs import Run
from core.text import counted
from producer.plans.posts import PostsPlan
from trawl.cli import flags, site_flags
from trawl.cli.jobs import run_job
from trawl.cli.messages import command, say
from trawl.cli.site_summary import say_skipped
from trawl.session import Session


class _AsSitemap2posts(click.Command):
    """A flag may be spelt with `_` or `-`, and a list takes the words up to the next flag."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        options = [each for each in self.get_params(ctx) if isinstance(each, click.Option)]
        known = {n.replace("_", "-"): (n, each) for each in options for n in (*each.opts, *each.secondary_opts)}
        given: list[str] = []
        loose: list[str] = []
        listing = surplus = None
        words = iter(args)
        for word in words:
            flag, equals, value = word.partition("=")
            if word == "--":
                loose += words
            elif word.startswith("-") and flag.replace("_", "-") in known:
                name, option = known[flag.replace("_", "-")]
                given.append(name + equals + value)
                given += [] if equals or option.is_flag else [each for _, each in zip("1", words, strict=False)]
                listing = name if option.multiple else None
            elif word.startswith("-"):
                given.append(word)
            elif listing:
                given.append(f"{listing}={word}")
                surplus = len(given) - 1
            else:
                loose.append(word)
        if not loose and surplus is not None:  # BLOG_URL came straight after a list
            loose.append(given.pop(surplus).partition("=")[2])
        return super().parse_args(ctx, [*given, *(["--", *loose] if loose else [])])


def _listing(name: str, metavar: str, help_text: str, each: Callable[[str], str] = str) -> Callable[[flags.F], flags.F]:
    def convert(values: tuple[str, ...]) -> tuple[str, ...]:
        items = [item.strip() for value in values for item in value.split(",")]
        return tuple(each(_storable(item)) for item in items if item)

    return click.option(name, multiple=True, metavar=f"{metavar}...", callback=flags.checked(convert), help=help_text)


def _storable(text: str) -> str:
    if not text.isprintable():
        raise ValueError(f"'{text[:200]}' holds a character that no URL has")
    return text


def _to_least(text: str) -> str:
    moment = parse_moment(text)
    if moment is None:
        raise ValueError(f"'{text[:100]}' is not a date such as 2024-01-31, or a moment such as 2024-01-31T12:00Z")
    return moment.isoformat() if ":" in text else moment.date().isoformat()


def _to_blog(text: str) -> tuple[str, str]:
    """As it is to name the feed, and as it is to be fetched."""
    seed = urls.to_seed(text)
    return text if re.fullmatch(r"https?://\S+", text) and text.isprintable() else seed, seed


@click.command(cls=_AsSitemap2posts)
@click.argument("blog", metavar="BLOG_URL", callback=flags.checked(_to_blog))
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    default="sitemap_posts.json",
    metavar="FILE",
    help="A JSON array of the posts, newest first; - for standard output.",
)
@click.option("--list-only", is_flag=True, help="Write the file without fetching any post.")
@click.option("--crawl", is_flag=True, help="Also follow the links under the blog's path.")
@click.option("--wayback", is_flag=True, help="Also ask the Wayback Machine, and take its copy of a post that is gone.")
@click.option("--wayback-url", metavar="URL", help="Its address; implies --wayback. By default TRAWL_WAYBACK_URL.")
@click.option("--lastmod_min", metavar="DATE", callback=flags.checked(_to_least), help="Inclusive; undated URLs stay.")
@click.option("--remove_404_records", is_flag=True, help="Leave out of the file what answered 404 or 410.")
@_listing("--sitemap_urls", "URL", "Sitemaps to read, besides those in robots.txt.", urls.to_seed)
@_listing("--ignore_sitemaps", "URL", "Sitemaps not to read.", urls.to_seed)
@_listing("--sitemap_allow_list", "PATTERN", "Take URLs only from sitemaps that match.")
@_listing("--path_allow_list", "PATTERN", "Keep the URLs that match, in place of those under BLOG_URL.")
@_listing("--path_ignore_list", "PATTERN", "Leave out the URLs that match.")
@_listing("--ignore_domain_paths", "PREFIX", "Leave out the URLs that begin so.")
@click.option(
    "--use-robots-txt/--no-use-robots-txt",
    default=True,
    help="Without it, read only --sitemap_urls. The rules of robots.txt hold either way.",
)
@site_flags.crawling()
@flags.launching()
@flags.fetching()
def posts(
    blog: tuple[str, str], output: Path, wayback: bool, wayback_url: str | None, remove_404_records: bool, **given: Any
) -> None:
    """Recover every post of the blog at BLOG_URL, with its full text.

    The posts come from its sitemaps and its feed; where those give nothing, from its links. Running it again fetches
    only what is new or changed. The blog is also a feed in the web app's API.

    A flag may be spelt with _ or -. A list is A,B or A B. A PATTERN is fnmatch's, on the whole URL.

    \b
    Examples:
      trawl posts https://example.com/blog/ --name example
      trawl posts https://example.com/blog/ --list-only --lastmod_min 2024-01-01
      trawl posts https://example.com/ --path_allow_list '*/research/*' --wayback
    """
    launch = flags.Launch.take_from(given)
    if not given["use_robots_txt"] and not given["sitemap_urls"]:
        raise click.UsageError("--no-use-robots-txt reads only the given sitemaps, so it needs --sitemap_urls")
    if str(output) != "-":
        files.check_writable(output)
    url, seed = blog
    address = _archive(wayback_url) if wayback or wayback_url else None
    typed = [seed, *given["sitemap_urls"], *([f"{address}/"] if address else [])]
    options = PostsOptions(trusted=site_flags.trusted(typed), wayback=address, force=launch.fresh, **given)
    run_job(PostsPlan(url, seed, options), launch, partial(_finish, output, remove_404_records))
    if launch.detach:
        say(f"{output} is not written with --detach. Without it, the same command waits for the run and writes it.")


def _archive(typed: str | None) -> str:
    if address := archive.address(typed or Settings.from_environment().wayback):
        return address
    raise InputError("--wayback needs an archive, and TRAWL_WAYBACK_URL is off; give --wayback-url")


def _finish(output: Path, remove_404: bool, session: Session, run: Run) -> None:
    feed_jobs.reconcile(session.store)
    say_skipped(session, run)
    if unchanged := feed_jobs.count_unchanged(session.store, run.details["job"]):
        say(f"Not fetched again: {counted(unchanged, 'page')} that had not changed")
    if remove_404 and run.options["list_only"]:
        say("--list-only fetches no post, so --remove_404_records knows only what an earlier pass found.")
    with files.output(output) as stream:
        written, listings = sitemap2posts.write(session.store, run, stream, remove_404=remove_404)
    others = f" and {counted(listings, 'listing')} (tag pages and the like)" if listings else ""
    say(f"Wrote {counted(written, 'post')}{others} to {'standard output' if str(output) == '-' else output}")
    say(f"Next: {command('export', run.name)} gives the text; its feed is /api/v1/feeds/{run.details['feed']}/")

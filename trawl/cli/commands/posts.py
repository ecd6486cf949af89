"""`trawl posts`."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from trawl.analysis.posts import sitemap2posts
from trawl.cli import flags, many_blogs, site_flags
from trawl.cli.flags import Launch
from trawl.cli.jobs import GroupSpec, JobCommand, JobSpec
from trawl.cli.messages import command, say
from trawl.cli.session import Session
from trawl.cli.site_summary import say_skipped
from trawl.core import files
from trawl.core.blogs import archive, ids
from trawl.core.errors import InputError
from trawl.core.jobs.posts import PostsOptions
from trawl.core.net.credentials import split_login
from trawl.core.parse.dates import parse_moment
from trawl.core.settings import Settings
from trawl.core.store.posts import feed_answers, feed_jobs, history, job_urls
from trawl.core.store.runs import Run
from trawl.core.text import counted
from trawl.core.verdict import enforce
from trawl.operations.posts_verdict import verdict
from trawl.producer.plans.posts import PostsPlan
from trawl.values import urls


class _AsSitemap2posts(JobCommand):
    """Reads flags as sitemap2posts does: spelt with `_` or `-`, and a list takes the words up to the next flag."""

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


def _list_flag(name: str, each: Callable[[str], str] = str) -> Callable[[flags.F], flags.F]:
    def convert(values: tuple[str, ...]) -> tuple[str, ...]:
        items = [item.strip() for value in values for item in value.split(",")]
        return tuple(each(_storable(item)) for item in items if item)

    return flags.flag(PostsOptions, name, spelling=f"--{name}", callback=flags.checked(convert))


def _storable(text: str) -> str:
    if not text.isprintable():
        raise ValueError(f"'{text[:200]}' holds a character that no URL has")
    return text


def _to_earliest(text: str) -> str:
    moment = parse_moment(text)
    if moment is None:
        raise ValueError(f"'{text[:100]}' is not a date such as 2024-01-31, or a moment such as 2024-01-31T12:00Z")
    return moment.isoformat() if ":" in text else moment.date().isoformat()


def _to_blog(text: str) -> tuple[str, site_flags.Seeds]:
    """The blog's URL as it is to name the feed, and as it is to be fetched."""
    seeds, text = site_flags.to_seeds_with_logins([text]), split_login(text)[0]
    return ids.feed_url(text, seeds.urls[0]), seeds


@click.command(cls=_AsSitemap2posts, options=PostsOptions, without=["max"])
@click.argument("blog", metavar="[BLOG_URL]", required=False, callback=flags.checked(_to_blog))
@click.option(
    "--list",
    "list_file",
    type=flags.INPUT_FILE,
    metavar="FILE",
    help="Many blogs: OPML, or URLs in a text file or CSV; - is stdin.",
)
@click.option("--all", "every_feed", is_flag=True, help="Refresh every feed, each with the flags of its last pass.")
@click.option(
    "-o",
    "--output",
    type=click.Path(path_type=Path, readable=False),
    default="sitemap_posts.json",
    metavar="FILE",
    help="A JSON array of the posts, newest first; - for standard output.",
)
@flags.several(PostsOptions, "list_only", "crawl")
@click.option(
    "--wayback",
    "ask_archive",
    is_flag=True,
    help="Also ask the Wayback Machine, and take its copy of a post that is gone.",
)
@click.option("--wayback-url", metavar="URL", help="Its address; implies --wayback. By default TRAWL_WAYBACK_URL.")
@flags.flag(PostsOptions, "lastmod_min", callback=flags.checked(_to_earliest))
@flags.flag(PostsOptions, "published_after", callback=flags.checked(_to_earliest))
@click.option("--remove_404_records", is_flag=True, help="Leave out of the file what answered 404 or 410.")
@_list_flag("sitemap_urls", urls.to_seed)
@_list_flag("ignore_sitemaps", urls.to_seed)
@_list_flag("sitemap_allow_list")
@_list_flag("path_allow_list")
@_list_flag("path_ignore_list")
@_list_flag("ignore_domain_paths")
def posts(
    options: PostsOptions,
    launch: Launch,
    blog: tuple[str, site_flags.Seeds] | None,
    list_file: str | None,
    every_feed: bool,
    output: Path,
    ask_archive: bool,
    wayback_url: str | None,
    remove_404_records: bool,
) -> JobSpec | GroupSpec:
    """Recover every post of the blog at BLOG_URL, with its full text.

    The posts come from its sitemaps and its feed; where those give nothing, from its links. Running it again fetches
    only what is new or changed. The blog is also a feed in the web app's API.

    A flag may be spelt with _ or -. A list is A,B or A B. A PATTERN is fnmatch's, on the whole URL.

    \b
    Examples:
      trawl posts https://example.com/blog/ --name example
      trawl posts https://example.com/blog/ --list-only --lastmod_min 2024-01-01
      trawl posts https://example.com/ --path_allow_list '*/research/*' --wayback
      trawl posts --list subscriptions.opml
      trawl posts --all
    """
    if (blog is not None) + (list_file is not None) + every_feed != 1:
        raise click.UsageError("give one of BLOG_URL, --list FILE and --all")
    address = _archive(wayback_url) if ask_archive or wayback_url else None
    if blog is None:
        return many_blogs.spec(click.get_current_context(), options, launch, list_file, address)
    if not options.use_robots_txt and not options.sitemap_urls:
        raise click.UsageError("--no-use-robots-txt reads only the given sitemaps, so it needs --sitemap_urls")
    if str(output) != "-":
        files.check_writable(output, "json")
    url, ([seed], logins) = blog
    typed = [seed, *options.sitemap_urls, *([f"{address}/"] if address else [])]
    options = replace(options, trusted=site_flags.trusted(typed), logins=logins, wayback=address, force=launch.fresh)
    note = f"{output} is not written with --detach. Without it, the same command waits for the run and writes it."
    return JobSpec(
        PostsPlan(url, seed, options), launch, partial(_finish, output, remove_404_records), if_detached=note
    )


def _archive(typed: str | None) -> str:
    if address := archive.address(typed or Settings.from_environment().wayback):
        return address
    raise InputError("--wayback needs an archive, and TRAWL_WAYBACK_URL is off; give --wayback-url")


def _finish(output: Path, remove_404: bool, session: Session, run: Run) -> None:
    feed_jobs.reconcile(session.store)
    say_skipped(session, run)
    if unchanged := job_urls.count_unchanged(feed_jobs.get(session.store, run.details["job"]) or {}):
        say(f"Not fetched again: {counted(unchanged, 'page')} that had not changed")
    if found := history.count(session.store, run.details["feed"], run.details["job"]):
        changes = ", ".join(f"{counted(count, 'post')} {change}" for change, count in sorted(found.items()))
        say(f"Since the last pass: {changes}. Earlier texts are kept.")
    if remove_404 and run.options["list_only"]:
        say("--list-only fetches no post, so --remove_404_records knows only what an earlier pass found.")
    with files.output(output) as stream:
        written, listings = sitemap2posts.write(session.store, run, stream, remove_404=remove_404)
    others = f" and {counted(listings, 'listing')} (tag pages and the like)" if listings else ""
    answers = feed_answers.of_job(session.store, run.details["job"])
    if answers.unread and str(answers) not in run.warnings:
        say(str(answers))
    what = f"the URLs of {counted(written, 'post')}" if answers.unread else counted(written, "post")
    say(f"Wrote {what}{others} to {'standard output' if str(output) == '-' else output}")
    say(f"Next: {command('export', run.name)} gives the text; its feed is /api/v1/feeds/{run.details['feed']}/")
    say(enforce([verdict(session.store, run)]))

"""`trawl posts --list` and `trawl posts --all`: one progress bar and one summary for many blogs."""

from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from time import monotonic

import click
from click.core import ParameterSource

from trawl.cli import site_flags
from trawl.cli.flags import Launch
from trawl.cli.following import Waits
from trawl.cli.jobs import GroupSpec, warn_if_no_workers
from trawl.cli.messages import say
from trawl.cli.progress import Count, display
from trawl.cli.session import Session, connected, uninterrupted
from trawl.core.jobs.posts import PostsOptions
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run
from trawl.core.text import counted, duration
from trawl.core.verdict import enforce
from trawl.deploy.programs import WEB
from trawl.deploy.web_address import read_notice
from trawl.operations.blogs import Round
from trawl.producer.inputs import blog_list

_FOR_ONE_BLOG = ("name", "output", "list_only", "remove_404_records", "sitemap_urls", "use_robots_txt")


def spec(ctx: click.Context, options: PostsOptions, launch: Launch, path: str | None, archive: str | None) -> GroupSpec:
    """The blogs of the list at `path`, or else all feeds. Only the flags that were typed change a blog's options."""
    typed = [each for each in ctx.command.params if ctx.get_parameter_source(each.name) is ParameterSource.COMMANDLINE]
    for each in typed:
        if each.name in _FOR_ONE_BLOG:
            spelling = "/".join(each.secondary_opts or each.opts)
            raise click.UsageError(f"{spelling} is for one blog, and cannot go with --list or --all")
    changes: Document = {each.name: getattr(options, each.name) for each in typed if each.name in options.flags()}
    changes |= {"force": launch.fresh}
    if archive:
        changes |= {"wayback": archive, "trusted": site_flags.trusted([f"{archive}/"])}
    listed = None if path is None else blog_list.read(path)

    def make(session: Session) -> Round:
        allowed = options.allow_private or _fleet_allows_private(session)
        if listed:
            return Round.of_list(session.store, listed.blogs, changes, allow_private=allowed)
        return Round.of_all(session.store, changes, allow_private=allowed)

    return GroupSpec(partial(_start, make), partial(_see_through, make, launch, listed.notes if listed else []))


def _fleet_allows_private(session: Session) -> bool:
    """A list's URLs were not typed, so they may go where those that arrive through this machine's API may."""
    notice = read_notice(session.store.settings, session.fleet.running().get(WEB))
    return notice is not None and notice.allow_private


def _start(
    make: Callable[[Session], Round], session: Session, series: str | None = None, name: str | None = None
) -> list[Run]:
    blogs = make(session)
    if series:
        blogs.join(series, name)
    blogs.start()
    return [each.run for each in blogs.members if each.run]


def _see_through(make: Callable[[Session], Round], launch: Launch, notes: list[str]) -> None:
    for note in notes:
        say(note)
    with connected(redis=True, keep=launch.detach) as session:
        blogs, began = make(session), monotonic()
        if launch.series and blogs.members:
            say(f"This round is the run {blogs.join(launch.series).name}")
        if not blogs.members:
            say("There are no feeds to refresh. `trawl posts --list FILE` adds some.")
            enforce([blogs.verdict()])
        elif launch.detach:
            blogs.start()
            say(f"Enqueued {counted(sum(bool(each.run) for each in blogs.members), 'blog')}. Follow with: trawl feeds")
            _say_failures(blogs)
            for run in blogs.unfinished[:1]:
                warn_if_no_workers(session, run)
        else:
            say(f"Reading {counted(len(blogs.members), 'blog')}")
            _follow(session, blogs, launch.workers)
            _sum_up(blogs, monotonic() - began)


def _follow(session: Session, blogs: Round, workers: int | None) -> None:
    waits, began = Waits(), monotonic()
    try:
        with closing(display("blogs")) as bar, closing(blogs.follow(session, workers=workers)) as updates:
            for reasons in updates:
                bar.show(_count(blogs, monotonic() - began))
                waits.tell(reasons)
    except KeyboardInterrupt:
        with uninterrupted(), suppress(Exception):
            blogs.pause()
        say("Stopping. The same command carries on.")
        raise click.exceptions.Exit(130) from None


def _count(blogs: Round, seconds: float) -> Count:
    members = blogs.members
    ended, failed = sum(each.has_ended for each in members), sum(bool(each.error) for each in members)
    outcomes = {name: count for name, count in (("read", ended - failed), ("failed", failed)) if count}
    return Count(ended, len(members), outcomes, seconds * (len(members) - ended) / ended if ended >= 10 else None)


def _sum_up(blogs: Round, seconds: float) -> None:
    read = [each.run for each in blogs.members if each.run and not each.error]
    new = counted(blogs.new_posts(), "new post")
    say(f"Read {len(read):,} of {counted(len(blogs.members), 'blog')} in {duration(seconds)}: {new}")
    _say_failures(blogs)
    for pair in blogs.duplicates():
        say(f"One blog was added twice, as {' and as '.join(pair)}, so its posts are stored twice.")
    if warned := sum(bool(run.warnings) for run in read):
        say(f"{counted(warned, 'blog has', 'blogs have')} warnings; `trawl feeds --json` gives them.")
    say("Next: `trawl feeds` shows their health, and `trawl posts --all` refreshes them.")
    say(enforce([blogs.verdict()]))


def _say_failures(blogs: Round) -> None:
    if failed := [each for each in blogs.members if each.error]:
        say(f"{counted(len(failed), 'blog')} failed:")
        for each in failed:
            say(f"  {each.url}: {each.error}")

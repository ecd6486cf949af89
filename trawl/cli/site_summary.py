"""Tells the user what a site crawl left alone, and why."""

from collections.abc import Mapping

from core.entries import Skip
from core.net.urls import MAX_REPEATS, MAX_SEGMENTS
from core.store.crawl.frontier import Frontier
from core.store.runs import Run
from core.text import counted
from trawl.cli.messages import say
from trawl.cli.session import Session


def say_skipped(session: Session, run: Run, own_reasons: Mapping[str, str] | None = None) -> None:
    """Say how many URLs were skipped for each reason. `own_reasons` explains the words of the job's `refusal`."""
    frontier = Frontier(session.store, run)
    remedy = (
        "--ignore-robots covers only your own sites"
        if run.options["ignore_robots"]
        else "the site's owner may pass --ignore-robots"
    )
    reasons: dict[str, str] = {
        Skip.MAX: f"--max {run.options['max']} cut the crawl short; a higher --max goes on",
        Skip.QUERIES: f"over the limit of {run.options['max_queries']:,} query strings for one path (--max-queries)",
        Skip.TRAP: f"past the limit of {MAX_SEGMENTS} path segments, or {MAX_REPEATS} of the same, as in a link trap",
        Skip.ROBOTS: f"forbidden by robots.txt ({remedy})",
        Skip.ROBOTS_UNAVAILABLE: "robots.txt was unavailable, so nothing is allowed for now",
        **(own_reasons or {}),
    }
    for reason, number in frontier.skipped().most_common():
        say(f"Not fetched: {counted(number, 'URL')}: {reasons.get(reason, reason)}")
        if reason != Skip.MAX:
            say(f"  such as {next(frontier.select({'state': 'skipped', 'reason': reason})).url[:200]}")

"""`trawl spider`."""

from typing import Any

import click

from core.options import SpiderOptions
from core.store.runs import Run
from producer.spider_plan import SpiderPlan
from trawl import flags, site_flags
from trawl.jobs import run_job
from trawl.messages import command, say
from trawl.session import Session
from trawl.site_summary import say_skipped


@click.command()
@click.argument("seeds", metavar="URL...", nargs=-1, required=True, callback=flags.checked(site_flags.to_seeds))
@site_flags.limiting(0, "URLs to fetch from each site; 0 for no limit.")
@click.option("--depth", type=click.IntRange(0, 10**6), metavar="N", help="Clicks from a seed; 0 is the seeds alone.")
@click.option("--include", multiple=True, metavar="PATTERN", help="Follow only URLs that match. May be repeated.")
@click.option("--exclude", multiple=True, metavar="PATTERN", help="Leave out URLs that match. May be repeated.")
@click.option("--sitemap", is_flag=True, help="Also fetch the URLs in the site's sitemaps.")
@click.option("--check-external", is_flag=True, help="Check each link to another site, once.")
@click.option("--html/--no-html", default=True, help="Store each page's HTML, compressed.")
@site_flags.crawling()
@flags.launching()
@flags.fetching()
def spider(seeds: list[str], **given: Any) -> None:
    """Follow the links of the sites at URL..., breadth first, and record each page.

    After Ctrl-C or a crash, the same command carries on. A higher --max fetches more pages of the same run.
    In a PATTERN, * stands for anything; a pattern without one matches any URL that contains it.

    \b
    Examples:
      trawl spider example.com --max 100 --name example
      trawl spider https://example.com/docs/ --include '/docs/*' --exclude '*.pdf'
      trawl spider http://localhost:8000 --delay 0 --sitemap --check-external
    """
    launch = flags.Launch.take_from(given)
    run_job(SpiderPlan(seeds, SpiderOptions(trusted=site_flags.trusted(seeds), **given)), launch, _sum_up)


def _sum_up(session: Session, run: Run) -> None:
    say_skipped(session, run)
    say(f"Next: {command('export', run.name)}")

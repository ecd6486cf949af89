"""A site job in one module: how often does each page of a site mention a phrase?

    export TRAWL_KINDS=mentions=examples.mentions     # on every machine of the fleet
    bin/trawl mentions example.com --phrase 'Acme Ltd' --name acme
    bin/trawl export acme -o acme.csv

robots.txt, politeness, retries, `--max`, carrying on, `status`, `requeue` and `export` come with it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import click

from trawl.plugin import (
    Entry,
    JobCommand,
    JobSpec,
    Launch,
    Markup,
    Response,
    Run,
    SiteJob,
    SiteKind,
    SiteOptions,
    SitePlan,
    Store,
    Visit,
    basic_record,
    checked,
    is_same_site,
    option,
    say_skipped,
    to_seeds,
    trusted,
)


@dataclass(frozen=True, kw_only=True)
class MentionsOptions(SiteOptions):
    phrase: str = option("TODO", "What to count in each page's HTML, in any case.", "TEXT")


class MentionsPlan(SitePlan):
    def entries(self, store: Store, run: Run) -> Iterable[Entry]:
        return [Entry(seed) for seed in self.seeds]

    def reopen(self, store: Store, run: Run) -> bool:
        return bool(self.frees_skipped(store, run))  # as with a higher --max


class Mentions(SiteJob):
    options_type = MentionsOptions

    def read(self, entry: Entry, page: Response) -> Visit:
        record, links = basic_record(entry, page), [page.location] if page.location else []
        if page.body is not None:
            markup = Markup(entry.url, page.body, page.content_type)
            record["mentions"] = markup.tree.html.casefold().count(self.crawl.options.phrase.casefold())
            links += markup.links
        return Visit(record, [Entry(url, linked=True) for url in links if is_same_site(entry.url, url)])


KIND = SiteKind(Mentions)


@click.command(cls=JobCommand, options=MentionsOptions)
@click.argument("seeds", metavar="URL...", nargs=-1, required=True, callback=checked(to_seeds))
def mentions(options: MentionsOptions, launch: Launch, seeds: list[str]) -> JobSpec:
    """Count a phrase on each page of the sites at URL..."""
    return JobSpec(MentionsPlan("mentions", seeds, replace(options, trusted=trusted(seeds))), launch, say_skipped)

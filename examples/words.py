"""A job with a record type, a term, an analysis and changes of its own: how many words has each page of a site?

    export TRAWL_KINDS=words=examples.words     # on every machine of the fleet
    bin/trawl words example.com --series site
    bin/trawl find site 'words:<100'
    bin/trawl analyze site thin --under 200
    bin/trawl changes site --fail-on worse      # after a second run: has a page lost half its text?

It can also be scheduled, and started from the web app or with `fleet.start("words", "example.com")`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import cast

from trawl import plugin
from trawl.plugin import Change, Column, Entry, Query, Run, Store


@dataclass(frozen=True, kw_only=True)
class WordsOptions(plugin.SiteOptions):
    """Count the words on each page of the sites at URL..."""

    seeds: list[str] = plugin.argument("URL...", "Where to begin.", repeated=True, parse=plugin.to_seeds)  # noqa: RUF009
    within: str = plugin.option("body", "Count only in the elements that match.", "CSS")


class WordsRecord(plugin.BasicRecord):
    words: int | None  # None for what is no page


class WordsPlan(plugin.SitePlan):
    def entries(self, store: Store, run: Run) -> Iterable[Entry]:
        return [Entry(seed) for seed in self.seeds]


class Counter(plugin.SiteJob):
    options_type = WordsOptions

    def read(self, entry: Entry, page: plugin.Response) -> plugin.Visit:
        record: WordsRecord = {**plugin.basic_record(entry, page), "words": None}
        links = [page.location] if page.location else []
        if page.is_page:
            markup = plugin.Markup(entry.url, page.body or b"", page.content_type)
            links += markup.links
            markup.tree.strip_tags(["script", "style"])
            elements = markup.tree.css(cast(WordsOptions, self.crawl.options).within)
            record["words"] = sum(len(each.text(separator=" ").split()) for each in elements)
        found = [Entry(url, linked=True) for url in links if plugin.is_same_site(entry.url, url)]
        return plugin.Visit(dict(record), found)


class Thin(plugin.Analysis):
    question = "Which pages have the fewest words?"
    columns = (Column("url", "url"), Column("words", "number"))
    options = (plugin.Flag("--under", "thin: by default 100 words.", "N", type=int, within=(1, 10**9)),)

    def pipeline(self, query: Query) -> plugin.Pipeline:
        return [
            {"$match": {"words": {"$lt": query.options.get("under", 100)}}},
            {"$sort": {"words": 1, "url": 1}},
            {"$project": {"_id": False, "url": True, "words": True}},
        ]


def compare(query: Query, earlier: Run, gaps: plugin.Gaps) -> plugin.Found:
    fields = ["url", "outcome", "status", "error", "challenged", "words"]
    for before, after in plugin.side_by_side(query.store, earlier, query.run, fields):
        if not (before and after):
            gaps["uncovered"] += 1
            continue
        gaps[plugin.COMPARED] += 1
        change, old, new = plugin.answer_change(before, after), before.get("words"), after.get("words")
        if not change and old is not None and new is not None and old != new:
            change = Change("words", "worse" if 2 * new < old else "neutral", str(old), str(new))
        if change:
            yield plugin.Subject(after["url"], after["_id"], before["_id"]), [change]


class Words(plugin.Job):
    summary = "Count the words on each page of a site"

    def options(self) -> type[WordsOptions]:
        return WordsOptions

    def prepare(self, options: WordsOptions, launch: plugin.Launch) -> plugin.JobSpec:
        plan = WordsPlan(self.name, options.seeds, replace(options, trusted=plugin.trusted(options.seeds)))
        return plugin.JobSpec(plan, launch, plugin.say_skipped)

    def worker(self) -> plugin.SiteKind:
        return plugin.SiteKind(Counter)

    def record_type(self, *, html: bool = False) -> type[WordsRecord]:
        return WordsRecord

    def terms(self) -> Sequence[plugin.Term]:
        return [*super().terms(), plugin.number_term("words", "words", "words:<100", "The words on the page.")]

    def analyses(self) -> Sequence[plugin.Analysis]:
        return [Thin("thin")]

    def comparison(self) -> plugin.Comparison:
        return plugin.Comparison(compare, words=["words"])


JOB = Words()

"""The audit of a site: what is broken or lacking, and on which page to mend it."""

from collections.abc import Iterator, Sequence
from itertools import islice

from pymongo.collection import Collection

from trawl.analysis.base import Analysis, Column, Pipeline, Query, coverage
from trawl.analysis.slices import Slice
from trawl.analysis.spider.audit import flags, gate, junit, markdown, stored, wording
from trawl.core import files
from trawl.core.store.connections import Document
from trawl.core.verdict import enforce

FAULT_COLUMNS = (
    Column("severity"),
    Column("issue"),
    Column("pages", "number"),
    Column("what", "url", "target"),
    Column("problem"),
    Column("url", "url", "on page"),
    Column("text"),
)


class Audit(Analysis):
    question = "What is broken or lacking, and on which pages? Errors come first, then what has the most PageRank."
    columns = (
        *FAULT_COLUMNS[:2],
        Column("url", "url", "page"),
        Column("target", "url"),
        Column("problem"),
        Column("text"),
    )
    options = (flags.ISSUE, flags.EACH_PAGE, flags.FAIL_ON, flags.IGNORE_FILE, flags.JUNIT, flags.MARKDOWN)

    def collection(self, query: Query) -> Collection[Document]:
        return stored.collection(query)

    def pipeline(self, query: Query) -> Pipeline:
        return [*stored.pipeline(query), *query.limit]

    def stages(self, query: Query) -> Pipeline:
        return self.pipeline(query)  # it keeps to a slice by itself

    def rows(self, query: Query) -> Iterator[Document]:
        """A row for each page and target."""
        return islice(stored.findings(query), query.top or None)

    def table(self, query: Query) -> tuple[Sequence[Column], Iterator[Document]]:
        """A row for each fault, with the best-ranked of its pages."""
        if query.options.get("each_page"):
            return super().table(query)
        faults = islice(stored.faults(query), query.top or None)
        within = f"{query.run.where} " if isinstance(query.run, Slice) else ""
        return FAULT_COLUMNS, (
            fault | {"what": wording.targets(fault), "query": f"{within}fault:{fault['fault']}"} for fault in faults
        )

    def coverage(self, query: Query) -> str:
        facts = stored.summary(query)
        return "\n".join([coverage(query.store, query.run), wording.totals(facts), *wording.notes(facts)])

    def conclude(self, query: Query) -> None:
        """Write the files that the options ask for. Then raise GateError unless the run passes --fail-on."""
        for name, write in (("junit", junit.write), ("markdown", markdown.write)):
            if path := query.options.get(name):
                with files.output(path) as stream:
                    write(query, stream)
        if query.options.get("fail_on"):
            query.say(enforce([gate.verdict(query)]))


ANALYSIS = Audit("audit")

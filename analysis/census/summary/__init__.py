"""The summary of a census: made from the results at first use, and again when they or the detectors change."""

import inspect

from pymongo.collection import Collection

from trawl.analysis.base import Analysis, Query, analyses_of, with_origin
from trawl.analysis.census.flags import REFRESH
from trawl.analysis.census.summary.lines import Detects
from trawl.analysis.derivation import LARGE, Derivation, EditionDraft, hash_of_code
from trawl.analysis.slices import Slice
from trawl.core.jobs.flags import Flag
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run, State
from trawl.core.text import counted


class Summarised(Analysis):
    """An analysis that reads the summary."""

    options: tuple[Flag, ...] = (REFRESH,)

    def collection(self, query: Query) -> Collection[Document]:
        return SUMMARY.of(query).collection

    def coverage(self, query: Query) -> str:
        run, facts = query.run, SUMMARY.of(query)
        if isinstance(run, Slice):
            return f"{run.coverage}. Of those, {facts['answered']:,} answered"
        if run.state is State.DONE:
            covered = f"{run.name} is done: this covers all {counted(facts['results'], run.noun)}"
            return with_origin(f"{covered}, {_answers(run, facts)}", run)
        total = max(run.total, facts["covered"])
        covered = f"{run.name} is {run.state}: this covers {facts['covered']:,} of {counted(total, run.noun)}"
        return f"{covered}, {_answers(run, facts)}"


def _answers(run: Run, facts: Document) -> str:
    answered = f"of which {facts['answered']:,} answered"
    return f"{answered}; each counts as a site" if run.noun == "target" else answered


class Summary(Derivation):
    name = "summary"

    def rules(self, query: Query) -> object:
        """A detector may be in any module."""
        detectors = _detectors(query.run.kind)
        return list(detectors), hash_of_code([inspect.getfile(type(each)) for each in detectors.values()])

    def build(self, query: Query, draft: EditionDraft) -> Document:
        from trawl.analysis.census.summary.building import build

        if draft.results >= LARGE:
            query.say(f"Summarising {draft.results:,} results. It is done once, and takes about a minute a million.")
        return build(query, draft.collection, draft.results, _detectors(query.run.kind))


SUMMARY = Summary()


def _detectors(kind: str) -> dict[str, Detects]:
    return {name: each for name, each in analyses_of(kind).items() if isinstance(each, Detects)}

"""The summary of a census: made from the results at first use, and again when they or the detectors change."""

import sys
import zlib
from functools import partial
from pathlib import Path

from pymongo.collection import Collection

from trawl.analysis import lexicon, masking
from trawl.analysis.base import Analysis, Query, analyses_of, with_origin
from trawl.analysis.census.flags import REFRESH
from trawl.analysis.census.freshness import LARGE, made_fresh
from trawl.analysis.census.summary.lines import Detects
from trawl.analysis.slices import Slice
from trawl.core.jobs.flags import Flag
from trawl.core.store.connections import Document
from trawl.core.store.derived import Edition
from trawl.core.store.runs import Run, State
from trawl.core.text import counted
from trawl.core.version import VERSION


class Summarised(Analysis):
    """An analysis that reads the summary."""

    options: tuple[Flag, ...] = (REFRESH,)

    def collection(self, query: Query) -> Collection[Document]:
        return about(query).collection

    def coverage(self, query: Query) -> str:
        run, facts = query.run, about(query)
        if isinstance(run, Slice):
            return f"{run.coverage}. Of those, {facts['answered']:,} answered"
        if run.state is State.DONE:
            covered = f"{run.name} is done: this covers all {counted(facts['results'], run.noun)}"
            return with_origin(f"{covered}, {_answers(run, facts)}", run)
        total = max(run.total, facts["covered"])
        covered = f"{run.name} is {run.state}: this covers {facts['covered']:,} of {counted(total, run.noun)}"
        return f"{covered}, {_answers(run, facts)}"


def _answers(run: Run, facts: Document) -> str:
    return f"of which {facts['answered']:,} answered" + "; each counts as a site" * (run.noun == "target")


def about(query: Query) -> Edition:
    """The facts of a fresh summary. One query sees one summary, however fast the run grows."""
    known: Edition | None = query.memo.get("summary")
    return known or made_fresh(query, "summary", _rules(query.run.kind), partial(_build, query))


def _rules(kind: str) -> str:
    return f"{VERSION} {lexicon.fingerprint()} {_code_fingerprint(_detectors(kind))}"


def _detectors(kind: str) -> dict[str, Detects]:
    return {name: each for name, each in analyses_of(kind).items() if isinstance(each, Detects)}


def _code_fingerprint(detectors: dict[str, Detects]) -> str:
    """Changes when a detector is added, removed or edited, or the code that it builds on is."""
    modules = [masking, *(sys.modules.get(type(each).__module__) for each in detectors.values())]
    paths = {Path(path) for module in modules if (path := getattr(module, "__file__", None))}
    sources = sorted(path.read_bytes() for path in paths | set(Path(__file__).parents[1].rglob("*.py")))
    return f"{zlib.crc32(b''.join(sources) + ' '.join(detectors).encode()):08x}"


def _build(query: Query, draft: Collection[Document], stored: int) -> Document:
    from trawl.analysis.census.summary.building import build

    if stored >= LARGE:
        query.say(f"Summarising {stored:,} results. It is done once, and takes about a minute a million.")
    return build(query, draft, stored, _detectors(query.run.kind))

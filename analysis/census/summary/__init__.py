"""The summary of a census: made from the results at first use, and again when they or the detectors change."""

import secrets
import sys
import time
import zlib
from contextlib import suppress
from pathlib import Path

import click
from pymongo import WriteConcern
from pymongo.collection import Collection
from pymongo.errors import PyMongoError

from analysis import lexicon, masking
from analysis.base import Analysis, Query, analyses_of
from analysis.census.summary.lines import Detects
from core.store import schema, status
from core.store.connections import Document
from core.store.runs import ACTIVE, State
from core.text import counted
from core.version import VERSION

LARGE = 50_000  # results, from which on a summary takes long enough to be worth a word, and worth keeping a while
GROWTH = 1.1  # a large run that is still going keeps its summary until it has grown by this much
ABANDONED = 24 * 3600  # seconds, after which a draft belongs to no living command
REFRESH = click.Option(["--refresh"], is_flag=True, help="Make a census's summary again, even if it seems fresh.")


class Summarised(Analysis):
    """An analysis that reads the summary."""

    options: tuple[click.Option, ...] = (REFRESH,)

    def collection(self, query: Query) -> Collection[Document]:
        about(query)
        return query.run.collection(query.store, "summary")

    def coverage(self, query: Query) -> str:
        run, facts = query.run, about(query)
        if run.state is State.DONE:
            return f"{run.name} is done: this covers all {counted(facts['results'], 'domain')}, {_answers(facts)}"
        total = max(run.total, facts["covered"])
        covered = f"{run.name} is {run.state}: this covers {facts['covered']:,} of {counted(total, 'domain')}"
        return f"{covered}, {_answers(facts)}"


def _answers(facts: Document) -> str:
    return f"of which {facts['answered']:,} answered"


def about(query: Query) -> Document:
    """The facts of a fresh summary. One query sees one summary, however fast the run grows."""
    if "summary" not in query.memo:
        stamp = _stamp(query)
        facts = query.run.collection(query.store, "summary").find_one({"_id": "about"})
        if facts is None or query.options.get("refresh") or not _is_fresh(query, facts["stamp"], stamp):
            facts = _rebuild(query, stamp)
        query.memo["summary"] = facts
    known: Document = query.memo["summary"]
    return known


def _stamp(query: Query) -> Document:
    run = query.run
    return {
        "rules": f"{VERSION} {lexicon.fingerprint()} {_code_fingerprint(_detectors(run.kind))}",
        "revision": run.revision,
        "finished_at": run.finished_at,
        "stored": run.collection(query.store).estimated_document_count(),
        "done": status.of_run(query.store, run).done,  # moves when a result is replaced, too
    }


def _detectors(kind: str) -> dict[str, Detects]:
    return {name: each for name, each in analyses_of(kind).items() if isinstance(each, Detects)}


def _code_fingerprint(detectors: dict[str, Detects]) -> str:
    """Changes when a detector is added, removed or edited, or the code that it builds on is."""
    modules = [masking, *(sys.modules.get(type(each).__module__) for each in detectors.values())]
    paths = {Path(path) for module in modules if (path := getattr(module, "__file__", None))}
    sources = sorted(path.read_bytes() for path in paths | set(Path(__file__).parents[1].rglob("*.py")))
    return f"{zlib.crc32(b''.join(sources) + ' '.join(detectors).encode()):08x}"


def _is_fresh(query: Query, old: Document, new: Document) -> bool:
    if query.run.state in ACTIVE and new["stored"] >= LARGE:
        same = all(old[key] == new[key] for key in ("rules", "revision"))
        return same and new["stored"] < GROWTH * old["stored"]
    return old == new


def _rebuild(query: Query, stamp: Document) -> Document:
    """Make the summary in a draft that then takes the summary's place, so that nobody reads half of one."""
    from analysis.census.summary.building import build

    store, run = query.store, query.run
    if stamp["stored"] >= LARGE:
        query.say(f"Summarising {stamp['stored']:,} results. It is done once, and takes about a minute a million.")
    for name in store.db.list_collection_names(filter={"name": {"$regex": rf"^draft-\d+-\w+_{run.id}$"}}):
        if int(name.split("-")[1]) < time.time() - ABANDONED:
            store.db.drop_collection(name)
    draft = run.collection(store, f"draft-{time.time():.0f}-{secrets.token_hex(4)}")
    try:
        schema.create_collection(store, draft.name)
        facts = build(run.collection(store), draft.with_options(write_concern=WriteConcern(w=1)), _detectors(run.kind))
        draft.insert_one(facts := {"_id": "about", "part": "about", "stamp": stamp, **facts})
        draft.rename(run.collection_name("summary"), dropTarget=True)
    finally:
        with suppress(PyMongoError):
            draft.drop()
    return facts

"""Makes the masked copy of a run that `serve --public` shows. It is made once, and kept until the run changes."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace

from trawl.analysis import lexicon, masking
from trawl.analysis.base import Progress, Query, analyses_of
from trawl.analysis.export import provenance
from trawl.core.store import counts, derived, published
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.operations.job import job_of


def edition_of(store: Store, run: Run) -> str:
    stamp = derived.stamp(store, run, lexicon.fingerprint_with_code())
    return hashlib.sha256(repr(stamp).encode()).hexdigest()[:12]


def publish(store: Store, run: Run, edition: str, progress: Progress) -> Run:
    """The copy, with all that is derived from it made ready. It has neither a series nor warnings."""
    source = run.source | ({"entries_sha256": provenance.entries_hash(store, run)} if "digest" in run.source else {})
    typed = {"source": source, "options": run.options, "details": run.details, "error": run.error}
    job = job_of(run)
    # Records that are not the run's own are copied as plain ones, which no job reads.
    plain: Document = {"kind": "blog", "source": {}, "options": {}, "details": {}}
    masked = masking.public(typed | ({} if job.owns_its_records else plain))
    private: Document = {"series": None, "warnings": [], "witnesses": {}, "shared": [], "added_exclusions": []}
    copy = replace(run, id=published.copy_id(run, edition), **masked, **private)
    total = counts.of_results(store, run)

    def counting(documents: Iterator[Document]) -> Iterator[Document]:
        for done, document in enumerate(documents):
            if done % derived.BATCH == 0:
                progress("Masking", done, max(done, total))
                published.note_use(store, run, edition)
            yield document

    if not published.note_use(store, run, edition):
        for part, documents in job.masked_copy(store, run).items():
            published.fill(store, copy, part, counting(documents))
        published.mark_whole(store, run, edition)
    outcomes = copy.collection(store).aggregate([{"$sortByCount": {"$ifNull": ["$outcome", "listed"]}}])
    copy = replace(copy, tally={row["_id"]: row["count"] for row in outcomes})
    query = Query(store, copy, progress=progress)
    for analysis in analyses_of(copy.kind).values():
        if not analysis.required:
            analysis.collection(query)
    return copy

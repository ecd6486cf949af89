"""The audit of a spider run: by issue, by fault and by page, and its findings as CSV."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import BinaryIO, NamedTuple

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from trawl.analysis.base import Column, Pipeline, Query
from trawl.analysis.export.writers import write_rows
from trawl.analysis.report.page import Table
from trawl.analysis.spider.audit import ANALYSIS as AUDIT
from trawl.analysis.spider.audit import stored, wording
from trawl.analysis.spider.audit.issues import ERROR, ISSUES
from trawl.analysis.spider.audit.section import ISSUE_COLUMNS, by_issue
from trawl.core.errors import InputError
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run
from trawl.operations.find import analysed
from trawl.web import questions
from trawl.web.asking import ask, query_of
from trawl.web.pages import downloads, paging
from trawl.web.pages.paging import Paging
from trawl.web.pages.runs import render_run, run_with
from trawl.web.questions import filled
from trawl.web.tasks import Pending

_PAGE_COLUMNS = [
    Column("url", "url", "page"),
    *(Column(name, "number") for name in ("errors", "warnings")),
    Column("issues"),
]

blueprint = Blueprint("audit", __name__, url_prefix="/runs/<name>")


class Narrowing(NamedTuple):
    where: str = ""
    issue: str | None = None
    fault: int | None = None

    @property
    def options(self) -> Document:
        return {"issues": (self.issue,)} if self.issue else {}


class AuditView(NamedTuple):
    totals: str
    issues: Table
    table: Table
    total: int  # the table's rows, on all its pages
    findings: int
    notes: list[str]


@blueprint.get("/audit")
def show(name: str) -> ResponseReturnValue:
    run, page, narrowing = run_with(blueprint, name), paging.asked(), Narrowing()
    found = fault = None
    try:
        narrowing = _narrowing()
        if request.args.get("format") == "csv":
            return _download(run, narrowing)
        found = ask(run, _audit, narrowing, request.args.get("by") == "page", page)
    except InputError as error:
        fault = error
    facts: Document = {"page": page, "narrowing": narrowing, "where": questions.where(), "issues": ISSUES}
    return render_run("spider/audit.html", run, audit=found, fault=fault, **facts), 400 if fault else 200


def _download(run: Run, narrowing: Narrowing) -> ResponseReturnValue:
    found = ask(run, _audit, narrowing, False, Paging(1), wait=downloads.wait_seconds())
    if isinstance(found, Pending):
        return downloads.not_yet(run, found)
    query = replace(query_of(run), options=narrowing.options)

    def write(stream: BinaryIO) -> None:
        with analysed(query, narrowing.where) as part:
            rows = (row for row in AUDIT.rows(part) if narrowing.fault in (None, row["fault"]))
            write_rows(AUDIT.columns, rows, stream)

    title = [
        run.name,
        "audit",
        narrowing.issue,
        f"fault {narrowing.fault}" if narrowing.fault else None,
        narrowing.where,
    ]
    return downloads.streamed(write, " ".join(filter(None, title)), "csv")


def _narrowing() -> Narrowing:
    issue = request.args.get("issue") or None
    if issue not in (None, *ISSUES):
        raise InputError(f"`issue` is one of {', '.join(ISSUES)}")
    fault = paging.asked(argument="fault").number if request.args.get("fault") else None
    return Narrowing(questions.slice_to_analyse(request.args), issue, fault)


def _audit(whole: Query, narrowing: Narrowing, by_page: bool, page: Paging) -> AuditView:
    with analysed(replace(whole, options=narrowing.options), narrowing.where) as query:
        facts, findings = stored.summary(query), stored.collection(query)
        matching = stored.pipeline(query)[0]["$match"] | ({"fault": narrowing.fault} if narrowing.fault else {})
        count = findings.count_documents(matching)
        columns: Sequence[Column]
        if narrowing.fault:
            columns, total = AUDIT.columns, count
            rows = list(findings.find(matching, skip=page.skip, limit=page.size).sort(stored.WORST_FIRST))
        elif by_page:
            counted = findings.aggregate([*_by_page(matching)[:2], {"$count": "pages"}], allowDiskUse=True)
            columns, total = _PAGE_COLUMNS, sum(each["pages"] for each in counted)
            cut: Pipeline = [{"$skip": page.skip}, {"$limit": page.size}]
            rows = list(findings.aggregate([*_by_page(matching), *cut], allowDiskUse=True))
        else:
            columns, faults = AUDIT.table(query)
            rows, total = list(islice(faults, page.skip, page.skip + page.size)), wording.by_severity(facts).total()
    table, issues = Table(filled(columns, rows), rows), Table(ISSUE_COLUMNS, by_issue(facts))
    return AuditView(wording.totals(facts), issues, table, total, count, wording.notes(facts))


def _by_page(matching: Document) -> Pipeline:
    """Pages with errors first, and then by PageRank."""
    is_error = {"$eq": ["$severity", ERROR]}
    counts = {"errors": {"$sum": {"$toInt": is_error}}, "warnings": {"$sum": {"$toInt": {"$not": is_error}}}}
    return [
        {"$match": matching},
        {"$group": {"_id": "$url", "rank": {"$max": "$rank"}, "issues": {"$addToSet": "$issue"}, **counts}},
        {"$set": {"url": "$_id", "grave": {"$gt": ["$errors", 0]}}},
        {"$sort": {"grave": -1, "rank": -1, "url": 1}},
        {"$set": {"issues": {"$sortArray": {"input": "$issues", "sortBy": 1}}}},
    ]

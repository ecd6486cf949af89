"""The pages of a spider run: its findings, its audit and its graph."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

from flask import Blueprint, request, url_for
from werkzeug.exceptions import BadRequest, NotFound

from analysis.base import Column, Pipeline, Query
from analysis.query.parser import quote
from analysis.report.page import Fragment, Section, Table
from analysis.spider.audit import ANALYSIS as AUDIT
from analysis.spider.audit import FAULT_COLUMNS, stored, wording
from analysis.spider.audit.issues import ERROR, ISSUES
from analysis.spider.audit.section import ISSUE_COLUMNS, by_issue
from core.entries import key_of
from core.spider_entries import ROLES
from core.store.connections import Document
from core.store.runs import Run
from trawl.operations.find import Shown
from trawl.web import links
from trawl.web.asking import ask, run_named
from trawl.web.pages import paging
from trawl.web.pages.paging import Paging
from trawl.web.pages.runs import FIRST_ROWS, render_run
from trawl.web.questions import filled

_PAGE_COLUMNS = [
    Column("url", "url", "page"),
    *(Column(name, "number") for name in ("errors", "warnings")),
    Column("issues"),
]
_FINDING_COLUMNS = [column for column in AUDIT.columns if column.key != "url"]
_LINK_COLUMNS = [Column("url", "url"), Column("answer"), Column("text")]

blueprint = Blueprint("spider", __name__, url_prefix="/runs/<name>")


class Links(links.Links):
    def cell(self, row: Document, column: Column, value: Any) -> str | None:
        if column.key in ("issue", "issues") or (column.key == "faults" and "issue" in row):
            return url_for("spider.audit", name=self.name, issue=row["issue"] if column.key == "faults" else value)
        if column.key == "pages" and "fault" in row:
            return url_for("spider.audit", name=self.name, fault=row["fault"])
        if column.key == "pages" and "issue" in row:
            return url_for("spider.audit", name=self.name, issue=row["issue"], by="page")
        if column.key == "pages" and "depth" in row:
            return self.find(f"is:page depth:{'none' if row['depth'] is None else row['depth']}")
        if column.key in ("inlinks", "outlinks") and value and not row.get("query"):
            return f"{self.page(row['url'])}#{column.key}"
        return super().cell(row, column, value)


class Audit(NamedTuple):
    totals: str
    issues: Table
    table: Table
    total: int
    notes: list[str]


def figures(query: Query) -> Any:
    from analysis.spider import report

    return report.figures(query)


def _findings(query: Query) -> list[Section]:
    from analysis.spider import graph as graphs
    from analysis.spider import pagerank

    graph, facts = graphs.of_query(query), stored.summary(query)
    ranked = pagerank.rows(query.store, query.run, graph, pagerank.current(query.store, query.run, graph), FIRST_ROWS)
    worst = list(AUDIT.table(replace(query, top=FIRST_ROWS))[1])
    columns = [Column("url", "url"), Column("title"), *pagerank.COLUMNS[:3]]
    gaps = [Fragment("notes.html", {"notes": notes})] if (notes := wording.notes(facts)) else []
    return [
        Section("Worst faults", [Table(filled(FAULT_COLUMNS, worst), worst), *gaps], f"{wording.totals(facts)}."),
        Section("Best pages", [Table(columns, list(ranked), empty="No HTML page answered 200.")], "By PageRank."),
    ]


def about_url(query: Query, shown: Shown) -> Document:
    record = shown.record
    texts = {each["url"].partition("#")[0]: each["text"] for each in reversed(record["link_texts"] or ())}
    targets = [*record["links"], *(record["assets"] or ())]
    keys = {"_id": {"$in": [key_of(url, role) for url in targets for role in ROLES]}}
    found = query.run.collection(query.store).find(keys, ["url", "outcome", "status"])
    answers = {each["url"]: str(each.get("status") or each["outcome"]) for each in found}

    def table(listed: list[str], empty: str) -> Table:
        rows = [{"url": url, "answer": answers.get(url, "not fetched"), "text": texts.get(url)} for url in listed]
        return Table(filled(_LINK_COLUMNS, rows), rows, empty=empty)

    url = quote(record["url"])
    return {
        "findings": Table(filled(_FINDING_COLUMNS, record["findings"]), record["findings"]),
        "outlinks": table(record["links"], "It has no links."),
        "assets": table(record["assets"] or [], ""),
        "related": f"leads-to:{url} -url:={url}",
    }


LINKS = Links
EXAMPLE = "issue:error depth:<3 -url:/archive/"
TABS = [("Audit", "spider.audit"), ("Graph", "spider.graph")]
FINDINGS = [_findings]
URL_TEMPLATE = "spider/url.html"


@blueprint.get("/audit")
def audit(name: str) -> str:
    run, page, given = _spider(name), paging.asked(), request.args
    issue, fault = given.get("issue") or None, paging.asked(argument="fault").number if given.get("fault") else None
    if issue not in (None, *ISSUES):
        raise BadRequest(f"`issue` is one of {', '.join(ISSUES)}.")
    found = ask(run, _audit, issue, fault, given.get("by") == "page", page)
    return render_run("spider/audit.html", run, audit=found, page=page, issue=issue, fault=fault, issues=ISSUES)


@blueprint.get("/graph")
def graph(name: str) -> str:
    run, chosen = _spider(name), request.args.get("url", "")
    return render_run("spider/graph.html", run, drawing=ask(run, _drawing, chosen, typed=bool(chosen)))


def _spider(name: str) -> Run:
    run = run_named(name)
    if run.kind != "spider":
        raise NotFound(f"Only a spider run has an audit and a graph, and {run.name} is a {run.kind} run.")
    return run


def _drawing(query: Query, chosen: str) -> Document | None:
    from analysis.spider import graph as graphs
    from analysis.spider import graph_data

    pages = len(graphs.of_query(query))
    return {"data": graph_data.of_query(query, chosen), "lead": graph_data.lead(pages)} if pages else None


def _audit(query: Query, issue: str | None, fault: int | None, by_page: bool, page: Paging) -> Audit:
    facts, findings = stored.summary(query), stored.collection(query)
    matching: Document = {"part": "finding"} | ({"issue": issue} if issue else {})
    columns: Sequence[Column]
    if fault:
        matching["fault"] = fault
        columns, total = AUDIT.columns, findings.count_documents(matching)
        rows = list(findings.find(matching, skip=page.skip, limit=page.size).sort(stored.WORST_FIRST))
    elif by_page:
        counted = findings.aggregate([*_by_page(matching)[:2], {"$count": "pages"}], allowDiskUse=True)
        columns, total = _PAGE_COLUMNS, sum(each["pages"] for each in counted)
        cut: Pipeline = [{"$skip": page.skip}, {"$limit": page.size}]
        rows = list(findings.aggregate([*_by_page(matching), *cut], allowDiskUse=True))
    else:
        columns, faults = AUDIT.table(replace(query, options={"issues": (issue,)} if issue else {}))
        rows = list(islice(faults, page.skip, page.skip + page.size))
        total = sum(each["faults"] for each in facts["issues"] if issue in (None, each["issue"]))
    table, issues = Table(filled(columns, rows), rows), Table(ISSUE_COLUMNS, by_issue(facts))
    return Audit(wording.totals(facts), issues, table, total, wording.notes(facts))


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

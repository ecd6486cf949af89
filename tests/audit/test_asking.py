"""Findings in queries, slices, `show` and the report."""

import json

import pytest

from trawl.analysis.base import Column, Query
from trawl.analysis.query.parser import QueryError
from trawl.analysis.spider.audit import stored
from trawl.cli.tables import as_paths
from trawl.core.errors import InputError
from trawl.core.store import runs
from trawl.operations import find

TEMPLATE = [f"/t/{n}" for n in range(12)]


def test_pages_are_found_by_their_findings(trawl, crawl, monkeypatch):
    def paths(text):
        selection = find.select(Query(trawl.store, runs.named(trawl.store, crawl.run)), text)
        return {crawl.short(row["url"]) for row in selection.rows(selection.keys())}

    assert paths("issue:broken-asset") == {"/broken-asset", "/more.css", "out:/cdn.css"}
    assert paths("issue:redirect-in-sitemap,orphan") == {"/once", "/orphan"}
    assert paths("issue:warning url:missing") == {f"/missing-{each}" for each in ("title", "description", "h1", "alt")}
    assert paths("-issue:any url:redirect-") == {"/no-redirect-loop", "/no-redirect-chain"}
    assert paths("leads-to:/no.woff2") == {"/more.css"}
    [imprint] = {row["fault"] for row in crawl.rows if row["target"] == "/imprint"}
    assert paths(f"fault:{imprint}") == set(TEMPLATE)
    with pytest.raises(QueryError, match="broken-link"):
        paths("issue:broken")
    query = Query(trawl.store, runs.named(trawl.store, crawl.run))
    first, *rest = query.run.collection(trawl.store).distinct("_id")
    monkeypatch.setattr(stored, "MAX_KEYS", 10)
    assert (stored.among(query, {first}), stored.among(query, set(rest))) == ({"$in": [first]}, {"$nin": [first]})
    with pytest.raises(InputError, match="at most 10 records"):
        paths("issue:any")


def test_a_slice_has_the_findings_of_its_pages(trawl, crawl):
    wanted = [row for row in crawl.rows if row["url"] in ("/t/1", "/t/10", "/t/11")]
    assert crawl.analyze("--where", "url:/t/1") == wanted
    done = trawl("analyze", crawl.run, "audit", "--where", "url:/t/1")
    assert [line.split()[2] for line in done.stdout.splitlines()] == ["pages", "3", "3", "3"]
    assert "The audit of 3 pages has 3 errors and 0 warnings, in 9 places" in done.stderr


def test_show_gives_a_pages_findings(trawl, crawl):
    shown = json.loads(crawl.short(trawl("show", crawl.run, "/broken-anchor", "--json").stdout))
    assert shown["findings"] == [row for row in crawl.rows if row["url"] == "/broken-anchor"]
    lines = [" ".join(line.split()) for line in crawl.short(trawl("show", crawl.run, "/t/1").stdout).splitlines()]
    assert {"headings h1 /t/1", "links /t/1#main Skip", "error broken-link /imprint 404 Imprint"} <= set(lines)


def test_the_report_has_each_fault_with_its_pages(trawl, crawl, page, tmp_path):
    trawl("report", crawl.run, "-o", tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    section = page.locator("#audit")
    assert "Not checked: 1 URL forbidden by robots.txt" in section.inner_text()
    section.get_by_label("Search The worst first").fill("imprint")
    section.locator("summary:visible").click()
    assert section.locator("td[data-label=on] a:visible").count() == len(TEMPLATE)
    section.get_by_label("Search The worst first").fill("octocat")
    assert section.locator("td[data-label=text]:visible").inner_text().startswith("</td>|`@octocat`")


def test_a_narrow_terminal_gets_paths():
    columns = [Column("a", "url"), Column("b", "url"), Column("text")]
    lines = [["http://a.test/1", "http://a.test.b/?to=http://a.test/", "http://a.test/"], ["http://a.test/", "", ""]]
    assert as_paths(columns, lines) == ([["/1", *lines[0][1:]], ["/", "", ""]], "http://a.test")

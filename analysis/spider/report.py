"""The report of a spider run."""

from collections import Counter
from dataclasses import replace

from analysis.base import Column, Query, analyses_of
from analysis.report.page import MAX_ROWS, Figure, Fragment, Histogram, Page, Section, Table
from analysis.spider import drawing, pagerank
from analysis.spider import graph as graphs
from analysis.spider.audit import section as audit
from core.net.urls import host_of
from core.store.connections import Document, Store
from core.store.runs import Run

DRAWN_PAGES = 150
COLOURS = 8
TITLES = {
    "broken": "Broken links",
    "redirects": "Redirects",
    "inlinks": "Inlinks",
    "depth": "Depth",
    "titles": "Titles",
    "slow": "Slow pages",
    "orphans": "Orphans",
}


def page(store: Store, run: Run) -> Page:
    analyses, query = analyses_of(run.kind), Query(store, run)
    graph = graphs.of_query(query)
    values = pagerank.current(store, run, graph)
    ranked = list(pagerank.rows(store, run, graph, values, MAX_ROWS))
    pages = pagerank.ranking(store, run, graph, values)
    order = pages[:DRAWN_PAGES]
    sources, targets = graph.links[order][:, order].nonzero()
    links = list(zip(sources.tolist(), targets.tolist(), strict=True))

    tables = {name: Table.of(analyses[name], query) for name in TITLES}
    if not run.details.get("sitemaps"):
        tables["orphans"] = replace(tables["orphans"], empty="No sitemap was read; the spider's --sitemap does that.")
    levels = [("none" if row["depth"] is None else row["depth"], row["pages"]) for row in tables["depth"].rows]
    charts = {"depth": [Histogram("Pages by clicks from the start", levels)] if levels else []}
    columns = [Column("url", "url"), Column("title"), *pagerank.COLUMNS[:3]]
    lead = f"The {len(order):,} pages with the highest PageRank, sized by it. Click one to see its neighbours."
    return Page(
        ", ".join(list(dict.fromkeys(map(host_of, run.source["seeds"])))[:3]),
        [
            *([Section("Graph", [Fragment("graph.html")], lead)] if ranked else []),
            audit.section(query),
            Section(
                "PageRank",
                [Table(columns, ranked, cut=len(pages) > MAX_ROWS, empty="No HTML page answered 200.")],
                "The share of their time that a visitor who clicks at random spends on each page.",
            ),
            *(Section(title, [*charts.get(n, []), tables[n]], analyses[n].question) for n, title in TITLES.items()),
        ],
        lead="How the site hangs together: which pages matter, and which links are broken.",
        figures=[
            _figure(len(pages), "page"),
            _figure(int(graph.outlinks[pages].sum()), "link"),
            _figure(len(tables["broken"].rows), "broken URL", tables["broken"].cut),
            _figure(len(tables["redirects"].rows), "redirect", tables["redirects"].cut),
            *(audit.figures(query) if run.options.get("audit") else ()),
        ],
        styles=["graph.css"],
        scripts=["layout.js", "graph.js"] if ranked else [],
        data=_drawing(ranked[:DRAWN_PAGES], links),
    )


def _figure(number: int, noun: str, cut: bool = False) -> Figure:
    return Figure(f"{number}+" if cut else number, noun if number == 1 else f"{noun}s")


def _drawing(pages: list[Document], links: list[drawing.Link]) -> Document:
    urls = [each["url"] for each in pages]
    drawn = drawing.outline(urls, [each["depth"] for each in pages], links)
    places = [url.partition("://")[2].partition("?")[0] for url in urls]
    shared = drawing.shared_folders(places)
    folders = [f"{parts[0]}/" if len(parts := place.split("/")[shared:]) > 1 else "" for place in places]
    groups = [name for name, size in Counter(filter(None, folders)).most_common(COLOURS) if size > 1]
    return {
        "pages": [
            each | {"group": groups.index(folder) if folder in groups else None}
            for each, folder in zip(pages, folders, strict=True)
        ],
        "links": [[*link, int(link in drawn)] for link in links],
        "groups": groups,
    }

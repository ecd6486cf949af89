"""The pages of a posts run."""

from flask import url_for

from trawl.analysis.base import Query
from trawl.analysis.posts import report
from trawl.analysis.report.page import Figure, ReportPage, Section, Table
from trawl.core.store.connections import Document
from trawl.operations.feeds import nothing_new
from trawl.web.links import Links
from trawl.web.pages import Pages
from trawl.web.pages.runs import FIRST_ROWS


def figures(query: Query) -> list[Figure]:
    return list(_report(query).figures)


def _findings(query: Query) -> list[Section]:
    """The report's sections, with the first rows of each table."""

    def cut(table: Table) -> Table:
        return Table(table.columns, table.rows[:FIRST_ROWS], cut=len(table.rows) > FIRST_ROWS, empty=table.empty)

    return [
        Section(each.title, [cut(block) if isinstance(block, Table) else block for block in each.blocks], each.lead)
        for each in _report(query).sections
    ]


def _report(query: Query) -> ReportPage:
    return report.page(query.store, query.run)


def _page_of(record: Document) -> str | None:
    return url_for("reading.post", post_id=record["id"]) if record["id"] and not record["listing"] else None


class PostsLinks(Links):
    @staticmethod
    def term_of_label(row: Document) -> str | None:
        return None  # its trend counts blogs, and its records are posts


PAGES = Pages(
    links=PostsLinks,
    example='"cobalt strike" after:2024-01-01',
    figures=figures,
    findings=[_findings],
    news=nothing_new,
    page_of_record=_page_of,
)

"""Where the cells of a run's tables and the bars of its charts lead."""

from typing import Any

from flask import url_for

from analysis.base import Column
from analysis.masked_urls import MaskedUrls
from analysis.query.parser import quote
from core.store.connections import Document
from core.store.runs import Run
from trawl.web.context import store

_COUNTS = ("sites", "pages", "urls", "inlinks")


class NoLinks:
    """For a page that is of no run."""

    def cell(self, row: Document, column: Column, value: Any) -> str | None:
        return None


class Links:
    def __init__(self, run: Run, where: str = "") -> None:
        self.name, self.where = run.name, where  # the query that the page is narrowed to
        self._urls = MaskedUrls(store(), run)

    def find(self, query: str | None) -> str | None:
        return url_for("find.find", name=self.name, q=query) if query else None

    def term(self, name: str, text: object) -> str | None:
        return self.find(self._urls.refer(f"{name}:{quote(str(text))}"))

    def page(self, url: str | None) -> str:
        return url_for("urls.page", name=self.name, url=url and self._urls.refer(url))

    def subject(self, name: str) -> str | None:
        """The page of a record, by its domain or URL."""
        if name.startswith(("http://", "https://")):
            return self.page(name.partition(" ")[0].partition("#")[0])  # it may be "URL and 3 more"
        return None

    def cell(self, row: Document, column: Column, value: Any) -> str | None:
        """`value` is the cell's, or one item of it. A count leads to the records behind it, and a URL to its own."""
        if column.key == "subject" and row.get("change") in ("removed", "hit-rate"):
            return None
        if column.key == "domain":
            return self.page(value)
        if column.style == "url":
            return self.subject(str(value))
        return self.find(row.get("query")) if column.key in _COUNTS and column.style == "number" else None

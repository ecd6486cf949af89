"""Where the cells of a run's tables and the bars of its charts lead."""

from typing import Any

from flask import url_for

from analysis.base import Column
from analysis.query.parser import quote
from core.store.connections import Document

_COUNTS = ("sites", "pages", "urls", "inlinks")


class NoLinks:
    """For a page that is of no run."""

    def cell(self, row: Document, column: Column, value: Any) -> str | None:
        return None


class Links:
    def __init__(self, name: str) -> None:
        self.name = name  # of the run

    def find(self, query: str | None) -> str | None:
        return url_for("find.find", name=self.name, q=query) if query else None

    def term(self, name: str, text: object) -> str | None:
        return self.find(f"{name}:{quote(str(text))}")

    def page(self, url: str | None) -> str:
        return url_for("urls.page", name=self.name, url=url)

    def subject(self, name: str) -> str | None:
        """The page of a record, by its domain or URL."""
        if name.startswith(("http://", "https://")):
            return self.page(name.partition("#")[0]) if " " not in name else None  # or it is "URL and 3 more"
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

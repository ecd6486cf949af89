"""Where the cells of a run's tables and the bars of its charts lead."""

from typing import Any

from flask import url_for

from analysis.base import Column
from core.store.connections import Document

_COUNTS = ("sites", "pages", "urls")


class NoLinks:
    """For a page that is of no run."""

    def cell(self, row: Document, column: Column, value: Any) -> str | None:
        return None


class Links:
    def __init__(self, name: str) -> None:
        self.name = name  # of the run

    def find(self, query: str | None) -> str | None:
        return url_for("find.find", name=self.name, q=query) if query else None

    def cell(self, row: Document, column: Column, value: Any) -> str | None:
        """`value` is the cell's, or one item of it. By default, a count leads to the records behind it."""
        return self.find(row.get("query")) if column.key in _COUNTS and column.style == "number" else None

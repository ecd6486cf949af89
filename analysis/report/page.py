"""What a report is made of. All text here may be remote: the templates escape it."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple, Self

from trawl.analysis.base import Analysis, Column, Query
from trawl.analysis.slices import Slice
from trawl.core.store.connections import Document
from trawl.core.store.runs import Run

MAX_ROWS = 500


class Figure(NamedTuple):
    """A headline number."""

    value: Any
    label: str
    style: str = "number"  # as a Column's


@dataclass(frozen=True)
class Table:
    """Searchable and sortable. A column in the style `url` links to web addresses."""

    template: ClassVar = "table.html"
    columns: Sequence[Column]
    rows: Sequence[Document]
    title: str = ""
    cut: bool = False  # there are more rows than these
    empty: str = "Nothing found."
    rest: str = ""  # the command that gives all the rows
    analysis: str = ""  # whose page in the web app does

    @classmethod
    def of(cls, analysis: Analysis, query: Query, title: str = "", most: int = MAX_ROWS) -> Self:
        rows = list(analysis.rows(replace(query, top=most + 1)))
        rest = command(query.run, "analyze", analysis.name, "--top", "0")
        return cls(analysis.columns, rows[:most], title, cut=len(rows) > most, rest=rest, analysis=analysis.name)


def command(run: Run, verb: str, *words: str) -> str:
    """A command about a run, or about a slice of it."""
    return shlex.join(["trawl", verb, run.name, *words, *(["--where", run.where] if isinstance(run, Slice) else [])])


@dataclass(frozen=True)
class Bars:
    """A bar a label, lying down. Charts that follow each other share a line where there is room."""

    template: ClassVar = "bars.html"
    title: str
    bars: Sequence[tuple[Any, float]]
    style: str = "number"
    whole: float | None = None  # if given, each bar also says its share of this
    queries: Mapping[Any, str | None] = field(default_factory=dict)  # by label, for the records behind a bar


@dataclass(frozen=True)
class Histogram:
    """Upright bars, for labels that have an order: months, depths, milliseconds."""

    template: ClassVar = "histogram.html"
    title: str
    bars: Sequence[tuple[Any, float]]
    style: str = "number"


@dataclass(frozen=True)
class Fragment:
    """A kind's own markup: a Jinja template under analysis/report, which sees `block.context`."""

    template: str
    context: Document = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Table | Bars | Histogram | Fragment]
    lead: str = ""

    @property
    def anchor(self) -> str:
        return "-".join("".join(letter if letter.isalnum() else " " for letter in self.title.lower()).split())


@dataclass(frozen=True)
class ReportPage:
    title: str
    sections: Sequence[Section]
    lead: str = ""
    figures: Sequence[Figure] = ()
    coverage: str = ""  # by default, from the run's status
    notes: Sequence[str] = ()  # what it does not cover, shown at the top
    # Files under analysis/report, put inline after the shell's. Inline handlers such as onclick do not run.
    styles: Sequence[str] = ()
    scripts: Sequence[str] = ()
    data: Document = field(default_factory=dict)  # for those scripts, as `Trawl.data`

"""The pages of a run, and what a job adds to them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from flask import Blueprint

from trawl.analysis.base import Query
from trawl.analysis.report.page import Figure, Section
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.operations.find import Shown
from trawl.operations.job import job_of
from trawl.web.links import Links


@dataclass(frozen=True, kw_only=True)
class Pages:
    """What a job adds to the web app. Without any of it, its runs still have a page, a search and downloads."""

    links: type[Links] = Links  # says where the cells of its tables lead
    example: str = "status:4xx url:/blog/"  # a query, to show in an empty search box
    figures: Callable[[Query], Sequence[Figure]] | None = None  # the headline of the run's page
    findings: Sequence[Callable[[Query], Sequence[Section]]] = ()  # for that page; each is shown as soon as it is ready
    news: Callable[[Store, Run], str | None] = lambda *_: None  # a sentence for it, if it has findings without results
    blueprints: Sequence[Blueprint] = ()  # its own views. The public app has them too, so they must only read
    tabs: Sequence[tuple[str, str]] = ()  # each a label, and the endpoint of a view that takes the run's `name`
    # The page of a URL. It is drawn by `url_template`, with what one of the next two adds.
    url_template: str = "runs/url.html"
    about_url: Callable[[Query, Shown], Document] = lambda *_: {}
    about_unfetched: Callable[[Query, str], Document] = lambda *_: {}  # the run knows of the URL, but has no record
    # Or else it is another page, which one of these finds by the URL or by its record.
    page_of_url: Callable[[Run, str], str | None] = lambda *_: None
    page_of_record: Callable[[Document], str | None] = lambda _: None


def pages_of(run: Run) -> Pages:
    return job_of(run).pages() or Pages()

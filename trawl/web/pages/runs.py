"""The list of runs, and a run's own page: its progress, its controls and its best findings."""

from typing import Any

from flask import Blueprint

from analysis import skipped
from analysis.base import Query, analyses_of
from analysis.report.page import Section
from core.store import runs, status
from core.store.runs import UNFINISHED, Run
from trawl.web import progress
from trawl.web.asking import BRIEFLY, ask, run_named
from trawl.web.context import context, store
from trawl.web.links import Links
from trawl.web.pages import of_kind, paging
from trawl.web.pages.paging import Paging
from trawl.web.questions import offered_analyses, rows
from trawl.web.rendering import render

FIRST_ROWS = 10

blueprint = Blueprint("runs", __name__, url_prefix="/runs")


@blueprint.get("/")
def index() -> str:
    page = paging.asked()
    found, total = listed(page)
    cards = progress.cards(store(), list(zip(found, status.of_runs(store(), found), strict=True)))
    return render("runs/index.html", cards=cards, page=page, total=total)


@blueprint.get("/<name>", strict_slashes=False)
def show(name: str) -> str:
    run, is_public = run_named(name), bool(context().public)
    [card] = progress.cards(store(), [(run, status.of_run(store(), run))])
    figures, questions = of_kind(run.kind, "figures", None), of_kind(run.kind, "FINDINGS", [_first_records])
    has_results = card.status.done > 0
    return render_run(
        "runs/run.html",
        run,
        card=card,
        live=not is_public and run.state in UNFINISHED,
        letters=progress.letters(store(), {"run": run.id}) if card.status.dead_letters else [],
        figures=ask(run, figures, wait=BRIEFLY) if figures and has_results else [],
        findings=[ask(run, question, wait=BRIEFLY) for question in questions if has_results],
        analyses=offered_analyses(run),
        left_alone=ask(run, _left_alone, wait=BRIEFLY),
    )


def listed(page: Paging) -> tuple[list[Run], int]:
    """A page of the runs, newest first, and their number."""
    if public := context().public:
        found = public.runs()
        return found[page.skip : page.skip + page.size], len(found)
    order = [("created_at", -1), ("_id", 1)]
    return runs.listing(store(), {}, order, page.size, page.skip), store().db.runs.count_documents({})


def render_run(template: str, run: Run, /, **facts: Any) -> str:
    """Draw a page that extends `runs/base.html`."""
    tabs = [("Summary", "runs.show"), ("Explore", "find.find"), *of_kind(run.kind, "TABS", [])]
    tabs += [("Changes", "changes.changes")] * bool(run.series)
    has_analyses = bool(analyses_of(run.kind))
    return render(
        template,
        run=run,
        run_title=progress.titles(store(), [run])[run.id],
        tabs=[*tabs, *[("Analyses", "analyses.index")] * has_analyses, ("Downloads", "downloads.index")],
        has_analyses=has_analyses,
        links=of_kind(run.kind, "LINKS", Links)(run),
        example=of_kind(run.kind, "EXAMPLE", "status:4xx url:/blog/"),
        **facts,
    )


def _left_alone(query: Query) -> list[str]:
    return skipped.notes(query.store, query.run)


def _first_records(query: Query) -> list[Section]:
    return [Section("Its first records", [rows(query, "", 0, FIRST_ROWS).table])]

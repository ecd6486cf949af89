"""The page of one URL of a run. A kind of job may add to it, with a template and a function `about_url`."""

from typing import Any

from flask import Blueprint, redirect, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from trawl.analysis import skipped
from trawl.analysis.base import Query
from trawl.analysis.masked_urls import MaskedAlike, MaskedUrls, mentions
from trawl.analysis.masking import mask
from trawl.core.entries import SITEMAP
from trawl.core.errors import InputError
from trawl.core.store.connections import Document
from trawl.core.store.crawl.frontier import EntryState
from trawl.operations import find as finding
from trawl.web.asking import ask, run_named
from trawl.web.pages import pages_of, paging
from trawl.web.pages.find import listing
from trawl.web.pages.runs import render_run
from trawl.web.tasks import Pending

MAX_TEXT = 5000  # characters of a field

blueprint = Blueprint("urls", __name__)


@blueprint.get("/runs/<name>/page")
def page(name: str) -> ResponseReturnValue:
    run, url = run_named(name), request.args.get("url", "").strip()
    if not url:
        raise BadRequest("Name the page with `url`, as a URL or as a path on the site.")
    pages = pages_of(run)
    if elsewhere := pages.page_of_url(run, url):
        return redirect(elsewhere)
    try:
        found = ask(run, _about, url)
    except MaskedAlike as alike:
        return render_run("runs/alike.html", run, url=url, references=alike.references)
    related: dict[str, Any] = {}
    if found and not isinstance(found, Pending):
        if found["record"] and (elsewhere := pages.page_of_record(found["record"])):
            return redirect(elsewhere)
        related = {"text": found["related"], **listing(run, found["related"])} if found.get("related") else {}
    page = render_run(pages.url_template, run, url=url, found=found, paging=paging.asked, **related)
    return page, 404 if found is None else 200


def _about(query: Query, url: str) -> Document | None:
    """What a URL's page shows: `record`, its plain `facts`, and what its job adds, such as a `related` query."""
    url = MaskedUrls(query.store, query.run).restore(url)
    try:
        shown = finding.show(query, url)
    except InputError:
        return _about_unfetched(query, url)
    facts = {
        name: mask(value)[:MAX_TEXT] if isinstance(value, str) else value
        for name, value in shown.record.items()
        if value not in (None, "", [], {}) and value is not False and name != "html"
    }
    return {"record": shown.record, "facts": facts} | pages_of(query.run).about_url(query, shown)


def _about_unfetched(query: Query, url: str) -> Document | None:
    """For a URL that the run's pages lead to, though it has no record. None for any other."""
    if not mentions(query.store, query.run, url):
        return None
    entry = query.run.part(query.store, "frontier").find_one({"url": url}) or {}
    if entry.get("role") == SITEMAP and entry["state"] == EntryState.DONE:
        why = "It is a sitemap, and so has no record of its own."
    elif reason := entry.get("reason"):
        why = f"It was not fetched: {skipped.explanations(query.run).get(reason, reason)}."
    else:
        why = "It was not fetched." if query.run.finished_at else "It has not been fetched so far."
    return {"record": None, "why": why} | pages_of(query.run).about_unfetched(query, url)

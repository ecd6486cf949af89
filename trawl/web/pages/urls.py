"""The page of one URL of a run. A kind of job may add to it, with a template and a function `about_url`."""

from typing import Any

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest

from analysis.base import Query
from core.errors import InputError
from core.store.connections import Document
from trawl.operations import find as finding
from trawl.web.asking import ask, run_named
from trawl.web.pages import of_kind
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
    if run.kind == "census":
        return redirect(url_for("census.site", name=run.name, subject=url))
    found = ask(run, _about, url)
    related: dict[str, Any] = {}
    if found and not isinstance(found, Pending):
        if run.kind == "posts" and found["record"]["id"] and not found["record"]["listing"]:
            return redirect(url_for("reading.post", post_id=found["record"]["id"]))
        related = {"text": found["related"], **listing(run, found["related"])} if found.get("related") else {}
    template = of_kind(run.kind, "URL_TEMPLATE", "runs/url.html")
    return render_run(template, run, url=url, found=found, **related), 404 if found is None else 200


def _about(query: Query, url: str) -> Document | None:
    """`record`, its plain `facts`, and what its kind adds. `related` is a query, whose matches the page lists."""
    try:
        shown = finding.show(query, url)
    except InputError:
        return None
    facts = {
        name: value[:MAX_TEXT] if isinstance(value, str) else value
        for name, value in shown.record.items()
        if value not in (None, "", [], {}) and value is not False and name != "html"
    }
    more = of_kind(query.run.kind, "about_url", lambda *_: {})
    found: Document = {"record": shown.record, "facts": facts} | more(query, shown)
    return found

"""Downloads of a run or a slice: its report, and its records in each format."""

from typing import Any

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, NotFound, ServiceUnavailable

from trawl.analysis import export
from trawl.analysis.registry import OWN_FORMATS, module_of
from trawl.core.errors import InputError
from trawl.core.store.runs import Run
from trawl.operations import report
from trawl.operations.find import sliced
from trawl.web import errors, questions, streaming
from trawl.web.asking import A_WHILE, BRIEFLY, PATIENTLY, ask, run_named
from trawl.web.context import context, store
from trawl.web.pages.runs import render_run
from trawl.web.rendering import wants_a_page
from trawl.web.tasks import Pending

blueprint = Blueprint("downloads", __name__, url_prefix="/runs/<name>")


@blueprint.get("/downloads")
def index(name: str) -> str:
    run = run_named(name)
    return _page(run, matches=ask(run, questions.matches, questions.where(), wait=BRIEFLY))


@blueprint.errorhandler(InputError)
def refuse(error: InputError) -> ResponseReturnValue:
    """A browser is given the form again."""
    if not wants_a_page():
        return errors.answer(error)
    return _page(run_named((request.view_args or {})["name"]), fault=error), 400


@blueprint.get("/report")
def download_report(name: str) -> ResponseReturnValue:
    run, where = run_named(name), questions.slice_to_analyse(request.args)
    page = ask(run, report.render, where, wait=patience(), typed=bool(where))
    if isinstance(page, Pending):
        return not_yet(run, page)
    return Response(page, mimetype="text/html", headers=streaming.attachment(f"{run.name} {where}", "html"))


@blueprint.get("/export")
def download_export(name: str) -> ResponseReturnValue:
    run, where, shared, public = run_named(name), questions.where(), store(), context().public
    format_name = request.args.get("format", "jsonl").lower()
    if format_name not in _formats(run):
        raise NotFound(f"A {run.kind} run can be downloaded as {', '.join(_formats(run))}.")
    part = ask(run, sliced, where, wait=patience()) if where else run
    if isinstance(part, Pending):
        return not_yet(run, part)
    flags: dict[str, Any] = {flag: questions.is_on(request.args, flag) for flag in ("public", "html", "details")}
    flags |= {"with_provenance": questions.is_on(request.args, "provenance"), "public": flags["public"] or bool(public)}
    if public and flags["html"]:
        raise Forbidden("The pages' HTML is not published.")
    return streaming.download(
        lambda stream: export.export(shared, part, format_name, stream, **flags), f"{run.name} {where}", format_name
    )


def patience() -> float:
    return A_WHILE if wants_a_page() else PATIENTLY


def not_yet(run: Run, pending: Pending) -> ResponseReturnValue:
    if not wants_a_page():  # a program would save any successful answer as the file
        raise ServiceUnavailable("The download is being prepared. Ask again shortly.", retry_after=5)
    return render_run("runs/preparing.html", run, pending=pending), 202, {"Refresh": "2"}


def _page(run: Run, matches: questions.Matches | Pending | None = None, fault: InputError | None = None) -> str:
    has_html = hasattr(module_of(run.kind, "records"), "HTML_FIELDS")
    facts: dict[str, Any] = {
        "formats": _formats(run),
        "has_details": bool(module_of(run.kind, "details")),
        "has_html": has_html,
    }
    return render_run("runs/downloads.html", run, where=questions.where(), matches=matches, fault=fault, **facts)


def _formats(run: Run) -> list[str]:
    return [name for name in export.FORMATS if OWN_FORMATS.get(name, run.kind) == run.kind]

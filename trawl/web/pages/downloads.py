"""Downloads of a run or a slice: its report, and its records in each format."""

from typing import Any

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, NotFound, ServiceUnavailable

from trawl.core.errors import InputError
from trawl.core.store.runs import Run
from trawl.operations import exporting, report
from trawl.operations.find import sliced
from trawl.operations.job import job_of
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
    if format_name not in exporting.formats(run):
        raise NotFound(f"A {run.kind} run can be downloaded as {', '.join(exporting.formats(run))}.")
    part = ask(run, sliced, where, wait=patience()) if where else run
    if isinstance(part, Pending):
        return not_yet(run, part)
    flags: dict[str, Any] = {flag: questions.is_on(request.args, flag) for flag in ("public", "html", "details")}
    flags |= {"with_provenance": questions.is_on(request.args, "provenance"), "public": flags["public"] or bool(public)}
    if public and flags["html"]:
        raise Forbidden("The pages' HTML is not published.")
    return streaming.download(
        lambda stream: exporting.export(shared, part, format_name, stream, **flags), f"{run.name} {where}", format_name
    )


def patience() -> float:
    return A_WHILE if wants_a_page() else PATIENTLY


def not_yet(run: Run, pending: Pending) -> ResponseReturnValue:
    if not wants_a_page():  # a program would save any successful answer as the file
        raise ServiceUnavailable("The download is being prepared. Ask again shortly.", retry_after=5)
    return render_run("runs/preparing.html", run, pending=pending), 202, {"Refresh": "2"}


def _page(run: Run, matches: questions.Matches | Pending | None = None, fault: InputError | None = None) -> str:
    job = job_of(run)
    facts: dict[str, Any] = {"formats": exporting.formats(run), "has_details": bool(job.details())}
    facts["has_html"] = job.has_html and job.owns_its_records
    return render_run("runs/downloads.html", run, where=questions.where(), matches=matches, fault=fault, **facts)

"""Downloads of a run or a slice: its report, and its records in each format."""

import os
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import chain
from typing import Any, BinaryIO
from urllib.parse import quote

from flask import Blueprint, Response, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import Forbidden, NotFound, ServiceUnavailable

from analysis import export
from analysis.registry import OWN_FORMATS, module_of
from core.store.runs import Run
from trawl.operations import report
from trawl.operations.find import sliced
from trawl.web import questions
from trawl.web.asking import A_WHILE, PATIENTLY, ask, run_named
from trawl.web.context import context, store
from trawl.web.pages.runs import render_run
from trawl.web.rendering import wants_a_page
from trawl.web.tasks import Pending

CHUNK = 2**16
_TYPES = {
    "jsonl": "application/x-ndjson",
    "csv": "text/csv; charset=utf-8",
    "parquet": "application/vnd.apache.parquet",
}

blueprint = Blueprint("downloads", __name__, url_prefix="/runs/<name>")


@blueprint.get("/downloads")
def index(name: str) -> str:
    run = run_named(name)
    has_html = hasattr(module_of(run.kind, "records"), "HTML_FIELDS")
    facts = {"formats": _formats(run), "has_details": bool(module_of(run.kind, "details")), "has_html": has_html}
    return render_run("runs/downloads.html", run, where=_where(), **facts)


@blueprint.get("/report")
def download_report(name: str) -> ResponseReturnValue:
    run, where = run_named(name), questions.slice_to_analyse(request.args)
    page = ask(run, report.render, where, wait=_patience(), typed=bool(where))
    if isinstance(page, Pending):
        return _not_yet(run, page)
    return Response(page, content_type="text/html; charset=utf-8", headers=_attachment(run, where, "html"))


@blueprint.get("/export")
def download_export(name: str) -> ResponseReturnValue:
    run, where, shared, public = run_named(name), _where(), store(), context().public
    format_name = request.args.get("format", "jsonl").lower()
    if format_name not in _formats(run):
        raise NotFound(f"A {run.kind} run can be downloaded as {', '.join(_formats(run))}.")
    part = ask(run, sliced, where, wait=_patience()) if where else run
    if isinstance(part, Pending):
        return _not_yet(run, part)
    flags: dict[str, Any] = {flag: questions.is_on(request.args, flag) for flag in ("public", "html", "details")}
    flags |= {"with_provenance": questions.is_on(request.args, "provenance"), "public": flags["public"] or bool(public)}
    if public and flags["html"]:
        raise Forbidden("The pages' HTML is not published.")
    with ExitStack() as stack:
        if public:
            stack.enter_context(public.limits.downloading())
        chunks = _streamed(lambda stream: export.export(shared, part, format_name, stream, **flags), stack)
        content_type = _TYPES.get(format_name, "application/octet-stream")
        response = Response(chunks, content_type=content_type, headers=_attachment(run, where, format_name))
        response.call_on_close(stack.pop_all().close)
        return response


def _streamed(write: Callable[[BinaryIO], object], stack: ExitStack) -> Iterator[bytes]:
    """What `write` writes, by way of a pipe, so that it waits for a slow reader and ends when the stack is closed.

    An error before the first byte is raised here. A later one breaks the connection, so the file cannot pass as whole.
    """
    source, sink = os.pipe()
    reader = stack.enter_context(open(source, "rb", buffering=0))  # noqa: SIM115
    errors: list[Exception] = []

    def work() -> None:
        with suppress(BrokenPipeError), open(sink, "wb", buffering=CHUNK) as stream:
            try:
                write(stream)
            except Exception as error:
                errors.append(error)

    def read() -> bytes:
        chunk = reader.read(CHUNK)
        if not chunk and errors:
            raise errors[0]
        return chunk

    threading.Thread(target=work, daemon=True).start()
    return chain([read()], iter(read, b""))


def _formats(run: Run) -> list[str]:
    return [name for name in export.FORMATS if OWN_FORMATS.get(name, run.kind) == run.kind]


def _where() -> str:
    return request.args.get("where", "").strip()


def _patience() -> float:
    return A_WHILE if wants_a_page() else PATIENTLY


def _not_yet(run: Run, pending: Pending) -> ResponseReturnValue:
    if not wants_a_page():  # a program would save any successful answer as the file
        raise ServiceUnavailable("The download is being prepared. Ask again shortly.", retry_after=5)
    return render_run("runs/preparing.html", run, pending=pending), 202, {"Refresh": "2"}


def _attachment(run: Run, where: str, suffix: str) -> dict[str, str]:
    stem = re.sub(r"[^\w.-]+", "-", f"{run.name} {where}"[:100]).strip("-")
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(stem)}.{suffix}"}

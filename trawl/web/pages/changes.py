"""What changed between a run and an earlier one."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from trawl.core.errors import InputError
from trawl.core.store import series
from trawl.core.store.runs import State
from trawl.web import questions
from trawl.web.asking import PAGE_WAIT_SECONDS, run_named
from trawl.web.context import store
from trawl.web.pages import paging
from trawl.web.pages.runs import render_run

MAX_OFFERED = 100  # runs to compare with

blueprint = Blueprint("changes", __name__)


@blueprint.get("/runs/<name>/changes")
def changes(name: str) -> ResponseReturnValue:
    run, page = run_named(name), paging.asked()
    members = series.members(store(), run.series) if run.series else []
    others = [each.name for each in members if each.state is State.DONE and each.created_at < run.created_at]
    found = fault = None
    try:
        found = questions.ask_changes(run, request.args, page.skip, page.size, PAGE_WAIT_SECONDS)
    except InputError as error:
        fault = error
    facts = {"found": found, "fault": fault, "page": page, "others": others[::-1][:MAX_OFFERED]}
    earlier = found.earlier if isinstance(found, questions.ChangeRows) else None
    shown = render_run("runs/changes.html", run, where=questions.where(), earlier=earlier, **facts)
    return shown, 400 if fault else 200

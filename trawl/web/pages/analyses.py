"""Every analysis of a run, or of a slice of it, a page at a time."""

from flask import Blueprint, request
from flask.typing import ResponseReturnValue

from core.errors import InputError
from trawl.web import questions
from trawl.web.asking import A_WHILE, run_named
from trawl.web.pages import paging
from trawl.web.pages.runs import render_run

blueprint = Blueprint("analyses", __name__, url_prefix="/runs/<name>/analyses")


@blueprint.get("/")
def index(name: str) -> str:
    run = run_named(name)
    return render_run("runs/analyses.html", run, analyses=questions.offered_analyses(run), where=_where())


@blueprint.get("/<analysis>", strict_slashes=False)
def show(name: str, analysis: str) -> ResponseReturnValue:
    run, page = run_named(name), paging.asked()
    analysis, chosen = questions.analysis_named(run, analysis)
    options = questions.offered_options(chosen)
    needed = [word for word, option in options.items() if option.name in chosen.required and not request.args.get(word)]
    answer = fault = None
    try:
        if not needed:
            answer = questions.ask_analysis(run, analysis, request.args, page.skip, page.size, A_WHILE, grouped=True)
    except InputError as error:
        fault = str(error)
    facts = {"analysis": analysis, "chosen": chosen, "options": options, "where": _where(), "page": page}
    analyses = questions.offered_analyses(run)
    status = 400 if fault else 200
    return render_run("runs/analysis.html", run, analyses=analyses, answer=answer, fault=fault, **facts), status


def _where() -> str:
    return request.args.get("where", "").strip()

"""The buttons of runs and schedules. What cannot be undone is confirmed first."""

from flask import Blueprint, redirect, request, url_for
from flask.typing import ResponseReturnValue

from trawl.api.runs import RunHandle
from trawl.core.store import runs, status
from trawl.core.store.queue import ledger
from trawl.core.store.runs import Run
from trawl.core.store.schedules import records
from trawl.core.text import counted
from trawl.web.asking import run_named
from trawl.web.context import fleet, store
from trawl.web.pages.runs import render_run
from trawl.web.rendering import render, wants_a_page

blueprint = Blueprint("controls", __name__)
_CHANGES = {
    "pause": (RunHandle.pause, "Paused"),
    "resume": (RunHandle.resume, "Resumed"),
    "cancel": (RunHandle.cancel, "Cancelled"),
}


@blueprint.post("/runs/<name>/<any(pause, resume, cancel):action>")
def change(name: str, action: str) -> ResponseReturnValue:
    run = _run(name)
    act, done = _CHANGES[action]
    act(fleet().handle(run))
    if action == "resume":
        fleet().attend(run)
    return answer(f"{done} {run.name}.", url_for("runs.show", name=run.name))


@blueprint.post("/runs/<name>/requeue")
def requeue(name: str) -> ResponseReturnValue:
    run, batch = _run(name), request.form.get("batch")
    reopened = fleet().handle(run).requeue(batch=batch)
    back = url_for("runs.show", name=run.name) if "from_run" in request.form else "/"
    return answer(requeued(run, batch, reopened), back)


@blueprint.get("/runs/<name>/<any(cancel, delete):action>")
def confirm(name: str, action: str) -> str:
    run = run_named(name)
    return render_run("runs/confirm.html", run, action=action, status=status.of_run(store(), run))


@blueprint.post("/runs/<name>/delete")
def delete(name: str) -> ResponseReturnValue:
    run = _run(name)
    fleet().handle(run).delete()
    return render("runs/deleted.html", name=run.name) if wants_a_page() else answer(f"Deleted {run.name}.", "/")


@blueprint.post("/series/<name>/run")
def run_schedule(name: str) -> ResponseReturnValue:
    firing = records.named(store(), name).firing
    fleet().run_schedule(name)
    return answer(f"{firing.run} is under way." if firing else f"Running {name}.", url_for("series.show", name=name))


@blueprint.get("/series/<name>/remove")
def confirm_removal(name: str) -> str:
    return render("series/remove.html", name=records.named(store(), name).name)


@blueprint.post("/series/<name>/remove")
def remove_schedule(name: str) -> ResponseReturnValue:
    fleet().unschedule(name)
    return answer(f"The schedule {name} is removed. Its runs stay.", url_for("series.index"))


def requeued(run: Run, batch_id: str | None, reopened: int) -> str:
    """What a click on Requeue did. After a second click, that is what has become of the first."""
    if reopened:
        return f"Requeued {counted(reopened, 'batch', 'batches')} of {run.name}."
    if batch_id and (batch := ledger.get(store(), batch_id)):
        return f"That batch of {run.name} has been requeued already, and is now {batch.state}."
    return f"{run.name} has no dead letters left: any that it had have been requeued already. It is {run.state}."


def _run(name: str) -> Run:
    """The run of a button, which names it by id so as never to act on a later run of the same name."""
    return runs.by_id(store(), name) or run_named(name)


def answer(done: str, back: str) -> ResponseReturnValue:
    """Answer a form: with words for the page's script to show, or with a redirect if there is no script."""
    return redirect(back, 303) if wants_a_page() else (done, {"Content-Type": "text/plain; charset=utf-8"})

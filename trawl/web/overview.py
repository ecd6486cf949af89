"""The overview at `/`. The server draws it all; its script only fetches it again and swaps what has changed."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from flask import Blueprint, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import NotFound

from core.store import runs
from core.store.queue import dead_letters, presence
from core.store.queue.presence import QUEUES, WorkerSighting
from core.store.runs import ACTIVE, ENDED, Run
from core.store.status import Status, history, survey
from core.text import counted, duration, printable, timestamp
from core.version import VERSION
from trawl.operations.requeue import CLOSED, requeue_run
from trawl.web import chart
from trawl.web.context import context, store

CARDS_SHOWN, ENDED_SHOWN, LETTERS_SHOWN = 6, 10, 25

blueprint = Blueprint("overview", __name__)


@dataclass(frozen=True)
class Card:
    id: str
    status: Status
    noun: str
    chart: chart.Chart | None

    @property
    def percent(self) -> int:
        """The share that is done. Rounded down, so that 100 means all."""
        return 100 * self.status.done // (self.status.total or 1)


@blueprint.get("/")
def overview() -> ResponseReturnValue:
    facts: dict[str, Any] = {}
    troubles = []
    for read in (_runs, _workers):
        try:
            facts |= read()
        except Exception as error:
            if not (explained := context().store.explain(error)):
                raise
            troubles.append(str(explained))
    words = {"counted": counted, "duration": duration, "printable": printable, "timestamp": timestamp, "rate": _rate}
    page = render_template("overview.html", troubles=troubles, queues=QUEUES, version=VERSION, **words, **facts)
    return page, 200 if "unfinished" in facts else 503


@blueprint.post("/runs/<run_id>/requeue")
def requeue(run_id: str) -> ResponseReturnValue:
    run = runs.by_id(store(), run_id)
    if run is None:
        raise NotFound("That run has been deleted.")
    reopened = requeue_run(store(), run, batch=request.form.get("batch"))
    if request.accept_mimetypes.best == "text/html":  # a browser without scripts
        return redirect("/", 303)
    done = f"Requeued {counted(reopened, 'batch', 'batches')} of {run.name}."
    return done if reopened else f"{run.name} has nothing to requeue.", {"Content-Type": "text/plain; charset=utf-8"}


def _runs() -> dict[str, Any]:
    shared = store()
    now = shared.now().timestamp()
    found = context().survey.runs(shared, CARDS_SHOWN, ENDED_SHOWN)
    samples = history.samples_of(shared, [run.id for run, _ in found if run.state in ACTIVE])
    cards = [_card(run, status, samples.get(run.id, []), now) for run, status in found]
    unfinished = [card for card in cards if card.status.state not in ENDED]
    dead = dead_letters.select(shared, {}, LETTERS_SHOWN)
    owners = {run.id: run for run, _ in found}
    owners |= {
        run_id: run for run_id in {each.run for each in dead} - owners.keys() if (run := runs.brief(shared, run_id))
    }
    return {
        "unfinished": unfinished,
        "all_unfinished": survey.unfinished(shared) if len(unfinished) == CARDS_SHOWN else {},
        "ended": [card for card in cards if card.status.state in ENDED],
        "letters": [(letter, owners[letter.run]) for letter in dead if letter.run in owners],
        "letter_count": dead_letters.count(shared),
        "closed": CLOSED,
    }


def _card(run: Run, status: Status, samples: list[history.Sample], now: float) -> Card:
    return Card(run.id, status, run.noun, chart.of_samples(samples, now))


def _workers() -> dict[str, Any]:
    shared = context().store
    machines: dict[str, dict[str, list[WorkerSighting]]] = defaultdict(lambda: defaultdict(list))
    alive, retry_workers = presence.workers(shared), presence.retry_workers(shared)
    for worker in alive:
        machines[worker.machine][worker.queue].append(worker)
    return {"machines": dict(sorted(machines.items())), "workers": alive, "retry_workers": retry_workers}


def _rate(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.2g}"

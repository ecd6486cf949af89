"""The overview at `/`. The server draws it all; its script only fetches it again and swaps what has changed."""

from collections import defaultdict
from typing import Any

from flask import Blueprint
from flask.typing import ResponseReturnValue

from trawl.core.store.queue import dead_letters, presence
from trawl.core.store.queue.presence import QUEUES, WorkerSighting
from trawl.core.store.runs import ENDED
from trawl.core.store.status import survey
from trawl.web import progress
from trawl.web.context import context, store
from trawl.web.rendering import render

CARDS_SHOWN, ENDED_SHOWN = 6, 10

blueprint = Blueprint("overview", __name__)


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
    page = render("overview.html", live=True, troubles=troubles, queues=QUEUES, **facts)
    return page, 200 if "unfinished" in facts else 503


def _runs() -> dict[str, Any]:
    shared = store()
    cards = progress.cards(shared, context().survey.runs(shared, CARDS_SHOWN, ENDED_SHOWN))
    unfinished = [card for card in cards if card.status.state not in ENDED]
    return {
        "unfinished": unfinished,
        "all_unfinished": survey.unfinished(shared) if len(unfinished) == CARDS_SHOWN else {},
        "ended": [card for card in cards if card.status.state in ENDED],
        "letters": progress.letters(shared, {}),
        "letter_count": dead_letters.count(shared),
    }


def _workers() -> dict[str, Any]:
    shared = context().store
    machines: dict[str, dict[str, list[WorkerSighting]]] = defaultdict(lambda: defaultdict(list))
    alive, retry_workers = presence.workers(shared), presence.retry_workers(shared)
    for worker in alive:
        machines[worker.machine][worker.queue].append(worker)
    return {"machines": dict(sorted(machines.items())), "workers": alive, "retry_workers": retry_workers}

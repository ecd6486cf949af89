"""Where a run stands, as the overview and the run's page show it."""

from collections.abc import Sequence
from dataclasses import dataclass

from trawl.core.store import runs
from trawl.core.store.connections import Document, Store
from trawl.core.store.lists import inputs
from trawl.core.store.queue import dead_letters
from trawl.core.store.queue.dead_letters import Letter
from trawl.core.store.runs import ACTIVE, Run
from trawl.core.store.status import Status, history
from trawl.operations.requeue import CLOSED
from trawl.web import chart
from trawl.web.context import explained

LETTERS_SHOWN = 25


@dataclass(frozen=True)
class Card:
    id: str
    title: str
    status: Status
    noun: str
    chart: chart.Chart | None

    @property
    def percent(self) -> int:
        """The share that is done. Rounded down, so that 100 means all."""
        return 100 * self.status.done // (self.status.total or 1)

    @property
    def can_requeue(self) -> bool:
        return bool(self.status.dead_letters) and self.status.state not in CLOSED


@dataclass(frozen=True)
class LetterRow:
    letter: Letter
    run: Run
    title: str  # of its run
    domain: str | None  # if the batch is of one alone

    @property
    def fate(self) -> str:
        return "dropped" if self.run.state in CLOSED else "parked" if self.letter.parked else "retrying"


def cards(store: Store, found: Sequence[tuple[Run, Status]]) -> list[Card]:
    named = titles(store, [run for run, _ in found])
    samples = history.samples_of(store, [run.id for run, status in found if run.state in ACTIVE and status.done])
    now = store.now().timestamp() if samples else 0
    return [
        Card(run.id, named[run.id], explained(status), run.noun, chart.of_samples(samples.get(run.id, []), now))
        for run, status in found
    ]


def letters(store: Store, matching: Document) -> list[LetterRow]:
    """The latest dead letters."""
    dead = dead_letters.select(store, matching, LETTERS_SHOWN)
    if not dead:
        return []
    owners = {run.id: run for run in runs.listing(store, {"_id": {"$in": [each.run for each in dead]}})}
    named, domains = titles(store, list(owners.values())), inputs.sole_domains(store, [each.batch for each in dead])
    return [
        LetterRow(each, owners[each.run], named[each.run], domains.get(each.batch))
        for each in dead
        if each.run in owners
    ]


def titles(store: Store, found: Sequence[Run]) -> dict[str, str]:
    """What to call each run, by its id: its name, or its blog's if it is a job of the API, which nobody named."""
    named = {run.id: run.name for run in found}
    if unnamed := [run.id for run in found if run.name.startswith("posts-api-")]:
        joined: list[Document] = [
            {"$match": {"_id": {"$in": unnamed}, "source.api": {"$exists": True}}},
            {"$lookup": {"from": "feeds", "localField": "details.feed", "foreignField": "_id", "as": "feed"}},
            {"$project": {"title": {"$first": "$feed.title"}}},
        ]
        named |= {row["_id"]: row["title"] for row in store.db.runs.aggregate(joined) if row.get("title")}
    return named

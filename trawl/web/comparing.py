"""Asks what changed in a run, for the pages and the API."""

from typing import NamedTuple

from werkzeug.datastructures import MultiDict

from trawl.analysis.base import Query
from trawl.analysis.changes import COLUMNS, DIRECTIONS
from trawl.analysis.report.page import Table
from trawl.core.errors import InputError
from trawl.core.store.runs import Run
from trawl.operations import changes
from trawl.web.asking import ask, query_of
from trawl.web.questions import filled
from trawl.web.tasks import Pending


class Comparison(NamedTuple):
    earlier: Run
    summary: str
    counts: dict[str, int]  # by direction
    table: Table
    notes: list[str]


def ask_changes(
    run: Run, given: "MultiDict[str, str]", skip: int, size: int, wait: float
) -> Comparison | Pending | None:
    """None for the first run of a series."""
    earlier = changes.baseline(query_of(run), given.get("against", "").strip() or None)
    if earlier is None:
        return None
    where = given.get("where", "").strip()
    chosen = _among(given, "direction", DIRECTIONS), tuple(filter(None, given.getlist("change")))
    edition = earlier.id, earlier.state, earlier.revision
    return ask(run, _compare, earlier.name, edition, where, *chosen, skip, size, wait=wait, typed=bool(where))


def _compare(
    query: Query,
    against: str,
    _edition: object,
    where: str,
    directions: tuple[str, ...],
    words: tuple[str, ...],
    skip: int,
    size: int,
) -> Comparison:
    found = changes.between(query, query.named(query.store, against), where, directions=directions, words=words)
    rows = list(found.rows(skip=skip, top=size))
    return Comparison(found.earlier, found.summary, found.counts, Table(filled(COLUMNS, rows), rows), found.notes())


def _among(given: "MultiDict[str, str]", name: str, known: tuple[str, ...]) -> tuple[str, ...]:
    words = tuple(filter(None, given.getlist(name)))
    if not set(words) <= set(known):
        raise InputError(f"`{name}` is one of {', '.join(known)}")
    return words

"""Series: the runs of one job that is repeated. `runs.named` reads `nightly` and `nightly~1`."""

import itertools
import re
from datetime import datetime, timedelta

from pymongo.errors import DuplicateKeyError

from trawl.core.errors import InputError
from trawl.core.store import runs
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import NEWEST_FIRST, UNFINISHED, Run, State
from trawl.core.text import printable, timestamp

MAX_NAME_LENGTH = 70  # a run's name adds its time
_NAME = re.compile(rf"\w[\w .:+=-]{{0,{MAX_NAME_LENGTH - 1}}}").fullmatch
_CLAIM_LASTS = timedelta(minutes=1)  # from the choice of a run's name until that run is stored


def check_name(name: str) -> str:
    if not _NAME(name) or name != name.strip():
        raise InputError(
            f"'{printable(name[:120])}' cannot name a series: use up to {MAX_NAME_LENGTH} letters, digits, spaces "
            "and . _ - : + =, beginning with a letter or digit"
        )
    return name


def refuse_name_in_series(name: str | None, series: str | None) -> None:
    if name and series:
        raise InputError("--series names each run by its time, so it cannot go with --name")


def check_kind(store: Store, series: str, kind: str) -> None:
    for other in runs.listing(store, {"series": series, "kind": {"$ne": kind}}, NEWEST_FIRST, 1):
        raise InputError(f"'{series}' is a series of {other.kind} runs, so a {kind} run cannot join it")


def tallies(store: Store) -> list[Document]:
    """For each series, by its name as `_id`: its `kind`, how many `runs` it has, and when the `latest` began."""
    counts = {"kind": {"$first": "$kind"}, "runs": {"$sum": 1}, "latest": {"$max": "$created_at"}}
    stages: list[Document] = [{"$match": {"series": {"$type": "string"}}}, {"$group": {"_id": "$series", **counts}}]
    return list(store.db.runs.aggregate(stages))


def names(store: Store) -> list[str]:
    """The series that have a run."""
    return sorted(store.db.runs.distinct("series", {"series": {"$type": "string"}}))


def members(store: Store, series: str) -> list[Run]:
    """All its runs, oldest first, as `runs.listing` gives them."""
    return runs.listing(store, {"series": series})


def previous(store: Store, run: Run) -> Run | None:
    """The finished run before this one in its series."""
    if run.series is None:
        return None
    at = run.created_at
    earlier = [{"created_at": {"$lt": at}}, {"created_at": at, "name": {"$lt": run.name}}]
    return runs.newest(store, {"series": run.series, "state": State.DONE, "$or": earlier})


def unfinished(store: Store, series: str) -> Run | None:
    return runs.newest(store, {"series": series, "state": {"$in": UNFINISHED}})


def free_name(store: Store, series: str, moment: datetime) -> str:
    """The name for a run that began at `moment`. Later ones of the same second are numbered."""
    stem = f"{series}@{timestamp(moment)}"
    candidates = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in candidates if not runs.find(store, name))


def current_name(store: Store, series: str) -> str:
    """The name of the unfinished run, or else one for the next. Commands that ask at once are given the same."""
    while True:
        claim, now = store.db.series.find_one({"_id": series}) or {}, store.now()
        is_pending = claim and now - claim["at"] < _CLAIM_LASTS and not runs.find(store, claim["next"])
        if run := unfinished(store, series):
            return run.name
        if is_pending:
            return str(claim["next"])
        name = free_name(store, series, now)
        unchanged = {"_id": series, "next": claim.get("next")}
        try:
            store.db.series.update_one(unchanged, {"$set": {"next": name, "at": now}}, upsert=True)
        except DuplicateKeyError:
            continue
        return name

"""Recent samples of each run's progress, for rates and for noticing a jump in failures."""

from collections.abc import Mapping
from datetime import datetime
from typing import NamedTuple

from pymongo import UpdateOne

from trawl.core.store.connections import Store, unless_taken

INTERVAL = 3  # seconds
KEPT = 600
FOR_A_RATE = 12  # the last samples, which are all that `rate` needs
MIN_FOR_A_JUMP = 100  # results before it, and as many since


class Sample(NamedTuple):
    at: float  # seconds since 1970, by MongoDB's clock
    done: int
    ok: int


def record(store: Store, run_id: str, now: datetime, tally: dict[str, int]) -> None:
    record_all(store, now, {run_id: tally})


def record_all(store: Store, now: datetime, tallies: Mapping[str, dict[str, int]]) -> None:
    writes = []
    for run_id, tally in tallies.items():
        sample = Sample(now.timestamp(), sum(tally.values()), tally.get("ok", 0))
        due = {"_id": run_id, "at": {"$lte": sample.at - INTERVAL + 0.5}}
        added = {"samples": {"$each": [list(sample)], "$slice": -KEPT}}
        writes.append(UpdateOne(due, {"$set": {"at": sample.at, "tally": tally}, "$push": added}, upsert=True))
    if writes:
        with unless_taken():  # another retry worker has just taken that sample
            store.unjournaled("history").bulk_write(writes, ordered=False)


def samples(store: Store, run_id: str) -> list[Sample]:
    return samples_of(store, [run_id]).get(run_id, [])


def samples_of(store: Store, run_ids: list[str], last: int = KEPT) -> dict[str, list[Sample]]:
    found = store.db.history.find({"_id": {"$in": run_ids}}, {"samples": {"$slice": -last}}) if run_ids else ()
    return {document["_id"]: [Sample(*row) for row in document.get("samples", [])] for document in found}


def recent_tally(store: Store, run_id: str, now: datetime) -> dict[str, int] | None:
    """The outcomes as last sampled, unless sampling has stopped."""
    fresh = {"_id": run_id, "at": {"$gte": now.timestamp() - 4 * INTERVAL}}
    tally: dict[str, int] | None = (store.db.history.find_one(fresh, ["tally"]) or {}).get("tally")
    return tally


def rate(recent: list[Sample], now: float, span: float = 30) -> float | None:
    """Results a second over the last `span` seconds."""
    window = [sample for sample in recent if sample.at >= now - span]
    if len(window) < 2:
        return None
    return max(0.0, (window[-1].done - window[0].done) / (window[-1].at - window[0].at))


def failure_jump(recent: list[Sample], span: float = 30) -> tuple[float, float] | None:
    """The share of failures before and lately, if it has jumped."""
    for start in reversed(recent):
        last = recent[-1]
        lately = last.done - start.done
        if start.done < MIN_FOR_A_JUMP:
            break
        if lately >= MIN_FOR_A_JUMP and (last.at - start.at >= span or lately >= start.done / 4):
            before, after = 1 - start.ok / start.done, 1 - (last.ok - start.ok) / lately
            return (before, after) if after > before + 0.25 else None
    return None

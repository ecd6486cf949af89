"""Recent samples of each run's progress, for rates and for noticing a jump in failures."""

from datetime import datetime
from typing import NamedTuple

from pymongo.errors import DuplicateKeyError

from core.store.connections import Store

INTERVAL = 3  # seconds
KEPT = 600


class Sample(NamedTuple):
    at: float  # seconds since 1970, by MongoDB's clock
    done: int
    ok: int


def record(store: Store, run_id: str, now: datetime, tally: dict[str, int]) -> None:
    sample = Sample(now.timestamp(), sum(tally.values()), tally.get("ok", 0))
    try:
        store.unjournaled("history").update_one(
            {"_id": run_id, "at": {"$lte": sample.at - INTERVAL + 0.5}},
            {
                "$set": {"at": sample.at, "tally": tally},
                "$push": {"samples": {"$each": [list(sample)], "$slice": -KEPT}},
            },
            upsert=True,
        )
    except DuplicateKeyError:  # another retry worker has just taken this sample
        return


def samples(store: Store, run_id: str) -> list[Sample]:
    document = store.db.history.find_one({"_id": run_id}) or {}
    return [Sample(*row) for row in document.get("samples", [])]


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
        if start.done < 100:
            break
        if lately >= 100 and (last.at - start.at >= span or lately >= start.done / 4):
            before, after = 1 - start.ok / start.done, 1 - (last.ok - start.ok) / lately
            return (before, after) if after > before + 0.25 else None
    return None

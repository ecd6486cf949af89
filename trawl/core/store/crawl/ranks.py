"""A spider run's stored ranks: arrays in a few large documents, so that a million are written in a moment.

The run's `details.ranks` names the edition that stands, and is written last. A reader never sees half of one.
"""

import secrets
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trawl.core.store import runs
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run

_TYPES = {"keys": "<i8", "values": "<f8"}
_PIECE = 250_000


@dataclass(frozen=True)
class Ranks:
    keys: NDArray[np.int64]  # of the pages' records, ascending
    values: NDArray[np.float64]
    damping: float
    rounds: int  # since the last reset
    change: float | None  # in the last round, summed over all pages

    def of(self, key: int) -> float | None:
        at = self.keys.searchsorted(key)
        return float(self.values[at]) if at < len(self.keys) and self.keys[at] == key else None


def save(store: Store, run: Run, ranks: Ranks) -> None:
    collection, edition = run.collection(store, "ranks"), secrets.token_hex(6)
    for at in range(0, len(ranks.keys), _PIECE):
        arrays = {name: getattr(ranks, name)[at : at + _PIECE].astype(kind).tobytes() for name, kind in _TYPES.items()}
        collection.insert_one({"_id": f"{edition}-{at:012}", "edition": edition} | arrays)
    summary = {"edition": edition, "pages": len(ranks.keys)}
    summary |= {"damping": ranks.damping, "rounds": ranks.rounds, "change": ranks.change}
    before = store.db.runs.find_one_and_update({"_id": run.id}, {"$set": {"details.ranks": summary}}, ["details.ranks"])
    if old := (before or {}).get("details", {}).get("ranks"):
        collection.delete_many({"edition": old["edition"]})


def load(store: Store, run: Run) -> Ranks | None:
    """Read the ranks that stand. None until the run has been ranked."""
    for _ in range(5):  # a new edition may replace the one that is being read
        current = runs.brief(store, run.id)
        summary: Document | None = current.details.get("ranks") if current else None
        if summary is None:
            return None
        pieces = list(run.collection(store, "ranks").find({"edition": summary["edition"]}).sort("_id"))
        arrays: list[Any] = [np.frombuffer(b"".join(each[n] for each in pieces), kind) for n, kind in _TYPES.items()]
        if len(arrays[0]) == summary["pages"]:
            return Ranks(arrays[0], arrays[1], summary["damping"], summary["rounds"], summary["change"])
    return None

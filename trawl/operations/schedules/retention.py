"""`--keep`: which runs of a series a schedule removes."""

from collections.abc import Sequence

from trawl.analysis.base import Query
from trawl.analysis.trends import points
from trawl.core.store import runs, series
from trawl.core.store.connections import Store
from trawl.core.store.runs import ENDED, Run, State
from trawl.operations import control

MIN_KEPT = 2  # the latest finished run, and the baseline that it is compared with


def surplus(members: Sequence[Run], keep: int) -> list[Run]:
    """Those to remove, of a series' runs, oldest first. Runs that failed never push out one that finished."""
    finished = [run for run in members if run.state is State.DONE]
    kept = finished[-max(keep, MIN_KEPT) :]
    broken = [run for run in members if run.state in ENDED and run.state is not State.DONE]
    kept += [run for run in broken[-keep:] if len(finished) < keep or run.created_at > kept[0].created_at]
    kept_ids = {run.id for run in kept}
    return [run for run in members if run.state in ENDED and run.id not in kept_ids]


def prune(store: Store, name: str, keep: int) -> None:
    for run in surplus(series.members(store, name), keep):
        if whole := runs.by_id(store, run.id):
            points.outlive(Query(store, whole))
        control.delete(store, run)

"""Where a run stands, and why it is not moving. It reads the ledger, never the results."""

from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from core.store import space
from core.store.connections import Store, is_outage
from core.store.parts import layout
from core.store.queue import ledger, outlook, presence
from core.store.runs import ACTIVE, Run, State
from core.store.status import history
from core.text import timestamp

PRODUCER_SILENCE = 20  # seconds
_REPORTED = ["worker", "note", "outlook"]
# A server answered, if badly, or none was asked.
_NOT_THE_NETWORK = {"ok", "too_large", "not_http", "tls_error", "blocked", "failed"}


@dataclass(frozen=True)
class Status:
    name: str
    kind: str
    state: str
    total: int
    done: int
    outcomes: dict[str, int]
    dead_letters: int
    rate: float | None  # a second
    seconds_left: float | None
    workers: int | None  # alive on its queue; None unless the run is active
    waiting: list[str]  # why it is not moving
    warnings: list[str]
    error: str | None
    created_at: datetime
    finished_at: datetime | None
    collection: str
    limited_by: str | None = None  # an outlook.Cause, for an active run over a list
    limit: str | None = None  # the same in a sentence

    def to_json(self) -> dict[str, Any]:
        return {name: timestamp(v) if isinstance(v, datetime) else v for name, v in asdict(self).items()}


def of_run(store: Store, run: Run) -> Status:
    outcomes = ledger.tally(store, run)
    done = sum(outcomes.values())
    total = max(run.total, done)
    rate = workers = limit = seconds_left = None
    waiting: list[str] = []
    warnings = list(run.warnings)
    if run.state in ACTIVE:
        now = store.now()
        samples = history.samples(store, run.id)
        rate = history.rate(samples, now.timestamp())
        running = list(store.db.batches.find({"run": run.id, "state": ledger.BatchState.RUNNING}, _REPORTED))
        workers, waiting = _obstacles(store, run, now, [batch.get("note") for batch in running])
        outlooks = outlook.of_batches(running)
        limit = outlook.limit(outlooks)
        seconds_left = outlook.seconds_left(outlooks, total - done, rate) if run.planned else None
        if jump := history.failure_jump(samples):
            warnings.append(f"the share of failures has jumped from {jump[0]:.0%} to {jump[1]:.0%}")
    if run.state is State.DONE and done and not run.imported and not outcomes.keys() & _NOT_THE_NETWORK:
        warnings.append("nothing answered, so the fault may lie with this network or its resolver; try `trawl doctor`")
    lettered = {"run": run.id, "letter": {"$exists": True}}
    return Status(
        name=run.name,
        kind=run.kind,
        state=run.state.value,
        total=total,
        done=done,
        outcomes=outcomes,
        dead_letters=store.db.batches.count_documents(lettered, hint="letter_1"),
        rate=None if rate is None else round(rate, 1),
        seconds_left=seconds_left,
        workers=workers,
        waiting=waiting,
        warnings=warnings,
        error=run.error,
        created_at=run.created_at,
        finished_at=run.finished_at,
        collection=layout.SHARED if "results" in run.shared else run.collection_name("results"),
        limited_by=limit.cause if limit else None,
        limit=limit.text if limit else None,
    )


def _obstacles(store: Store, run: Run, now: datetime, notes: list[str | None]) -> tuple[int | None, list[str]]:
    reasons = sorted(filter(None, {space.hold(store), *notes}))
    if not run.planned and run.planned_at and (now - run.planned_at).total_seconds() > PRODUCER_SILENCE:
        reasons.append("no more of its input is arriving; if the command that began it has ended, repeat that command")
    try:
        workers = len(presence.workers(store, run.queue))
        if not workers:
            reasons.append(f"no worker is alive on the {run.queue} queue; `trawl up` starts some")
        elif not presence.retry_workers(store):
            reasons.append("no retry worker is alive, so failed batches stay failed; `trawl up` starts one")
    except Exception as error:
        if not is_outage(error):
            raise
        if store.settings.external_redis:
            return None, [*reasons, str(store.explain(error))]
        return 0, [*reasons, "no worker can get work while Trawl's Redis is down; `trawl up` starts both"]
    return workers, reasons

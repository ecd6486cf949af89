"""`/healthz`, and `/metrics` for Prometheus: gauges read from the servers, so any web app of a fleet gives the same."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator

from flask import Blueprint, Response
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from trawl.core.store import space
from trawl.core.store.queue import dead_letters, presence, queues
from trawl.core.store.runs import State
from trawl.core.store.status import Status, survey
from trawl.core.store.status.schedules import ScheduleStatus, of_schedules
from trawl.web.context import context, store

blueprint = Blueprint("metrics", __name__)

_OF_A_RUN: dict[str, tuple[str, Callable[[Status], float | None]]] = {
    "size": ("Domains or URLs known so far.", lambda run: run.total),
    "done": ("Domains or URLs that have a result.", lambda run: run.done),
    "dead_letters": ("Batches that have failed, or are parked.", lambda run: run.dead_letters),
    "results_per_second": ("Over the last 30 seconds.", lambda run: run.rate),
    "remaining_seconds": ("At the present rate.", lambda run: run.seconds_left),
    "obstacles": ("Reasons why the run is slowed or not moving.", lambda run: len(run.waiting)),
    "warnings": ("Warnings in the run's status.", lambda run: len(run.warnings)),
}
_OF_A_SCHEDULE: dict[str, tuple[str, Callable[[ScheduleStatus], float | None]]] = {
    "next_timestamp_seconds": ("When it is due.", lambda each: each.next_at.timestamp()),
    "overdue_seconds": ("0 unless it should have started over a minute ago.", lambda each: each.overdue_seconds),
    "running": ("1 while its run is under way.", lambda each: each.running is not None),
    "last_timestamp_seconds": (
        "When its last run ended.",
        lambda each: each.last_ended_at.timestamp() if each.last_ended_at else None,
    ),
    "last_failed": ("1 if its last run failed.", lambda each: each.last_error is not None),
    "undelivered_notifications": ("Digests that are being retried.", lambda each: each.undelivered),
}


@blueprint.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(_Fleet()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Fleet:
    def collect(self) -> Iterator[Metric]:
        """Read the metrics. A server that is away costs only its own figures."""
        up = {}
        for server, read in (("mongodb", _from_mongodb), ("redis", _from_redis)):
            try:
                yield from list(read())
                up[server] = 1
            except Exception as error:
                if not context().store.explain(error):
                    raise
                up[server] = 0
        yield _gauge("server_up", "Whether the server answers.", ["server"], up.items())


def _gauge(name: str, about: str, labels: list[str], rows: Iterable[tuple[object, ...]]) -> Metric:
    """Make a metric. Each row is its labels and then its value, which may be None for unknown."""
    family = GaugeMetricFamily(f"trawl_{name}", about, labels=labels)
    for *values, number in rows:
        if isinstance(number, int | float):
            family.add_metric([str(value) for value in values], number)
    return family


def _from_mongodb() -> Iterator[Metric]:
    found = [status for _, status in context().survey.runs(store())]
    for name, (about, read) in _OF_A_RUN.items():
        yield _gauge(f"run_{name}", about, ["run", "kind"], [(run.name, run.kind, read(run)) for run in found])
    states = [(run.name, run.kind, state, run.state == state) for run in found for state in State]
    yield _gauge("run_state", "1 for the state that the run is in.", ["run", "kind", "state"], states)
    outcomes = [(run.name, run.kind, *pair) for run in found for pair in run.outcomes.items()]
    yield _gauge("run_outcomes", "Results by outcome.", ["run", "kind", "outcome"], outcomes)
    counts = [(*labels, count) for labels, count in survey.unfinished(store()).items()]
    yield _gauge("unfinished_runs", "All of them, also those without series of their own.", ["kind", "state"], counts)
    yield _gauge("dead_letters", "Of all runs.", [], [(dead_letters.count(store()),)])
    schedules = of_schedules(store())
    for name, (about, figure) in _OF_A_SCHEDULE.items():
        yield _gauge(f"schedule_{name}", about, ["schedule"], [(each.name, figure(each)) for each in schedules])
    changes = [(each.name, *pair) for each in schedules for pair in (each.last_changes or {}).items()]
    yield _gauge("schedule_last_changes", "What its last run found.", ["schedule", "direction"], changes)
    yield _gauge("database_free_bytes", "On MongoDB's disk.", [], [(space.free_bytes(store()),)])


def _from_redis() -> Iterator[Metric]:
    shared = context().store
    alive = presence.workers(shared)
    counts = Counter((each.machine, each.queue, "busy" if each.busy else "idle") for each in alive)
    rows = [(*labels, count) for labels, count in counts.items()]
    yield _gauge("workers", "Workers that are alive.", ["machine", "queue", "state"], rows)
    yield _gauge("retry_workers", "Retry workers that are alive.", [], [(presence.retry_workers(shared),)])
    waiting = [(name, queues.queue(shared, name).count) for name in presence.QUEUES]
    yield _gauge("queue_jobs", "Jobs waiting in Redis, which holds only a short window.", ["queue"], waiting)


@blueprint.get("/healthz")
def healthz() -> tuple[dict[str, str | bool], int]:
    """Say whether the two servers answer, and nothing more, since it needs no token."""
    mongodb = _answers(lambda: store().now())
    redis = _answers(lambda: context().store.check_redis())
    healthy = mongodb and redis
    return {"status": "ok" if healthy else "unavailable", "mongodb": mongodb, "redis": redis}, 200 if healthy else 503


def _answers(ask: Callable[[], object]) -> bool:
    try:
        ask()
    except Exception:
        return False
    return True

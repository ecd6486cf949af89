"""Trawl's RQ queues. A job is JSON, holds only a reference, and can run only our two functions."""

from collections.abc import Callable
from typing import Any

from rq import Queue
from rq.job import Job
from rq.serializers import JSONSerializer
from rq.utils import import_attribute

from trawl.core.store.connections import Store

# The names that jobs carry in Redis, which machines of different releases share.
WORK, REVIVE = "workers.jobs.work", "workers.jobs.revive"
_FUNCTIONS = {WORK: "trawl.workers.runtime.work_horse.work", REVIVE: "trawl.workers.runtime.work_horse.revive"}


class TrawlJob(Job):
    """A job that runs only our functions, so that whoever can write to Redis cannot make a worker do more."""

    def restore(self, raw_data: Any) -> None:
        super().restore(raw_data)
        self._success_callback_name = self._failure_callback_name = self._stopped_callback_name = None
        self.webhooks = []
        self.retries_left = self.repeats_left = None

    @property
    def func(self) -> Callable[..., Any] | None:
        if self.func_name not in _FUNCTIONS or self.instance is not None:
            raise ValueError("this is not one of Trawl's jobs")
        return import_attribute(_FUNCTIONS[self.func_name])


def queue(store: Store, name: str) -> Queue:
    return Queue(name, connection=store.redis, job_class=TrawlJob, serializer=JSONSerializer)


def make_job(target: Queue, function: str, job_id: str, batch_id: str, description: str) -> Job:
    """A job without RQ's timeout: the ledger and the work horse's own watchdog time it."""
    return target.create_job(
        function, args=(batch_id,), job_id=job_id, description=description, timeout=-1, result_ttl=60
    )


def discard(target: Queue, job_id: str) -> None:
    """Remove every trace of a job that no worker holds."""
    with target.connection.pipeline() as pipeline:
        pipeline.lrem(target.key, 0, job_id)
        pipeline.lrem(target.intermediate_queue_key, 0, job_id)
        pipeline.zrem(target.failed_job_registry.key, job_id)
        pipeline.delete(TrawlJob.key_for(job_id), f"rq:results:{job_id}")
        pipeline.execute()

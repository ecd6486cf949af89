"""The RQ worker: one queue, one forked work horse a job."""

import faulthandler
import gc
import logging
import mmap
import os
import secrets
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any

from redis import RedisError
from rq import Queue, Worker, worker_registration
from rq.job import Job
from rq.serializers import JSONSerializer

from trawl.core.browser import chromium
from trawl.core.errors import InputError
from trawl.core.processes import die_with_parent, machine_memory, raise_descriptor_limit, resident_memory
from trawl.core.settings import Settings
from trawl.core.store import schema
from trawl.core.store.connections import Store
from trawl.core.store.lists import board
from trawl.core.store.queue import dead_letters, presence, queues
from trawl.core.store.queue.presence import PRESENCE_SECONDS, RENDER
from trawl.workers.runtime import kind, work_horse
from trawl.workers.runtime.context import JobContext

log = logging.getLogger(__name__)
_WIND_DOWN = signal.SIGUSR1
# By HTML's own rules, a small page of misnested tags makes a tree of gigabytes. The rest of the machine must live.
MAX_MEMORY = max(2 * 2**30, machine_memory() // 4)
MAX_CONNECTIONS = 16  # of a work horse to MongoDB, which spends a descriptor on each


class TrawlWorker(Worker):
    max_connection_wait_time = 3.0

    def __init__(self, store: Store, queue: str, max_jobs: int | None, database: str) -> None:
        super().__init__(
            [queues.queue(store, queue)],
            name=process_name(),
            connection=store.redis,
            job_class=queues.TrawlJob,
            serializer=JSONSerializer,
            worker_ttl=20,  # RQ waits for a job this long less 15 s between heartbeats
            job_monitoring_interval=3,
            maintenance_interval=60,
            log_job_description=True,
        )
        self._store, self._settings, self._database = store, store.settings, database
        self._batches_left = max_jobs or sys.maxsize
        self._adopted = memoryview(mmap.mmap(-1, 8)).cast("q")  # written by the horse
        self._death: str | None = None

    @property
    def leaving(self) -> bool:
        return self._stop_requested

    def heartbeat(self, timeout: int | None = None, pipeline: Any = None) -> None:
        """Register anew: a killed worker vanishes in seconds, and a live one reappears in an emptied Redis."""
        if pipeline is not None:
            super().heartbeat(PRESENCE_SECONDS, pipeline)
            return
        with self.connection.pipeline() as own:
            own.hset(self.key, mapping=self.serialize() | {"state": self.get_state(), "database": self._database})
            own.sadd(Queue.redis_queues_keys, self.queues[0].key)
            worker_registration.register(self, own)
            super().heartbeat(PRESENCE_SECONDS, own)
            own.execute()

    def maintain_heartbeats(self, job: Job, execution: Any) -> None:
        if resident_memory(self.horse_pid) > MAX_MEMORY:
            self._death = f"crashed: its work horse on {self.name} took over {MAX_MEMORY / 2**30:.1f} GiB of memory"
            os.kill(self.horse_pid, signal.SIGKILL)
        with suppress(RedisError):  # the horse needs only MongoDB, so let it go on
            super().maintain_heartbeats(job, execution)
            self.heartbeat()

    def get_heartbeat_ttl(self, job: Job, working_time: float = 0.0) -> int:
        """A day, since RQ compares this across machines' clocks. Only the ledger may call a job abandoned."""
        return 24 * 3600

    def subscribe(self) -> None:
        """As RQ's, but its thread wakes often; otherwise some exits hang for a minute."""
        self.pubsub = self.connection.pubsub()
        self.pubsub.subscribe(**{self.pubsub_channel_name: self.handle_payload})
        self.pubsub_thread = self.pubsub.run_in_thread(  # type: ignore[assignment]
            sleep_time=0.25, daemon=True, exception_handler=lambda *_: time.sleep(1)
        )

    def teardown(self) -> None:
        with suppress(RedisError):
            super().teardown()

    def handle_warm_shutdown_request(self) -> None:
        super().handle_warm_shutdown_request()
        self._stop_requested = True
        if self.horse_pid:
            with suppress(ProcessLookupError):
                os.kill(self.horse_pid, _WIND_DOWN)

    def set_shutdown_requested_date(self) -> None:
        """Do nothing: it is called in a signal handler, where an error from Redis would make the stop a cold one."""

    def execute_job(self, job: Job, queue: Queue) -> None:
        self._adopted[0] = 0
        self._death = None
        super().execute_job(job, queue)
        self._batches_left -= 1 + self._adopted[0]
        if self._batches_left <= 0:
            log.info("worker %s has done its --max-jobs, and makes way for a fresh one", self.name)
            self._stop_requested = True

    def fork_work_horse(self, job: Job, queue: Queue) -> None:
        self._parent = os.getpid()
        # Held back until the horse has its handler, and this process knows the horse's id.
        signal.pthread_sigmask(signal.SIG_BLOCK, [_WIND_DOWN])
        super().fork_work_horse(job, queue)
        if self._stop_requested:
            os.kill(self.horse_pid, _WIND_DOWN)

    def perform_job(self, job: Job, queue: Queue, execution: Any) -> bool:
        die_with_parent(self._parent, signal.SIGKILL)
        spare = self._batches_left - 1
        # The context waits for an election itself, in steps that are short enough for the watchdog.
        store = Store(self._settings, awaits_election=False, maxPoolSize=MAX_CONNECTIONS)
        context = JobContext(store, job.id, self.name, spare)

        def wind_down(*_: object) -> None:
            context.stopping = True

        for number in (_WIND_DOWN, signal.SIGTERM):  # systemd and Docker may signal the horse too
            signal.signal(number, wind_down)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [_WIND_DOWN])
        work_horse.begin(context)
        self.death_penalty_class = _Watchdog  # type: ignore[assignment]
        try:
            return super().perform_job(job, queue, execution)
        finally:
            self._adopted[0] = spare - context.spare_batches

    def handle_work_horse_killed(self, job: Job, retpid: Any, ret_val: Any, rusage: Any) -> None:
        with suppress(RedisError):
            board.forget(self._store, retpid)
        if self._death:
            return
        code = os.waitstatus_to_exitcode(ret_val or 0)
        if code == -signal.SIGALRM:
            self._death = f"overran: it hung on {self.name}, whose log shows where"
        else:
            how = f"was killed by signal {-code} ({signal.strsignal(-code)})" if code < 0 else f"exited with {code}"
            self._death = f"crashed: its work horse on {self.name} {how}"

    def handle_job_failure(self, job: Job, queue: Queue, *args: Any, **kwargs: Any) -> None:
        if self._death:
            log.error("%s %s", job.description, self._death)
        cause = self._death or kwargs.get("exc_string", "")
        kwargs["exc_string"] = dead_letters.inert(self._settings.redact(cause)[-3500:])
        super().handle_job_failure(job, queue, *args, **kwargs)


class _Watchdog:
    """Stands in for RQ's job timeout, which is an exception that a hang or an `except` can defeat.

    `JobContext.beat` sets the alarm. When it rings, the stacks go to the log and the kernel kills the horse.
    """

    def __init__(self, *_: object, **__: object) -> None:
        pass

    def __enter__(self) -> None:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        faulthandler.register(signal.SIGALRM, file=2, chain=True)

    def __exit__(self, *_: object) -> None:
        signal.alarm(0)


def process_name() -> str:
    """A name for this process. Without its random part it would collide with its own killed predecessor."""
    return f"{socket.gethostname()}.{os.getpid()}.{secrets.token_hex(2)}"


def wait_for_servers(settings: Settings) -> str:
    """Wait until both servers can be used, or supervisor would restart this process in a tight loop.

    Returns the database's id.
    """
    told = None
    while True:
        store = Store(settings)
        try:
            schema.prepare(store)
            store.check_mongodb()
            store.check_redis()
            return presence.database_id(store)
        except InputError:
            raise
        except Exception as error:
            explained = error if isinstance(error, schema.InUse) else store.explain(error)
            if explained is None:
                time.sleep(2)
                raise
            if str(explained) != told:
                log.warning("%s", told := str(explained))
            time.sleep(0.5)
        finally:
            store.close()  # a MongoDB client must not be carried across a fork


def wait_for_browser(settings: Settings) -> None:
    """Wait until this machine has a Chromium. Till then the worker is not seen on its queue, and takes no work."""
    told = None
    while True:
        try:
            log.info("rendering with %s", chromium.find(settings.chromium).version)
            return
        except chromium.NoBrowser as error:
            if str(error) != told:
                log.warning("taking no work: %s", told := str(error))
            time.sleep(5)


def run_worker(settings: Settings, queue: str, max_jobs: int | None) -> None:
    """Work until told to stop, or until `max_jobs` batches are done. It outlasts any outage of the servers."""
    raise_descriptor_limit()
    kind.preload(queue)
    while True:
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: sys.exit(0))
        if queue == RENDER:
            wait_for_browser(settings)
        database = wait_for_servers(settings)
        gc.freeze()  # the collector would otherwise copy the parent's pages into every horse
        store = Store(settings)
        try:
            worker = TrawlWorker(store, queue, max_jobs, database)
            try:
                worker.work()
            finally:
                if worker.leaving:
                    sys.exit(0)
        except RedisError as error:
            log.warning("%s", store.explain(error))
        log.warning("starting afresh")
        time.sleep(1)

"""What a kind of job must provide."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from functools import cache
from importlib import import_module

from trawl.core import kinds
from trawl.core.errors import TrawlError
from trawl.core.store.connections import Store
from trawl.core.store.lists.deriving import KIND as DERIVING
from trawl.core.store.queue import dead_letters
from trawl.core.store.queue.ledger import Batch, Key
from trawl.core.store.queue.presence import RENDER
from trawl.core.store.runs import Run
from trawl.workers.runtime import deriving
from trawl.workers.runtime.context import JobContext


class Kind(ABC):
    """A kind of job, as the ledger, the retry worker and `status` know it."""

    @abstractmethod
    def work(self, context: JobContext, run: Run, batch: Batch) -> None:
        """Do a leased batch. Renew it and call `context.beat()` often; end by finishing or releasing it."""

    @abstractmethod
    def unfinished(self, store: Store, run: Run, batch: Batch) -> list[Key]:
        """The keys of a failed batch that have no result yet. One of them may be the cause."""

    @abstractmethod
    def finished(self, store: Store, run: Run, batch: Batch, parts: list[list[Key]]) -> list[Key] | None:
        """The keys that a batch keeps, as its `only`, when it is split into `parts`."""

    @abstractmethod
    def give_up(self, store: Store, run: Run, batch: Batch) -> None:
        """Record the unfinished keys as `failed`, with `batch.cause`."""

    @abstractmethod
    def count(self, store: Store, run: Run, batch: Batch) -> Mapping[str, int]:
        """The outcomes of the keys that this batch has finished."""

    def requeue(self, store: Store, run: Run, outcomes: Collection[str] = (), batch: str | None = None) -> int:
        """Give the run's dead letters, or one, a new start, and have `outcomes` fetched again. Returns the batches."""
        return dead_letters.requeue(store, run.id, batch=batch, outcomes=outcomes)


class DerivingKind(Kind):
    """The runs that commands make to share stretches out. A batch is one stretch, and is never split."""

    def work(self, context: JobContext, run: Run, batch: Batch) -> None:
        deriving.work(context, run, batch)

    def unfinished(self, store: Store, run: Run, batch: Batch) -> list[Key]:
        return [batch.order]

    def finished(self, store: Store, run: Run, batch: Batch, parts: list[list[Key]]) -> None:
        return None

    def give_up(self, store: Store, run: Run, batch: Batch) -> None:
        """Record nothing: the command derives a parked stretch itself, and so meets the error."""

    def count(self, store: Store, run: Run, batch: Batch) -> Mapping[str, int]:
        return {}


@cache
def kind_named(name: str) -> Kind:
    if name == DERIVING:
        return DerivingKind()
    job = kinds.find(name)
    if job is None:
        raise TrawlError(f"this Trawl has no job called '{name}'; set TRAWL_KINDS or upgrade it on this machine")
    kind: Kind = job.worker()
    return kind


def preload(queue: str) -> None:
    """Import what the queue's jobs need, so that no work horse has to."""
    served = ("sites", "posts", "") if queue == RENDER else (queue, "")
    for name in kinds.modules():
        if kinds.find(name).queue in served:
            kind_named(name)
    if queue == RENDER:
        import_module("trawl.workers.crawler.rendering")

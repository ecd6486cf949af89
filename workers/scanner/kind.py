"""Kinds of job that visit each domain of a list."""

import asyncio
from abc import abstractmethod
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import cast

from trawl.core.outcomes import Outcome
from trawl.core.processes import tune_for_churn
from trawl.core.store.connections import Store
from trawl.core.store.lists import inputs, results
from trawl.core.store.queue.ledger import Batch, Key
from trawl.core.store.runs import Run
from trawl.workers.runtime.context import JobContext
from trawl.workers.runtime.kind import Kind, kind_named
from trawl.workers.scanner.batch_runner import Visitor, identity
from trawl.workers.scanner.scheduler import BatchScheduler


class ListKind(Kind):
    """A subclass says how to visit one domain. Leases, storage, rates and retries are done for it."""

    @abstractmethod
    def visitor(self, store: Store, run: Run) -> Visitor:
        """Make the visitor for a run. It is called on the job's event loop, once for each run."""

    def work(self, context: JobContext, run: Run, batch: Batch) -> None:
        def make_visitor(run: Run) -> Visitor:  # the queue also holds the batches of other kinds
            return cast(ListKind, kind_named(run.kind)).visitor(context.store, run)

        tune_for_churn()
        asyncio.run(BatchScheduler(context, make_visitor).work(run, batch))

    def unfinished(self, store: Store, run: Run, batch: Batch) -> list[Key]:
        return list(results.unfinished(store, run, batch))

    def finished(self, store: Store, run: Run, batch: Batch, parts: list[list[Key]]) -> list[Key]:
        given_away = {key for part in parts for key in part}
        return [key for key in results.keys_of(batch) if key not in given_away]

    def give_up(self, store: Store, run: Run, batch: Batch) -> None:
        piece = inputs.of_batch(store, batch)
        todo = results.unfinished(store, run, batch)
        verdict = {
            "outcome": Outcome.FAILED.value,
            "error": batch.verdict,
            "attempts": batch.failures,
            "fetched_at": datetime.now(UTC),
        }
        results.save(store, run, batch, [identity(piece, key) | verdict for key in todo], todo)

    def count(self, store: Store, run: Run, batch: Batch) -> Mapping[str, int]:
        return results.count(store, run, batch)

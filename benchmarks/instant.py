"""A kind of job that stores a made-up result for each domain at once, to measure the fleet without the network."""

import click

from benchmarks.responses import Maker
from trawl.core.jobs.options import ListOptions
from trawl.core.store.connections import Document, Store
from trawl.core.store.runs import Run
from trawl.plugin import JobCommand, JobSpec, Launch
from trawl.producer.inputs.domain_list import DomainList
from trawl.producer.plans.lists import ListPlan
from trawl.workers.scanner.batch_runner import Visitor
from trawl.workers.scanner.kind import ListKind


class Instant(ListKind, Visitor):
    def __init__(self) -> None:
        self._maker = Maker()

    def visitor(self, store: Store, run: Run) -> Visitor:
        self._maker.seed()  # or every job would store the same bytes
        return self

    def result(self, number: int, domain: str) -> Document:
        return self._maker.result(number)

    async def visit(self, domain: str) -> Document:
        result = self.result(self._maker.randrange(10**7), domain)
        return {name: value for name, value in result.items() if name not in ("_id", "domain", "rank")}


KIND = Instant()


@click.command(cls=JobCommand, options=ListOptions)
@click.argument("path")
def instant(options: ListOptions, launch: Launch, path: str) -> JobSpec:
    return JobSpec(ListPlan("instant", DomainList(path), options), launch)

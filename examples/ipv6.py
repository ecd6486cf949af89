"""A kind of job in one module: which domains of a list have an IPv6 address?

    export TRAWL_KINDS=ipv6=examples.ipv6     # on every machine of the fleet
    bin/trawl ipv6 domains.csv --name v6
    bin/trawl export v6

Reading the list, batches, leases, retries, `--rate`, `status`, `requeue` and `export` come with it.
"""

import socket
from typing import Any

import click

from core.jobs.options import ListOptions
from core.net.dns import Resolver
from core.net.failures import Failure
from core.store.connections import Document, Store
from core.store.runs import Run
from producer.inputs.domain_list import DomainList
from producer.plans.lists import ListPlan
from trawl.cli import flags
from trawl.cli.jobs import run_job
from trawl.cli.messages import command, say
from workers.scanner.batch_runner import Visitor
from workers.scanner.kind import ListKind


class Lookups(Visitor):
    def __init__(self, options: ListOptions) -> None:
        self._resolver = Resolver(options.resolver)

    async def visit(self, domain: str) -> Document:
        try:
            return {"outcome": "ok", "addresses": await self._resolver.lookup(domain, socket.AF_INET6)}
        except Failure as failure:
            return {"outcome": failure.outcome.value, "error": failure.reason}

    @property
    def trouble(self) -> str | None:
        return self._resolver.trouble

    async def close(self) -> None:
        await self._resolver.close()


class Ipv6(ListKind):
    def visitor(self, store: Store, run: Run) -> Visitor:
        return Lookups(ListOptions.from_document(run.options))


KIND = Ipv6()


@click.command()
@click.argument("path", metavar="LIST")
@click.option("--rate", type=flags.RATE, help="Domains a second, across the fleet.")
@click.option("--resolver", callback=flags.checked(flags.to_resolver))
@flags.launching()
def ipv6(path: str, **given: Any) -> None:
    """Look up the IPv6 addresses of every domain in LIST."""
    launch = flags.Launch.take_from(given)
    plan = ListPlan("ipv6", DomainList(path), ListOptions(**given))
    run_job(plan, launch, lambda _, run: say(f"Next: {command('export', run.name)}"))

"""A kind of job in one module: which domains of a list have an IPv6 address?

    export TRAWL_KINDS=ipv6=examples.ipv6     # on every machine of the fleet
    bin/trawl ipv6 domains.csv --name v6
    bin/trawl export v6

Reading the list, batches, leases, retries, `--rate`, `status`, `requeue` and `export` come with it.
"""

import socket

import click

from trawl.plugin import (
    Document,
    DomainList,
    Failure,
    JobCommand,
    JobSpec,
    Launch,
    ListKind,
    ListOptions,
    ListPlan,
    Resolver,
    Run,
    Store,
    Visitor,
    command,
    say,
)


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


@click.command(cls=JobCommand, options=ListOptions, without=["timeout", "retries", "agent", "ca_pem", "allow_private"])
@click.argument("path", metavar="LIST")
def ipv6(options: ListOptions, launch: Launch, path: str) -> JobSpec:
    """Look up the IPv6 addresses of every domain in LIST."""
    plan = ListPlan("ipv6", DomainList(path), options)
    return JobSpec(plan, launch, lambda _, run: say(f"Next: {command('export', run.name)}"))

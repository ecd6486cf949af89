"""The header probe, in this process, against a loopback web."""

import asyncio

from trawl.core.jobs.census import CensusOptions
from trawl.core.net.guard import Guard
from trawl.core.net.probe.address_limiter import AddressLimiter
from trawl.core.net.probe.dialer import Dialer
from trawl.core.net.probe.prober import Prober
from trawl.values.targets import from_text


def probe_all(web, domains, trusted=(), in_turn=False, **given):
    defaults = {"resolver": web.resolver, "https_port": web.https_port, "http_port": web.http_port, "timeout": 30}
    options = CensusOptions(**{"allow_private": True, **defaults, **given})

    async def run():
        guard = Guard(allow_private=options.allow_private, exclude=options.exclude, trusted=trusted)
        dialer = Dialer(options, guard, web.ca_file, AddressLimiter(), {})
        prober = Prober(options, dialer)
        try:
            if in_turn:
                return [await prober.probe(from_text(domain)) for domain in domains]
            return await asyncio.gather(*(prober.probe(from_text(domain)) for domain in domains))
        finally:
            await dialer.close()

    return asyncio.run(run())


def probe(web, domain, **given):
    return probe_all(web, [domain], **given)[0]


def verdict(record):
    """A record's `tls` without the facts about the certificate."""
    return {name: value for name, value in record["tls"].items() if name in ("verified", "error", "legacy")}

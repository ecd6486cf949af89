"""The header probe, in this process, against a loopback web."""

import asyncio

from core.net.dialer import Dialer
from core.net.guard import Guard
from core.net.probe import Prober
from core.net.slots import Slots
from core.options import CensusOptions


def probe_all(web, domains, trusted=(), **given):
    defaults = {"resolver": web.resolver, "https_port": web.https_port, "http_port": web.http_port, "timeout": 30}
    options = CensusOptions(**{"allow_private": True, **defaults, **given})

    async def run():
        guard = Guard(allow_private=options.allow_private, exclude=options.exclude, trusted=trusted)
        dialer = Dialer(options, guard, web.ca_file, Slots(), {})
        try:
            return await asyncio.gather(*map(Prober(options, dialer).probe, domains))
        finally:
            await dialer.close()

    return asyncio.run(run())


def probe(web, domain, **given):
    return probe_all(web, [domain], **given)[0]

"""The least that a census can do with libcurl: look up, verify, read a head, keep nothing. Arguments: LIST CA_FILE"""

import asyncio
import socket
import sys
from contextlib import suppress
from pathlib import Path

import aiodns
import pycurl

AT_ONCE = 200


def handle(ca_file: str) -> pycurl.Curl:
    curl = pycurl.Curl()
    curl.setopt(pycurl.CAINFO, ca_file)
    curl.unsetopt(pycurl.CAPATH)
    curl.setopt(pycurl.SSL_EC_CURVES, "X25519:P-256")
    curl.setopt(pycurl.SSL_SESSIONID_CACHE, False)
    curl.setopt(pycurl.FORBID_REUSE, True)
    curl.setopt(pycurl.WRITEFUNCTION, lambda _: 0)  # ends the transfer at the body
    return curl


async def census(waiting: list[str], ca_file: str) -> int:
    resolver = aiodns.DNSResolver()

    async def drain(multi: pycurl.AsyncCurlMulti) -> int:
        curl, heads = handle(ca_file), 0
        while waiting:
            host = waiting.pop()
            found = await resolver.getaddrinfo(host, socket.AF_INET)
            curl.setopt(pycurl.CONNECT_TO, [f"::{found.nodes[0].addr[0].decode()}:"])
            curl.setopt(pycurl.URL, f"https://{host}")
            with suppress(pycurl.error):
                await multi.perform(curl)
            heads += curl.getinfo(pycurl.RESPONSE_CODE) == 200
        return heads

    async with pycurl.AsyncCurlMulti() as multi:
        return sum(await asyncio.gather(*[drain(multi) for _ in range(AT_ONCE)]))


print(asyncio.run(census(Path(sys.argv[1]).read_text().split(), sys.argv[2])))

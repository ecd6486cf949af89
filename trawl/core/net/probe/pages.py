"""Reads the start of a page for `--page`, within limits of time and of a worker's memory."""

import asyncio
from contextlib import AsyncExitStack
from time import monotonic
from typing import NamedTuple

from trawl.core.net.failures import Failure
from trawl.core.net.heads import Head
from trawl.core.net.probe.bodies import MAX_BODY_BYTES, BodyReader
from trawl.core.net.probe.connections import Connection
from trawl.core.outcomes import Outcome
from trawl.core.records.census import PageFacts

# Each connection may hold one portion of a body, and takes more from a shared stock. When that is empty, a few bodies
# at a time are read to the limit. The others wait, untimed, and TCP holds their servers back.
PORTION_BYTES = 16 * 1024
MAX_SHARED_PORTIONS = 750
MAX_FULL_BODIES = 16
_HTML = ("", "text/html", "application/xhtml+xml")


class PageStart(NamedTuple):
    title: str | None
    facts: PageFacts
    timed_out: bool = False


def unread(error: str | None = None) -> PageStart:
    """The page of a response whose body was not read."""
    return PageStart(None, {"meta": [], "scripts": [], "links": [], "html": "", "truncated": False, "error": error})


class PageReader:
    def __init__(self) -> None:
        self._portions = MAX_SHARED_PORTIONS
        self._full_bodies = asyncio.Semaphore(MAX_FULL_BODIES)
        self._parser = asyncio.Lock()

    async def read(self, connection: Connection, url: str, head: Head, timeout: float) -> PageStart:
        """The page after `head`, as far as it comes within `timeout`. Whatever goes wrong is in its `error`."""
        from trawl.core.parse.page_facts import page_facts  # only --page needs a parser

        content_type = ["", *head.values("content-type")][-1]
        media_type = content_type.partition(";")[0].partition(",")[0].strip().lower()
        if head.status < 200 or head.status in (204, 205, 304) or media_type not in _HTML:
            return unread()
        reader, timed_out = BodyReader(head, PORTION_BYTES), False
        async with AsyncExitStack() as memory:
            try:
                await self._receive(connection, reader, timeout, memory)
            except Failure as failure:
                timed_out = failure.outcome is Outcome.TIMEOUT
                reader.error = f"the body took over {timeout:g} s" if timed_out else f"the body broke off: {failure}"
            connection.close()
            async with self._parser:  # one in each turn of the loop, or parsing would time other connections out
                await asyncio.sleep(0)
                body = reader.body()
                title, facts = page_facts(url, body.data, content_type)
        facts |= {"truncated": facts["truncated"] or body.truncated, "error": body.error}
        return PageStart(title, facts, timed_out and not body.truncated)

    async def _receive(self, connection: Connection, reader: BodyReader, left: float, memory: AsyncExitStack) -> None:
        reader.feed(connection.after_head)
        while not reader.ended and reader.received <= MAX_BODY_BYTES:
            if reader.received < reader.pause_at:
                began = monotonic()
                await connection.receive(reader, left)
                left -= monotonic() - began
            elif self._portions:
                self._portions -= 1
                memory.callback(self._give_back)
                reader.pause_at += PORTION_BYTES
            else:
                connection.pause()
                await memory.enter_async_context(self._full_bodies)
                reader.pause_at = MAX_BODY_BYTES + 1

    def _give_back(self) -> None:
        self._portions += 1

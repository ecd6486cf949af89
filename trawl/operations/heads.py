"""Asks hosts as a census does, in this process and with no server."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from queue import SimpleQueue
from threading import Event, Semaphore, Thread
from typing import NamedTuple

from trawl.analysis.census.flags import FINGERPRINTS
from trawl.core.errors import InputError
from trawl.core.jobs import flags
from trawl.core.jobs.census import CensusOptions
from trawl.core.jobs.flags import Keywords
from trawl.core.net import ca
from trawl.core.net.credentials import split_login
from trawl.core.net.guard import Guard
from trawl.core.net.probe.address_limiter import AddressLimiter
from trawl.core.net.probe.dialer import Dialer
from trawl.core.net.probe.prober import Prober
from trawl.core.settings import Settings
from trawl.core.store.connections import Document
from trawl.operations.exclusions import fleet_optouts
from trawl.values.targets import Target, from_text, spread

AT_ONCE = 200  # targets that are being asked, or whose records wait for the reader
_CLOSE_SECONDS = 5
_OF_A_FLEET = ("as_given", "per_address", "batch_size", "rate", "concurrency")
FLAGS = [*(flag for name, flag in CensusOptions.flags().items() if name not in _OF_A_FLEET), FINGERPRINTS]


class HeadOrder(NamedTuple):
    targets: Iterable[Target]
    options: CensusOptions
    trusted: Sequence[str]  # hosts that may be private
    fingerprints: Sequence[Path]


def prepare(hosts: str | Iterable[str], keywords: Keywords) -> HeadOrder:
    """One host that is given alone counts as typed: it may be private, and may have a login. Raises InputError."""
    values = flags.read(FLAGS, keywords, "head")
    fingerprints, options = values.pop("fingerprints", ()), CensusOptions(**values)
    trusted = []
    if isinstance(hosts, str):
        site, login = split_login(hosts)
        hosts, trusted = [site], [_to_target(site).host]
        if login:
            options = replace(options, headers=(["Authorization", login], *options.headers))
    targets = (each for host in hosts for each in spread(_to_target(host), options.ports, options.paths))
    return HeadOrder(targets, options, trusted, fingerprints)


def _to_target(host: str) -> Target:
    try:
        return from_text(str(host).strip())
    except ValueError as reason:
        raise InputError(f"cannot ask '{split_login(str(host))[0].strip()[:200]}': {reason}") from None


def ask(asked: HeadOrder, times: int = 1) -> Iterator[list[Document]]:
    """Each target's records, as it answers. The targets are read in a thread, and no faster than the records are."""
    answers: SimpleQueue[Future[list[Document]] | Exception | int] = SimpleQueue()  # the number of targets comes last
    room, leaving = Semaphore(AT_ONCE), Event()
    with _probing(asked) as (loop, prober):

        def feed() -> None:
            count = 0
            try:
                for count, target in enumerate(asked.targets, 1):  # noqa: B007
                    room.acquire()
                    if leaving.is_set():
                        return
                    asyncio.run_coroutine_threadsafe(_repeat(prober, target, times), loop).add_done_callback(
                        answers.put
                    )
                answers.put(count)
            except Exception as error:
                answers.put(error)

        Thread(target=feed, daemon=True).start()
        given, total = 0, None
        try:
            while given != total:
                answer = answers.get()
                if isinstance(answer, Exception):
                    raise answer
                if isinstance(answer, int):
                    total = answer
                else:
                    given += 1
                    yield answer.result()
                    room.release()
        finally:
            leaving.set()
            room.release()


async def _repeat(prober: Prober, target: Target, times: int) -> list[Document]:
    records = [await prober.probe(target)]
    while len(records) < times and records[0]["outcome"] == "ok":
        records.append(await prober.probe(target))
    return [{"domain": target.host, "target": target.name} | record for record in records]


@contextmanager
def _probing(asked: HeadOrder) -> Iterator[tuple[asyncio.AbstractEventLoop, Prober]]:
    """A prober on an event loop of its own, since the caller's thread may be running one."""
    settings, options = Settings.from_environment(), asked.options
    guard = Guard(allow_private=options.allow_private, exclude=fleet_optouts(settings), trusted=asked.trusted)
    ready: Future[tuple[asyncio.AbstractEventLoop, Prober, asyncio.Event]] = Future()

    async def serve() -> None:
        try:
            dialer = Dialer(options, guard, ca.bundle(options.ca_pem, settings.cache), AddressLimiter(), {})
        except Exception as error:
            ready.set_exception(error)
            return
        dialer.monitor.disable()  # someone is waiting for each answer, whoever is at fault
        ready.set_result((asyncio.get_running_loop(), Prober(options, dialer), stop := asyncio.Event()))
        await stop.wait()
        unfinished = asyncio.all_tasks() - {asyncio.current_task()}
        for task in unfinished:
            task.cancel()
        await asyncio.gather(*unfinished, return_exceptions=True)
        await dialer.close()

    thread = Thread(target=asyncio.run, args=(serve(),), daemon=True)
    thread.start()
    loop, prober, stop = ready.result()
    try:
        yield loop, prober
    finally:
        loop.call_soon_threadsafe(stop.set)
        thread.join(_CLOSE_SECONDS)
